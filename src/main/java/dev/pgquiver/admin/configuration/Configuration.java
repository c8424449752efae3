package dev.pgquiver.admin.configuration;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.fleet.SharedState;
import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.Found;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.admin.store.PoolText;
import dev.pgquiver.admin.store.Revision;
import dev.pgquiver.admin.store.Snapshot;
import dev.pgquiver.admin.store.SnapshotStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.TrialResult;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Passwords;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Refusal;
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
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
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
  private final SharedState state;
  private final Store store;
  private final SnapshotStore snapshots;
  private final @Nullable FileInCharge file;
  private final @Nullable SeedUrl seed;
  private final EventLog events;
  private final byte[] etagKey;

  private volatile List<String> warnings = List.of();
  private @Nullable Config warnedOf;

  /** It stores nothing until {@link #followSettings}. */
  public Configuration(
      Engine engine,
      SharedState state,
      Store store,
      EventLog events,
      DataDirectory directory,
      LocalCopy copy,
      ApplianceProperties properties) {
    this.events = events;
    this.engine = engine;
    this.state = state;
    this.store = store;
    this.snapshots = new SnapshotStore(store);
    this.etagKey = directory.vault().derive("etags");
    this.file =
        properties.configFile() == null
            ? null
            : new FileInCharge(
                Path.of(properties.configFile()),
                store.isShared() ? copy : null,
                events,
                this::current,
                this::etag);
    this.seed =
        file == null && properties.databaseUrl() != null
            ? new SeedUrl(properties.databaseUrl())
            : null;
    if (file == null) {
      copy.delete(FileInCharge.LOADED::equals);
    }
    state.onChange(this::warn);
  }

  /** Whether the file in charge, or the URL, asks for another configuration than is in force. */
  public boolean isPending() {
    return file != null
        ? file.isPending()
        : seed != null && !seed.applyTo(state.current()).equals(current());
  }

  /** Stores what they ask for. */
  public void followSettings() {
    if (file != null) {
      file.start(this::load);
      if (file.problem().isPresent() && state.current().version().revision() == 0) {
        throw new SetupException(file.path() + ": " + file.problem().get());
      }
    } else if (seed != null && isPending() && file().isEmpty()) {
      commit(
          ApplianceProperties.DATABASE_URL, now -> new Proposal(seed.applyTo(now), seed.summary()));
    }
  }

  private void warn() {
    if (current() == warnedOf) {
      return;
    }
    warnedOf = current();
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

  public Config replace(Config next, Intent intent) {
    return edit(
        intent,
        now -> {
          checkSeen(intent.ifMatch, now);
          return new Proposal(completed(next, now), "Replace the configuration");
        });
  }

  public Config putPool(String name, PoolConfig pool, Intent intent) {
    return editPool(name, intent, now -> pool);
  }

  public Config createPool(String name, PoolConfig pool, String author) {
    return editPool(
        name,
        new Intent(author, null),
        now -> {
          requireAbsent(name, now);
          return pool;
        });
  }

  public void changePool(String name, UnaryOperator<PoolConfig> change, Intent intent) {
    editPool(name, intent, now -> change.apply(poolOf(now, name)));
  }

  private Config editPool(String name, Intent intent, Function<Config, PoolConfig> wanted) {
    try {
      return edit(
          intent,
          now -> {
            PoolConfig pool = wanted.apply(now);
            PoolConfig before = now.pools().get(name);
            checkSeen(intent.ifMatch, before);
            return new Proposal(
                now.withPool(
                    name,
                    poolOf(
                        completed(
                            Config.EMPTY.withPool(name, pool), Config.EMPTY.withPool(name, before)),
                        name)),
                (before == null ? "Create" : "Change") + " pool " + name);
          });
    } catch (InvalidConfig invalid) {
      throw invalid.within(name);
    }
  }

  /** What {@link #replace} would change. It answers even while a file is in charge. */
  public Page<Revision.Change> tryReplace(Config next, @Nullable String ifMatch) {
    Config now = current();
    checkSeen(ifMatch, now);
    // What the file's references stand for is not known before it is in force.
    Config whole =
        file().isEmpty()
            ? completed(next, now)
            : Passwords.keptFrom(now, ConfigFile.withoutReferences(next, now));
    validate(now, whole);
    return Differences.between(now, whole);
  }

  /** The same for {@link #putPool} or, with {@code onlyNew}, {@link #createPool}. */
  public Page<Revision.Change> tryPool(
      String name, PoolConfig pool, @Nullable String ifMatch, boolean onlyNew) {
    if (onlyNew) {
      requireAbsent(name, current());
    }
    checkSeen(ifMatch, current().pools().get(name));
    try {
      return tryReplace(current().withPool(name, pool), null);
    } catch (InvalidConfig invalid) {
      throw invalid.within(name);
    }
  }

  private static void requireAbsent(String name, Config now) {
    if (now.pools().containsKey(name)) {
      throw new Refusal(
          Refusal.Kind.STALE,
          "pool \"" + name + "\" exists already; choose another name, or change that pool");
    }
  }

  public void deletePool(String name, Intent intent) {
    edit(
        intent,
        now -> {
          checkSeen(intent.ifMatch, poolOf(now, name));
          return new Proposal(now.withPool(name, null), "Delete pool " + name);
        });
  }

  /**
   * What an import would replace: the present pools and console users that have its names, and the
   * console's rules.
   */
  static Config replacedBy(Config added, Config now) {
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
  public void tryMerge(Config added) {
    requireNoFile();
    validate(current(), merged(added, current()));
  }

  /**
   * Adds these pools and console users. The intent's ETag is that of what they {@linkplain
   * #replacedBy replace}.
   */
  public void merge(Config added, Intent intent) {
    edit(
        intent,
        now -> {
          checkSeen(intent.ifMatch, replacedBy(added, now));
          return new Proposal(
              merged(added, now), "Import " + Spelling.some(added.pools().size(), "pool"));
        });
  }

  static Config merged(Config added, Config now) {
    Map<String, PoolConfig> pools = new HashMap<>(now.pools());
    pools.putAll(added.pools());
    Map<String, Config.ConsoleUser> users = new LinkedHashMap<>();
    Stream.concat(now.consoleUsers().stream(), added.consoleUsers().stream())
        .forEach(user -> users.put(user.name(), user));
    return now.withPools(pools)
        .withConsole(
            List.copyOf(users.values()),
            added.consoleAccess().isEmpty() ? now.consoleAccess() : added.consoleAccess());
  }

  /**
   * Puts the configuration of a revision back, or one pool of it, passwords included, as a new
   * revision.
   */
  public Config rollBack(long revision, @Nullable String pool, Intent intent) {
    requireNoFile();
    Config then = configAt(revision);
    return edit(
        intent,
        now ->
            new Proposal(
                rolledBack(now, then, pool, intent.ifMatch),
                "Roll back "
                    + (pool == null ? "" : "pool " + pool + " ")
                    + "to revision "
                    + revision));
  }

  /** What that would change. */
  public Page<Revision.Change> tryRollBack(
      long revision, @Nullable String pool, @Nullable String ifMatch) {
    Config now = current();
    Config next = rolledBack(now, configAt(revision), pool, ifMatch);
    validate(now, next);
    return Differences.between(now, next);
  }

  /** The pools that differ between a revision and what is in force. */
  public List<String> poolsChangedSince(long revision) {
    return Differences.poolsThatDiffer(current(), configAt(revision));
  }

  private Config configAt(long revision) {
    store.requireAvailable();
    return snapshots.configAt(revision).orElseThrow(() -> Refusal.noSuch("revision", revision));
  }

  /** For one pool, the ETag may be that pool's or the whole configuration's. */
  private Config rolledBack(
      Config now, Config then, @Nullable String pool, @Nullable String ifMatch) {
    if (pool != null && !now.pools().containsKey(pool) && !then.pools().containsKey(pool)) {
      throw Refusal.noSuch("pool", pool);
    }
    PoolConfig present = pool == null ? null : now.pools().get(pool);
    checkSeen(
        ifMatch,
        present != null && ifMatch != null && ifMatch.contains(etag(present)) ? present : now);
    return pool == null ? then : now.withPool(pool, then.pools().get(pool));
  }

  public Page<Revision> revisions(Page.Window window) {
    Found<Revision> found = snapshots.revisions(window.from(), window.size());
    return new Page<>(found.entries(), found.total());
  }

  /** Logs in to the backends of a pool that is not saved. */
  public List<TrialResult> test(String name, PoolConfig pool) {
    try {
      return engine.test(
          name, poolOf(completed(Config.EMPTY.withPool(name, pool), current()), name));
    } catch (InvalidConfig invalid) {
      throw invalid.within(name);
    }
  }

  /** A document from the API, with the passwords that it leaves out. */
  private static Config completed(Config sent, Config now) {
    ConfigFile.refuseReferences(sent);
    return Passwords.keptFrom(now, sent);
  }

  private void requireNoFile() {
    if (file().isPresent()) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "the file " + file().get() + " is in charge of the configuration; change it there");
    }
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

  private void validate(Config now, Config next) {
    Validation.check(next, now);
    engine.settings().secretFiles().check(now, next);
    if (PoolText.lengthOf(next) > Documents.MAX_BYTES) {
      throw new Refusal(
          Refusal.Kind.TOO_LARGE,
          "the configuration would be over "
              + (Documents.MAX_BYTES >> 20)
              + " MB; use authQuery instead of listing users");
    }
  }

  /** What an author wants in force, and what the history is to say of it. */
  private record Proposal(Config next, String summary) {}

  private Config edit(Intent intent, Function<Config, Proposal> author) {
    requireNoFile();
    return commit(intent.author, now -> author.apply(now.config()));
  }

  /**
   * The proposal is made from the store's latest, and made again if another appliance has changed
   * that.
   */
  private Config commit(String author, Function<Snapshot, Proposal> proposer) {
    AtomicReference<@Nullable Proposal> last = new AtomicReference<>();
    Config before =
        state
            .change(
                now -> {
                  Proposal proposal = proposer.apply(now);
                  last.set(proposal);
                  if (proposal.next.equals(now.config())) {
                    return new SharedState.Edit(now);
                  }
                  validate(now.config(), proposal.next);
                  return new SharedState.Edit(
                      now.withConfig(proposal.next),
                      new SnapshotStore.Note(
                          author,
                          proposal.summary,
                          Differences.between(now.config(), proposal.next).items()));
                })
            .config();
    Config next = requireNonNull(last.get()).next;
    String summary = requireNonNull(last.get()).summary;
    if (next.equals(before)) {
      AuditEntry.current().ifPresent(entry -> entry.with("nothing differed"));
      return next;
    }
    Optional<AuditEntry> asked = AuditEntry.current();
    AuditEntry entry = asked.orElseGet(() -> AuditEntry.begin(author, "", "config.load"));
    entry.changed(Differences.byPool(before, next), summary);
    if (asked.isEmpty()) {
      entry.end(events);
    }
    return next;
  }

  /** The file in charge: this appliance's, or that of any other in its fleet. */
  public Optional<String> file() {
    return file != null
        ? Optional.of(file.path().toString())
        : engine.fleet().standings().stream()
            .flatMap(other -> Stream.ofNullable(other.member().configFile()))
            .findFirst();
  }

  /** Why the file's present content is not in force. */
  public Optional<String> fileProblem() {
    return file == null ? Optional.empty() : file.problem();
  }

  /** Polls, since a ConfigMap or a secret changes by swapping a link. */
  @Scheduled(fixedDelay = 500)
  void followFile() {
    if (file != null) {
      file.follow(this::load);
    }
  }

  /** Whoever asks for this has finished writing. */
  public void reloadFile() {
    if (file != null) {
      file.reload(this::load);
    }
  }

  private void load(Config next) {
    store.requireAvailable();
    commit("file", now -> new Proposal(next, "Load " + requireNonNull(file).path()));
  }
}
