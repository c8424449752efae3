package dev.pgquiver.admin.store;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.zaxxer.hikari.HikariDataSource;
import dev.pgquiver.appliance.engine.Refusal;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.Passwords;
import dev.pgquiver.core.config.PoolConfig;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.flywaydb.core.Flyway;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.RowCallbackHandler;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.TransactionException;
import org.springframework.transaction.support.TransactionTemplate;

/** The H2 database, and the configuration in it. When a write returns, it is on the disk. */
public class Store implements AutoCloseable {
  /**
   * That of the last migration. Flyway takes a second to load, so it runs only for an older store.
   */
  static final String SCHEMA_VERSION = "3";

  private static final int REVISIONS_KEPT = 1_000;
  private static final String ADMIN = "admin";
  private static final String SESSION_IDS = "session_ids";

  /** The setting that holds all of the configuration but the pools. */
  private static final String CONSOLE = "console";

  private final HikariDataSource connections = new HikariDataSource();
  final JdbcTemplate jdbc = new JdbcTemplate(connections);
  private final TransactionTemplate transactions =
      new TransactionTemplate(new JdbcTransactionManager(connections));
  private final DataDirectory directory;
  final Vault vault;

  public Store(DataDirectory directory) {
    this.directory = directory;
    this.vault = directory.vault();
    connections.setJdbcUrl(directory.jdbcUrl());
    connections.setUsername("sa");
    connections.setPassword("");
    connections.setMaximumPoolSize(4);
    connections.setConnectionTimeout(5_000);
  }

  /** Call it first. */
  public void migrate() {
    boolean current =
        guarded(
            () ->
                number(
                            "SELECT count(*) FROM information_schema.tables WHERE table_name ="
                                + " 'flyway_schema_history'")
                        > 0
                    && number(
                            "SELECT count(*) FROM \"flyway_schema_history\" WHERE \"success\" AND"
                                + " \"version\" = ?",
                            SCHEMA_VERSION)
                        > 0);
    if (!current) {
      Flyway.configure().dataSource(connections).load().migrate();
    }
  }

  public Config load() {
    return read(
        () -> {
          Map<String, PoolConfig> pools = new HashMap<>();
          RowCallbackHandler add =
              row -> pools.put(row.getString(1), parse(row.getString(2), PoolConfig.class));
          jdbc.query("SELECT name, document FROM pool", add);
          return opened(
              setting(CONSOLE)
                  .map(json -> parse(json, Config.class))
                  .orElse(Config.EMPTY)
                  .withPools(pools));
        });
  }

  /** Stores a configuration and its revision in one transaction. */
  public synchronized void save(
      Config config, String author, String summary, List<Revision.Change> changes) {
    Config sealed =
        Passwords.map(
            config, (pool, user, password) -> password == null ? null : vault.seal(password));
    long revision = read(this::lastRevision) + 1;
    write(
        () -> {
          // Every row is written, so that the table equals the revision even after a write in
          // doubt.
          jdbc.update("DELETE FROM pool");
          sealed
              .pools()
              .forEach(
                  (name, pool) ->
                      jdbc.update(
                          "INSERT INTO pool (name, document) VALUES (?, ?)", name, json(pool)));
          put(CONSOLE, json(sealed.withPools(Map.of())));
          jdbc.update(
              "INSERT INTO revision (id, author, made_at, summary, changes, document) VALUES (?, ?,"
                  + " ?, ?, ?, ?)",
              revision,
              author,
              timestamp(Instant.now()),
              summary,
              json(changes),
              json(sealed));
          jdbc.update("DELETE FROM revision WHERE id <= ?", revision - REVISIONS_KEPT);
        });
    directory.markRevision(revision);
  }

  private long lastRevision() {
    return number("SELECT coalesce(max(id), 0) FROM revision");
  }

  public int revisionCount() {
    return read(() -> (int) number("SELECT count(*) FROM revision"));
  }

  /** Newest first. */
  public List<Revision> revisions(int offset, int limit) {
    return read(
        () ->
            jdbc.query(
                "SELECT id, author, made_at, summary, changes FROM revision ORDER BY id DESC LIMIT"
                    + " ? OFFSET ?",
                (row, number) ->
                    new Revision(
                        row.getLong(1),
                        row.getString(2),
                        row.getObject(3, Instant.class),
                        row.getString(4),
                        List.of(parse(row.getString(5), Revision.Change[].class))),
                limit,
                offset));
  }

  public Optional<Config> configAt(long revision) {
    return read(
        () ->
            text("SELECT document FROM revision WHERE id = ?", revision)
                .map(json -> opened(parse(json, Config.class))));
  }

  public Optional<String> adminVerifier() {
    return read(() -> setting(ADMIN).map(vault::open));
  }

  public void saveAdminVerifier(String verifier) {
    write(() -> put(ADMIN, vault.seal(verifier)));
    directory.markRevision(read(this::lastRevision));
  }

  /** No session has had a higher id than this. */
  public long sessionIdMark() {
    return read(() -> setting(SESSION_IDS).map(Long::valueOf).orElse(0L));
  }

  public void saveSessionIdMark(long id) {
    write(() -> put(SESSION_IDS, Long.toString(id)));
  }

  /** Writes a consistent copy of the database into a new zip file. */
  synchronized void copyTo(Path zip) {
    guarded(() -> jdbc.update("BACKUP TO ?", zip.toString()));
  }

  /** For Actuator, which watches it. */
  public DataSource dataSource() {
    return connections;
  }

  @Override
  public void close() {
    connections.close();
  }

  private Optional<String> setting(String name) {
    return text("SELECT content FROM setting WHERE name = ?", name);
  }

  private void put(String name, String content) {
    jdbc.update("MERGE INTO setting (name, content) VALUES (?, ?)", name, content);
  }

  private Optional<String> text(String query, Object key) {
    return jdbc.query(query, (row, number) -> row.getString(1), key).stream().findFirst();
  }

  long number(String query, Object... values) {
    return requireNonNull(jdbc.queryForObject(query, Long.class, values));
  }

  static String json(Object value) {
    return Documents.tree(value).toString();
  }

  private Config opened(Config sealed) {
    return Passwords.map(
        sealed, (pool, user, password) -> password == null ? null : vault.open(password));
  }

  static <T> T parse(String json, Class<T> type) {
    return Documents.readJson(json.getBytes(UTF_8), type);
  }

  <T> T read(Supplier<T> work) {
    return guarded(() -> requireNonNull(transactions.execute(status -> work.get())));
  }

  synchronized void write(Runnable work) {
    guarded(
        () -> {
          transactions.executeWithoutResult(status -> work.run());
          jdbc.update("CHECKPOINT SYNC");
          return requireNonNull(jdbc.execute(FileHeader::update));
        });
  }

  private <T> T guarded(Supplier<T> work) {
    try {
      return work.get();
    } catch (DataAccessException | TransactionException failure) {
      // H2 shuts a database after a failed write, and opens it again for a new connection.
      if (connections.isRunning()) {
        connections.getHikariPoolMXBean().softEvictConnections();
      }
      Throwable root = NestedExceptionUtils.getMostSpecificCause(failure);
      String cause =
          root instanceof IOException ? root.getMessage() : root.getClass().getSimpleName();
      throw new Refusal(
          Refusal.Kind.UNAVAILABLE,
          "the store in "
              + directory.path()
              + " has failed ("
              + cause
              + "); pools keep serving as they are. Check the disk's free space, then try again");
    }
  }

  static @Nullable OffsetDateTime timestamp(@Nullable Instant time) {
    return time == null ? null : time.atOffset(ZoneOffset.UTC);
  }
}
