package dev.pgquiver.admin.store;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.zaxxer.hikari.HikariDataSource;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.transport.SetupException;
import jakarta.persistence.EntityManager;
import jakarta.persistence.PersistenceException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Optional;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.flywaydb.core.Flyway;
import org.flywaydb.core.api.FlywayException;
import org.flywaydb.core.api.configuration.FluentConfiguration;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.DataAccessException;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionException;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * The database behind the repositories: H2, or a fleet's PostgreSQL. A write is on the disk when it
 * returns.
 */
public final class Store implements AutoCloseable {
  /** An appliance that stands still in a transaction must not hold the others up for long. */
  private static final String LIMITS =
      "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '15s'";

  /** A fleet's store is used every second, so after this long it counts as away. */
  private static final long AWAY_NANOS = SECONDS.toNanos(4);

  final Vault vault;
  private final StoreAddress address;
  private final HikariDataSource connections = new HikariDataSource();
  private volatile @Nullable Jpa jpa;
  private volatile @Nullable String problem;
  private volatile long answeredAt;
  private volatile boolean foreign;
  private volatile String instance = "";

  /** It connects at its first use. */
  public Store(StoreAddress address, Vault vault) {
    this.address = address;
    this.vault = vault;
    connections.setDataSource(address.source());
    connections.setMaximumPoolSize(4);
    connections.setMinimumIdle(1);
    connections.setInitializationFailTimeout(-1);
    connections.setConnectionTimeout(5_000);
    connections.setValidationTimeout(1_000);
    connections.setConnectionInitSql(address.shared() ? LIMITS : null);
  }

  public StoreAddress address() {
    return address;
  }

  public boolean isShared() {
    return address.shared();
  }

  /**
   * Checks the store, and migrates it if it is older than this release. Call it again to find out
   * whether it is back. It throws a {@link SetupException} if it must not be used, and a {@link
   * Refusal} if it cannot be reached.
   */
  public synchronized StoreProbe open() {
    try {
      StoreProbe probe = probe().requireKnown(address);
      if (probe.schema() < StoreProbe.CURRENT) {
        migrate();
      }
      instance = probe.instance();
      if (jpa == null) {
        jpa = new Jpa(connections, address.shared());
      }
      noteAnswer();
      return probe;
    } catch (SQLException | FlywayException failure) {
      throw noteFailure(failure);
    } catch (SetupException unfit) {
      problem = unfit.getMessage();
      throw unfit;
    }
  }

  /**
   * After a failure, a connection of its own says at once whether the store is back, or why not.
   */
  private StoreProbe probe() throws SQLException {
    DataSource source =
        address.shared() && (jpa == null || problem != null) ? address.source() : connections;
    try (Connection connection = source.getConnection()) {
      return StoreProbe.of(connection, vault);
    }
  }

  private void migrate() {
    FluentConfiguration flyway = Flyway.configure(Store.class.getClassLoader());
    if (address.shared()) {
      flyway.dataSource(address.source()).schemas(StoreAddress.SCHEMA).locations("db/postgresql");
    } else {
      flyway.dataSource(connections).javaMigrations(new SplitRevisions(vault));
    }
    flyway.load().migrate();
  }

  /** Whether a use would probably succeed. What can do without the store asks first. */
  public boolean isAvailable() {
    return jpa != null
        && !foreign
        && (!address.shared() || (problem == null && System.nanoTime() - answeredAt < AWAY_NANOS));
  }

  /** Why it has last failed, unless it has worked since. */
  public Optional<String> problem() {
    return Optional.ofNullable(problem);
  }

  /** Tells one database from another, and not from its replicas. Empty while that is not known. */
  public String instance() {
    return isAvailable() ? instance : "";
  }

  /** Says whether it holds another fleet's data, which must then be neither shown nor added to. */
  public void setForeign(boolean isForeign) {
    foreign = isForeign;
  }

  public void requireOwn() {
    if (foreign) {
      throw new Refusal(
          Refusal.Kind.UNAVAILABLE,
          address.name()
              + " belongs to another fleet; correct "
              + StoreAddress.URL
              + ". To keep this appliance's configuration there instead, stop the others and drop"
              + " the schema "
              + StoreAddress.SCHEMA);
    }
  }

