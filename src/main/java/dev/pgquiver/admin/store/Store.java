package dev.pgquiver.admin.store;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.zaxxer.hikari.HikariDataSource;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.Documents;
import dev.pgquiver.config.Passwords;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.engine.Refusal;
import jakarta.persistence.EntityManager;
import jakarta.persistence.PersistenceException;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.TransactionException;
import org.springframework.transaction.support.TransactionTemplate;

/** All that is kept in H2. When a write returns, it is on the disk. */
@Component
public class Store {
  private static final int REVISIONS_KEPT = 1_000;
  private static final String ADMIN = "admin";
  private static final String CONSOLE = "console";

  private final EntityManager entities;
  private final TransactionTemplate transactions;
  private final JdbcTemplate jdbc;
  private final DataDirectory directory;
  private final Vault vault;

  Store(
      EntityManager entities,
      TransactionTemplate transactions,
      JdbcTemplate jdbc,
      DataDirectory directory) {
    this.entities = entities;
    this.transactions = transactions;
    this.jdbc = jdbc;
    this.directory = directory;
    this.vault = directory.vault();
  }

  public Config load() {
    return read(
        () -> {
          Map<String, PoolConfig> pools = new HashMap<>();
          for (PoolRow row : all("from PoolRow", PoolRow.class)) {
            pools.put(row.name, parse(row.document, PoolConfig.class));
          }
          SettingRow console = entities.find(SettingRow.class, CONSOLE);
          return opened(
              new Config(
                  pools,
                  console == null
                      ? List.of()
                      : parse(console.content, Config.class).consoleUsers()));
        });
  }

  /** Stores a configuration and its revision in one transaction. */
  public void save(Config config, String author, String summary, List<Revision.Change> changes) {
    Config sealed =
        Passwords.map(config, (pool, user, password) -> vault.seal(requireNonNull(password)));
    RevisionRow revision = new RevisionRow();
    revision.author = author;
    revision.madeAt = Instant.now();
    revision.summary = summary;
    revision.changes = Documents.tree(changes).toString();
    revision.document = Documents.tree(sealed).toString();
    write(
        () -> {
          for (PoolRow row : all("from PoolRow", PoolRow.class)) {
            if (!sealed.pools().containsKey(row.name)) {
              entities.remove(row);
            }
          }
          // Every row is written, so that the table equals the revision even after a write in
          // doubt.
          sealed
              .pools()
              .forEach(
                  (name, pool) ->
                      entities.merge(PoolRow.of(name, Documents.tree(pool).toString())));
          put(CONSOLE, Documents.tree(new Config(Map.of(), sealed.consoleUsers())).toString());
          revision.id = lastRevision() + 1;
          entities.persist(revision);
          entities
              .createQuery("delete from RevisionRow where id <= ?1")
              .setParameter(1, revision.id - REVISIONS_KEPT)
              .executeUpdate();
        });
    directory.markRevision(revision.id);
  }

  private long lastRevision() {
    return entities
        .createQuery("select coalesce(max(id), 0) from RevisionRow", Long.class)
        .getSingleResult();
  }

  public int revisionCount() {
    return read(
        () ->
            entities
                .createQuery("select count(*) from RevisionRow", Long.class)
                .getSingleResult()
                .intValue());
  }

  /** Newest first. */
  public List<Revision> revisions(int offset, int limit) {
    return read(
        () ->
            entities
                .createQuery(
                    "select id, author, madeAt, summary, changes from RevisionRow order by id desc",
                    Object[].class)
                .setFirstResult(offset)
                .setMaxResults(limit)
                .getResultList()
                .stream()
                .map(
                    row ->
                        new Revision(
                            (Long) row[0],
                            (String) row[1],
                            (Instant) row[2],
                            (String) row[3],
                            List.of(parse((String) row[4], Revision.Change[].class))))
                .toList());
  }

  public Optional<Config> configAt(long revision) {
    return read(
        () ->
            Optional.ofNullable(entities.find(RevisionRow.class, revision))
                .map(row -> opened(parse(row.document, Config.class))));
  }

  public Optional<String> adminVerifier() {
    return read(
        () ->
            Optional.ofNullable(entities.find(SettingRow.class, ADMIN))
                .map(row -> vault.open(row.content)));
  }

  public void saveAdminVerifier(String verifier) {
    write(() -> put(ADMIN, vault.seal(verifier)));
    directory.markRevision(read(this::lastRevision));
  }

  /** By the hash of each secret. */
  public Map<String, ApiToken> tokens() {
    return read(
        () ->
            all("from TokenRow", TokenRow.class).stream()
                .collect(
                    Collectors.toMap(
                        row -> row.hash,
                        row -> new ApiToken(row.id, row.name, row.readOnly, row.madeAt))));
  }

  public void addToken(ApiToken token, String hash) {
    TokenRow row = new TokenRow();
    row.id = token.id();
    row.name = token.name();
    row.hash = hash;
    row.readOnly = token.readOnly();
    row.madeAt = token.madeAt();
    write(() -> entities.persist(row));
  }

  public void removeToken(String id) {
    write(
        () ->
            entities
                .createQuery("delete from TokenRow where id = ?1")
                .setParameter(1, id)
                .executeUpdate());
  }

  /** Writes a consistent copy of the database into a new zip file. */
  synchronized void copyTo(Path zip) {
    guarded(() -> jdbc.update("BACKUP TO ?", zip.toString()));
  }

  private void put(String name, String content) {
    SettingRow row = new SettingRow();
    row.name = name;
    row.content = content;
    entities.merge(row);
  }

  private Config opened(Config sealed) {
    return Passwords.map(sealed, (pool, user, password) -> vault.open(requireNonNull(password)));
  }

  private static <T> T parse(String json, Class<T> type) {
    return Documents.readJson(json.getBytes(UTF_8), type);
  }

  private <T> List<T> all(String query, Class<T> type) {
    return entities.createQuery(query, type).getResultList();
  }

  private <T> T read(Supplier<T> work) {
    return guarded(() -> requireNonNull(transactions.execute(status -> work.get())));
  }

  private synchronized void write(Runnable work) {
    guarded(
        () -> {
          transactions.executeWithoutResult(status -> work.run());
          return jdbc.update("CHECKPOINT SYNC");
        });
  }

  private <T> T guarded(Supplier<T> work) {
    try {
      return work.get();
    } catch (DataAccessException | TransactionException | PersistenceException failure) {
      // H2 shuts a database after a failed write, and opens it again for a new connection.
      if (jdbc.getDataSource() instanceof HikariDataSource connections) {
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
}
