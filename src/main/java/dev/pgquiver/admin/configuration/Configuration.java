package dev.pgquiver.admin.configuration;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.Revision;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.Refusal;
import dev.pgquiver.appliance.engine.TrialResult;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.DatabaseUrl;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Passwords;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.core.config.Validation;
import dev.pgquiver.core.config.Warnings;
import dev.pgquiver.transport.SetupException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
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

  /**
   * Who makes a change, and on what condition.
   *
   * @param ifMatch the ETag that the author last saw, if any
   */
  public record Intent(String author, @Nullable String ifMatch) {}

  private static final Logger LOG = LoggerFactory.getLogger(Configuration.class);
  private final Engine engine;
  private final Store store;
  private final EventLog events;
  private final byte[] etagKey;
  private final @Nullable ConfigFile file;
  private final @Nullable ConfigFileWatch watch;
  private volatile List<String> warnings = List.of();
  private volatile @Nullable String fileProblem;
  private Runnable changed = () -> {};

  public Configuration(
      Engine engine,
      Store store,
      EventLog events,
      DataDirectory directory,
      ApplianceProperties properties) {
    this.events = events;
    this.engine = engine;
    this.store = store;
    this.etagKey = directory.vault().derive("etags");
    this.file =
        properties.configFile() == null ? null : new ConfigFile(Path.of(properties.configFile()));
    this.watch = file == null ? null : new ConfigFileWatch(file);
    engine.apply(store.load());
    if (file != null) {
      reloadFile();
      if (fileProblem != null && store.revisionCount() == 0) {
        throw new SetupException(file.path() + ": " + fileProblem);
      }
    } else if (properties.databaseUrl() != null) {
      seed(DatabaseUrl.parse(ApplianceProperties.DATABASE_URL, properties.databaseUrl()));
    }
    warn();
  }

  /** The URL makes a pool, and keeps it up to date until someone changes the configuration. */
  private void seed(DatabaseUrl url) {
    if (url.user().name().isEmpty()) {
      throw new InvalidConfig(
          ApplianceProperties.DATABASE_URL,
          "names no user; it must look like postgres://user:password@host:5432/database");
    }
    boolean untouched =
        store.revisions(0, 1).stream()
            .allMatch(revision -> revision.author().equals(ApplianceProperties.DATABASE_URL));
    if (untouched || current().pools().isEmpty()) {
      url.ignored()
          .forEach(
              name ->
                  LOG.warn(
                      "{} has the parameter {}, which pgquiver ignores",
                      ApplianceProperties.DATABASE_URL,
                      name));
      String roots =
          url.rootCertFile() == null
              ? null
              : new String(
                  ConfigFile.bytes(
                      Path.of(url.rootCertFile()),
                      "the sslrootcert of " + ApplianceProperties.DATABASE_URL),
                  UTF_8);
      commit(
          current().withPools(Map.of(url.database(), url.toPool(roots))),
          ApplianceProperties.DATABASE_URL,
          "Set pool " + url.database());
    }
  }

  private void warn() {
    List<String> before = warnings;
    warnings = Warnings.about(current());
    warnings.stream()
        .filter(warning -> !before.contains(warning))
        .forEach(
            warning -> LOG.warn("In the configuration, {}", warning.replaceAll("\\p{Cntrl}", " ")));
  }

  /** What is in force, and hardly meant. */
  public List<String> warnings() {
    return warnings;
  }

  public synchronized void onChange(Runnable listener) {
    changed = listener;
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
    return commit(completed(next), intent.author, "Replace the configuration");
  }

  public synchronized Config putPool(String name, PoolConfig pool, Intent intent) {
    PoolConfig before = current().pools().get(name);
    checkAllowed(intent, before);
    try {
      return commit(
          completed(current().withPool(name, pool)),
          intent.author,
          (before == null ? "Create" : "Change") + " pool " + name);
    } catch (InvalidConfig invalid) {
      throw invalid.within(name);
    }
  }

  /** What {@link #replace} would change. It answers even while a file is in charge. */
  public synchronized Page<Revision.Change> tryReplace(Config next, @Nullable String ifMatch) {
    checkSeen(ifMatch, current());
    // What the file's references stand for is not known before it is in force.
    Config whole =
        file == null
            ? completed(next)
            : Passwords.keptFrom(current(), ConfigFile.withoutReferences(next, current()));
    validate(whole);
    return Differences.between(current(), whole);
  }

  /** The same for {@link #putPool} or, with {@code onlyNew}, {@link #createPool}. */
  public synchronized Page<Revision.Change> tryPool(
      String name, PoolConfig pool, @Nullable String ifMatch, boolean onlyNew) {
    if (onlyNew) {
      requireAbsent(name);
    }
    checkSeen(ifMatch, current().pools().get(name));
    try {
      return tryReplace(current().withPool(name, pool), null);
    } catch (InvalidConfig invalid) {
      throw invalid.within(name);
    }
  }

  public synchronized Config createPool(String name, PoolConfig pool, String author) {
    requireAbsent(name);
    return putPool(name, pool, new Intent(author, null));
  }

  private void requireAbsent(String name) {
    if (current().pools().containsKey(name)) {
      throw new Refusal(
          Refusal.Kind.STALE,
          "pool \"" + name + "\" exists already; choose another name, or change that pool");
    }
  }

  public synchronized void changePool(
      String name, UnaryOperator<PoolConfig> change, Intent intent) {
    checkAllowed(intent, pool(name));
    putPool(name, change.apply(pool(name)), intent);
  }

  public synchronized void deletePool(String name, Intent intent) {
    checkAllowed(intent, pool(name));
    commit(current().withPool(name, null), intent.author, "Delete pool " + name);
  }

  /**
   * What an import would replace: the present pools and console users that have its names, and the
   * console's rules.
   */
  public Config replacedBy(Config added) {
    Config now = current();
    Map<String, PoolConfig> pools = new HashMap<>(now.pools());
    pools.keySet().retainAll(added.pools().keySet());
    List<String> names = added.consoleUsers().stream().map(Config.ConsoleUser::name).toList();
    return Config.EMPTY
        .withPools(pools)
        .withConsole(
            now.consoleUsers().stream().filter(user -> names.contains(user.name())).toList(),
            added.consoleAccess().isEmpty() ? List.of() : now.consoleAccess());
  }

  /** Throws what {@link #merge} would. */
  public synchronized void tryMerge(Config added) {
    checkAllowed(new Intent("", null), null);
    validate(merged(added));
  }

  /**
   * Adds these pools and console users. The intent's ETag is that of what they {@linkplain
   * #replacedBy replace}.
   */
  public synchronized void merge(Config added, Intent intent) {
    checkAllowed(intent, replacedBy(added));
    commit(merged(added), intent.author, "Import " + Spelling.some(added.pools().size(), "pool"));
  }

  private Config merged(Config added) {
    Map<String, PoolConfig> pools = new HashMap<>(current().pools());
    pools.putAll(added.pools());
    Map<String, Config.ConsoleUser> users = new LinkedHashMap<>();
    Stream.concat(current().consoleUsers().stream(), added.consoleUsers().stream())
        .forEach(user -> users.put(user.name(), user));
    return current()
        .withPools(pools)
        .withConsole(
            List.copyOf(users.values()),
            added.consoleAccess().isEmpty() ? current().consoleAccess() : added.consoleAccess());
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
  public List<TrialResult> test(String name, PoolConfig pool) {
    try {
      return engine.test(name, poolOf(completed(Config.EMPTY.withPool(name, pool)), name));
    } catch (InvalidConfig invalid) {
      throw invalid.within(name);
    }
  }

  /** A document from the API, with the passwords that it leaves out. */
  private Config completed(Config sent) {
    ConfigFile.refuseReferences(sent);
    return Passwords.keptFrom(current(), sent);
  }

  private void checkAllowed(Intent intent, @Nullable Object existing) {
    if (file != null) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "the file " + file.path() + " is in charge of the configuration; change it there");
    }
    checkSeen(intent.ifMatch, existing);
  }

  private void checkSeen(@Nullable String ifMatch, @Nullable Object existing) {
    if (ifMatch != null
        && (existing == null || !(ifMatch.equals("*") || ifMatch.contains(etag(existing))))) {
      throw new Refusal(
          Refusal.Kind.STALE,
          "someone else has changed this since you read it, so nothing was done; read it again and"
              + " repeat your change");
    }
  }

  private void validate(Config next) {
    Validation.check(next);
    engine.settings().secretFiles().check(current(), next);
    if (Documents.tree(next).toString().length() > Documents.MAX_BYTES) {
      throw new Refusal(
          Refusal.Kind.TOO_LARGE,
          "the configuration would be over "
              + (Documents.MAX_BYTES >> 20)
              + " MB; use authQuery instead of listing users");
    }
  }

  private Config commit(Config next, String author, String summary) {
    Config before = current();
    if (next.equals(before)) {
      AuditEntry.current().ifPresent(entry -> entry.with("nothing differed"));
      return next;
    }
    validate(next);
    Page<Revision.Change> changes = Differences.between(before, next);
    store.save(next, author, summary, changes.items());
    engine.apply(next);
    warn();
    changed.run();
    Optional<AuditEntry> asked = AuditEntry.current();
    AuditEntry entry = asked.orElseGet(() -> AuditEntry.begin(author, "", "config.load"));
    entry.changed(Differences.byPool(before, next), summary);
    if (asked.isEmpty()) {
      entry.end(events);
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
  @Scheduled(fixedDelay = 500)
  synchronized void followFile() {
    loadFile(watched -> watched.settled(current(), System.nanoTime()));
  }

  /** Whoever asks for this has finished writing. */
  public synchronized void reloadFile() {
    loadFile(watched -> watched.now(System.nanoTime()));
  }

  private void loadFile(Function<ConfigFileWatch, @Nullable Config> reading) {
    if (file == null || watch == null) {
      return;
    }
    try {
      Config next = reading.apply(watch);
      if (next == null) {
        return;
      }
      commit(next, "file", "Load " + file.path());
      fileProblem = null;
    } catch (InvalidConfig | Refusal bad) {
      if (!Objects.equals(bad.getMessage(), fileProblem)) {
        events.note(
            new Event(
                "file",
                null,
                "config.load",
                null,
                file.path().toString(),
                Event.Outcome.FAILED,
                "it is not in force: " + bad.getMessage()));
      }
      fileProblem = bad.getMessage();
    }
  }
}