  /** Throws at once if a use would only wait. */
  public void requireAvailable() {
    requireOwn();
    if (!isAvailable()) {
      throw new Refusal(
          Refusal.Kind.UNAVAILABLE,
          requireNonNullElse(problem, address.name() + " does not answer yet; try again"));
    }
  }

  /** For Actuator, which watches it. */
  public DataSource dataSource() {
    return connections;
  }

  /** Use it inside a read or a write; likewise the next two. */
  <R> R rows(Class<R> repository) {
    return requireNonNull(jpa).repository(repository);
  }

  EntityManager entities() {
    return requireNonNull(jpa).entities;
  }

  <T> Optional<T> setting(String name, Class<T> type) {
    return rows(SettingRow.Repository.class)
        .findById(name)
        .map(row -> parse(vault.open(row.content), type));
  }

  void putSetting(String name, String text) {
    SettingRow row = new SettingRow();
    row.name = name;
    row.content = vault.seal(text);
    rows(SettingRow.Repository.class).save(row);
  }

  /** The setting as it is stored, which is this one if no other appliance has been first. */
  <T> T settle(String name, Class<T> type, Supplier<T> first) {
    try {
      return writeAndGet(
          () ->
              setting(name, type)
                  .orElseGet(
                      () -> {
                        T value = first.get();
                        SettingRow row = new SettingRow();
                        row.name = name;
                        row.content = vault.seal(json(value));
                        entities().persist(row);
                        return value;
                      }));
    } catch (Refusal failure) {
      T theirs = read(() -> setting(name, type)).orElseThrow(() -> failure);
      noteAnswer();
      return theirs;
    }
  }

  <T> T read(Supplier<T> work) {
    return inTransaction(TransactionDefinition.ISOLATION_DEFAULT, work);
  }

  /** All that it reads is from one moment. */
  <T> T readAtOnce(Supplier<T> work) {
    return inTransaction(
        address.shared()
            ? TransactionDefinition.ISOLATION_REPEATABLE_READ
            : TransactionDefinition.ISOLATION_SERIALIZABLE,
        work);
  }

  void write(Runnable work) {
    writeAndGet(
        () -> {
          work.run();
          return true;
        });
  }

  <T> T writeAndGet(Supplier<T> work) {
    if (address.shared()) {
      return read(work);
    }
    synchronized (this) {
      T result = read(work);
      try (Connection connection = connections.getConnection()) {
        FileHeader.sync(connection);
      } catch (SQLException failure) {
        throw noteFailure(failure);
      }
      return result;
    }
  }

  private <T> T inTransaction(int isolation, Supplier<T> work) {
    if (jpa == null) {
      openOrRefuse();
    }
    TransactionTemplate transaction = new TransactionTemplate(requireNonNull(jpa).transactions);
    transaction.setIsolationLevel(isolation);
    try {
      T result = requireNonNull(transaction.execute(status -> work.get()));
      answeredAt = System.nanoTime();
      return result;
    } catch (DataAccessException | TransactionException | PersistenceException failure) {
      throw noteFailure(failure);
    }
  }

  /** As {@link #open}, for a request that can only be refused. */
  public void openOrRefuse() {
    try {
      open();
    } catch (SetupException unfit) {
      throw new Refusal(Refusal.Kind.UNAVAILABLE, String.valueOf(unfit.getMessage()));
    }
  }

  private void noteAnswer() {
    answeredAt = System.nanoTime();
    problem = null;
  }

  private Refusal noteFailure(Exception failure) {
    // H2 shuts a database after a failed write, and a former primary may have become a replica.
    if (connections.isRunning()) {
      connections.getHikariPoolMXBean().softEvictConnections();
    }
    Refusal refusal = address.unavailable(failure);
    problem = address.shared() ? refusal.getMessage() : null;
    return refusal;
  }

  static String json(Object value) {
    return Documents.tree(value).toString();
  }

  static <T> T parse(String json, Class<T> type) {
    return Documents.readJson(json.getBytes(UTF_8), type);
  }

  @Override
  public void close() {
    Jpa open = jpa;
    if (open != null) {
      open.close();
    }
    connections.close();
  }
}
