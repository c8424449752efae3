package dev.pgquiver.admin.service;

import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.Revision;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.auth.Crypto;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.DatabaseUrl;
import dev.pgquiver.config.Documents;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.config.Passwords;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.Validation;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.Refusal;
import dev.pgquiver.transport.SetupException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.scheduling.annotation.Scheduled;

/**
 * Every change of the configuration goes through here: validated whole, stored, then put in force.
 */
public class Configuration {
  private static final Logger LOG = LoggerFactory.getLogger(Configuration.class);

  /**
   * Who makes a change, and on what condition.
   *
   * @param ifMatch the ETag that the author last saw, if any
   */
  public record Intent(String author, @Nullable String ifMatch) {}

  private final Engine engine;
  private final Store store;
  private final byte[] etagKey;
  private final @Nullable ConfigFile file;
  private volatile @Nullable String fileProblem;

  public Configuration(
      Engine engine, Store store, DataDirectory directory, ApplianceProperties properties) {
    this.engine = engine;
    this.store = store;
    this.etagKey = directory.vault().derive("etags");
    this.file =
        properties.configFile() == null ? null : new ConfigFile(Path.of(properties.configFile()));
    engine.apply(store.load());
    if (file != null) {
      reloadFile();
      if (fileProblem != null && store.revisionCount() == 0) {
        throw new SetupException(file.path() + ": " + fileProblem);
      }
    } else if (properties.databaseUrl() != null) {
      seed(DatabaseUrl.parse("PGQUIVER_DATABASE_URL", properties.databaseUrl()));
    }
  }

  /** The URL makes a pool, and keeps it up to date until someone changes the configuration. */
  private void seed(DatabaseUrl url) {
    String author = "PGQUIVER_DATABASE_URL";
    boolean untouched =
        store.revisions(0, 1).stream().allMatch(revision -> revision.author().equals(author));
    if (untouched || current().pools().isEmpty()) {
      commit(
          Config.EMPTY.withPool(url.database(), url.toPool()),
          author,
          "Set pool " + url.database());
    }
  }

  /** With passwords, so never show it as it is. */
  public Config current() {
    return engine.config();
  }

  public PoolConfig pool(String name) {
    return poolOf(current(), name);
  }

  public static PoolConfig poolOf(Config config, String name) {
    PoolConfig pool = config.pools().get(name);
    if (pool == null) {
      throw Refusal.noSuch("pool", name);
    }
    return pool;
  }

  /** Covers passwords too, without giving them away. */
  public String etag(Object configOrPool) {
    return '"'
        + HexFormat.of()
            .formatHex(Crypto.hmac(etagKey, Documents.tree(configOrPool).toString()), 0, 12)
        + '"';
  }

  public synchronized Config replace(Config next, Intent intent) {
    checkAllowed(intent, current());
    return commit(Passwords.keptFrom(current(), next), intent.author, "Replace the configuration");
  }

  public synchronized Config putPool(String name, PoolConfig pool, Intent intent) {
    PoolConfig before = current().pools().get(name);
    checkAllowed(intent, before);
    try {
      return commit(
          Passwords.keptFrom(current(), current().withPool(name, pool)),
          intent.author,
          (before == null ? "Create" : "Change") + " pool " + name);
    } catch (InvalidConfig invalid) {
      throw invalid.within(name);
    }
  }

  public synchronized Config createPool(String name, PoolConfig pool, String author) {
    if (current().pools().containsKey(name)) {
      throw new Refusal(
          Refusal.Kind.STALE,
          "pool \"" + name + "\" exists already; choose another name, or change that pool");
    }
    return putPool(name, pool, new Intent(author, null));
  }

  public synchronized void changePool(
      String name, UnaryOperator<PoolConfig> change, String author) {
    putPool(name, change.apply(pool(name)), new Intent(author, null));
  }

  public synchronized void deletePool(String name, Intent intent) {
    checkAllowed(intent, pool(name));
    commit(current().withPool(name, null), intent.author, "Delete pool " + name);
  }

  /** Adds these pools and console users, and replaces those of the same names. */
  public synchronized void merge(Config added, String author) {
    checkAllowed(new Intent(author, null), null);
    Map<String, PoolConfig> pools = new HashMap<>(current().pools());
    pools.putAll(added.pools());
    Map<String, Config.ConsoleUser> users = new LinkedHashMap<>();
    Stream.concat(current().consoleUsers().stream(), added.consoleUsers().stream())
        .forEach(user -> users.put(user.name(), user));
    commit(
        new Config(pools, List.copyOf(users.values())),
        author,
        "Import " + added.pools().size() + " pools");
  }

  /** Puts the configuration of a revision back, passwords included, as a new revision. */
  public synchronized Config rollBack(long revision, Intent intent) {
    checkAllowed(intent, current());
    return commit(
        store.configAt(revision).orElseThrow(() -> Refusal.noSuch("revision", revision)),
        intent.author,
        "Roll back to revision " + revision);
  }

  public Page<Revision> revisions(Page.Window window) {
    return new Page<>(store.revisions(window.from(), window.size()), store.revisionCount());
  }

  /** Logs in to the backends of a pool that is not saved. */
  public List<Engine.Trial> test(String name, PoolConfig pool) {
    try {
      return engine.test(
          name, poolOf(Passwords.keptFrom(current(), Config.EMPTY.withPool(name, pool)), name));
    } catch (InvalidConfig invalid) {
      throw invalid.within(name);
    }
  }

  private void checkAllowed(Intent intent, @Nullable Object existing) {
    if (file != null) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "the file " + file.path() + " is in charge of the configuration; change it there");
    }
    if (intent.ifMatch == null) {
      return;
    }
    if (existing == null
        || !(intent.ifMatch.equals("*") || intent.ifMatch.contains(etag(existing)))) {
      throw new Refusal(
          Refusal.Kind.STALE,
          "someone else has changed this since you read it; read it again and repeat your change");
    }
  }

  private Config commit(Config next, String author, String summary) {
    Validation.check(next);
    if (!next.equals(current())) {
      if (Documents.tree(next).toString().length() > Documents.MAX_BYTES) {
        throw new Refusal(
            Refusal.Kind.TOO_LARGE,
            "the configuration would be over "
                + (Documents.MAX_BYTES >> 20)
                + " MB; use authQuery instead of listing users");
      }
      store.save(next, author, summary, Differences.between(current(), next));
      engine.apply(next);
      LOG.info("{} ({})", summary, author);
    }
    return next;
  }

  public Optional<Path> file() {
    return Optional.ofNullable(file).map(ConfigFile::path);
  }

  /** Why the file's present content is not in force. */
  public Optional<String> fileProblem() {
    return Optional.ofNullable(fileProblem);
  }

  /** Polls, since a ConfigMap or a secret changes by swapping a link. */
  @Scheduled(fixedDelay = 1_000)
  public synchronized void reloadFile() {
    if (file == null) {
      return;
    }
    try {
      commit(file.read(), "file", "Load " + file.path());
      fileProblem = null;
    } catch (InvalidConfig | Refusal bad) {
      if (!Objects.equals(bad.getMessage(), fileProblem)) {
        LOG.warn("{} is not in force: {}", file.path(), bad.getMessage());
      }
      fileProblem = bad.getMessage();
    }
  }
}
