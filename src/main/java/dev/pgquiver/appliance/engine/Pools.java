package dev.pgquiver.appliance.engine;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.DatabaseServers;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.appliance.frontend.Directory;
import dev.pgquiver.appliance.invalidation.Invalidation;
import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.rules.ActiveRule;
import dev.pgquiver.appliance.rules.RuleBook;
import dev.pgquiver.appliance.rules.RuleSet;
import dev.pgquiver.appliance.usage.HiddenKeys;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.LoginSecret;
import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Passwords;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.console.ConsoleResult;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiPredicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The live pools: one for each in the configuration, and one for each database under a wildcard.
 */
final class Pools implements Directory {
  private static final int MAX_FROM_WILDCARD = 5_000;
  private static final long UNUSED_NANOS = Duration.ofMinutes(1).toNanos();

  /** How long a pool that the wildcard has made may take to find its database, unseen. */
  private static final long TRIAL_NANOS = Duration.ofSeconds(2).toNanos();

  private final Threads threads;
  private final LoginSecret secret;
  final DatabaseServers servers;
  final RuleBook rules;
  private final Map<String, Pool> live = new ConcurrentHashMap<>();

  /** The pools that the wildcard made, and when each last had a client. */
  private final Map<String, Long> fromWildcard = new ConcurrentHashMap<>();

  private final List<Pool> closing = new CopyOnWriteArrayList<>();
  private volatile List<Pool> cached = List.of();
  private volatile Config config = Config.EMPTY;
  private volatile Controls controls = Controls.NONE;
  private volatile CompletableFuture<Void> rulesFollowed = CompletableFuture.completedFuture(null);
  private volatile Map<String, Credential> consoleUsers = Map.of();
  private volatile Map<String, Credential> accounts = Map.of();
  volatile ConsoleCommands console =
      (user, address, command) -> {
        throw new PgException(
            PgError.CANNOT_CONNECT_NOW,
            "the console is still starting; try again in a few seconds");
      };

  Pools(Threads threads, LoginSecret secret, HiddenKeys hiddenKeys) {
    this.rules = new RuleBook(hiddenKeys);
    this.threads = threads;
    this.secret = secret;
    this.servers = new DatabaseServers(threads);
  }

  Config config() {
    return config;
  }

  /** Returns the pools that changed or closed. */
  synchronized Set<Pool> apply(Config next) {
    Set<Pool> changed = new HashSet<>();
    controls = controls.after(config, next);
    config = next;
    servers.configure(next);
    rules.replace(controls.rules());
    fromWildcard.keySet().removeAll(next.pools().keySet());
    // The wildcard comes before the pools that it made, which take their credentials from it.
    List<Pool> pools = new ArrayList<>(live.values());
    pools.sort(Comparator.comparing(pool -> fromWildcard.containsKey(pool.name())));
    for (Pool pool : pools) {
      boolean derived = fromWildcard.containsKey(pool.name());
      PoolConfig wanted = derived ? forWildcard(pool.name()) : next.pools().get(pool.name());
      if (pool.config().equals(wanted)) {
        continue;
      }
      changed.add(pool);
      if (wanted == null) {
        close(pool);
      } else {
        pool.configure(wanted, derived ? live.get(Config.WILDCARD) : null);
        follow(pool);
      }
    }
    next.pools().forEach((name, pool) -> startIfAbsent(name, pool, null));
    cached = new ArrayList<>(live.values().stream().filter(pool -> pool.feed() != null).toList());
    followRules();
    Map<String, Credential> users = new HashMap<>();
    for (Config.ConsoleUser user : next.consoleUsers()) {
      String name = user.name();
      users.put(
          name, secret.credential(name, requireNonNull(user.password()), consoleUsers.get(name)));
    }
    consoleUsers = users;
    return changed;
  }

  private Pool startIfAbsent(String name, PoolConfig wanted, @Nullable Pool wildcard) {
    Pool pool = live.get(name);
    if (pool == null) {
      pool = new Pool(name, wanted, wildcard, threads, servers, secret);
      follow(pool);
      pool.setRules(rules.of(name, wildcard != null, RuleSet.NONE));
      live.put(name, pool);
      pool.start();
    }
    return pool;
  }

  private @Nullable PoolConfig forWildcard(String database) {
    PoolConfig wildcard = config.pools().get(Config.WILDCARD);
    if (wildcard == null) {
      return null;
    }
    List<BackendConfig> backends =
        wildcard.backends().stream().map(backend -> backend.withDatabase(database)).toList();
    return wildcard.with(backends, wildcard.users(), wildcard.size());
  }

  private void close(Pool pool) {
    live.remove(pool.name());
    fromWildcard.remove(pool.name());
    closing.add(pool);
    pool.close();
  }

  synchronized void setAccounts(Map<String, String> verifiers) {
    Map<String, Credential> next = new HashMap<>();
    verifiers.forEach(
        (name, verifier) -> next.put(name, secret.credential(name, verifier, accounts.get(name))));
    accounts = next;
  }

  @Nullable Pool find(String name) {
    Pool pool = live.get(name);
    return pool == null || pool.backends.isMistyped() ? null : pool;
  }

  Pool named(String name) {
    Pool pool = find(name);
    if (pool == null) {
      throw Refusal.noSuch("pool", name);
    }
    return pool;
  }

  /** Those that operators see. A mistyped database makes none. */
  Stream<Pool> shown() {
    long now = System.nanoTime();
    return live.values().stream()
        .filter(
            pool ->
                !pool.isFromWildcard()
                    || pool.backends.anyIs(BackendDatabase.Existence.FOUND)
                    || (!pool.backends.isMistyped() && now - pool.createdAt > TRIAL_NANOS));
  }

  /** A pool and, for the wildcard, those that it made. */
  List<Pool> family(String name) {
    return name.equals(Config.WILDCARD)
        ? live.values().stream()
            .filter(pool -> pool.name().equals(name) || fromWildcard.containsKey(pool.name()))
            .toList()
        : Stream.ofNullable(live.get(name)).toList();
  }

  Controls controls() {
    return controls;
  }

  /**
   * Under the lock, so that a pool which is made meanwhile follows. Returns whether any changed.
   */
  synchronized boolean changeControls(UnaryOperator<Controls> change) {
    Controls before = controls;
    controls = change.apply(before);
    if (controls.equals(before)) {
      return false;
    }
    live.values().forEach(this::follow);
    rules.replace(controls.rules());
    followRules();
    return true;
  }

  private void followRules() {
    Set<String> changed = new HashSet<>();
    for (Pool pool : live.values()) {
      RuleSet next = rules.of(pool.name(), pool.isFromWildcard(), pool.rules());
      if (next != pool.rules()) {
        pool.setRules(next);
        changed.add(pool.name());
      }
    }
    if (!changed.isEmpty()) {
      rulesFollowed =
          servers.invalidations.publish(
              new Invalidation(Invalidation.Cause.RULES_CHANGED, new Scope.OfPools(changed)));
    }
    List<ActiveRule> all = rules.all();
    rulesFollowed.whenComplete((done, failure) -> all.forEach(ActiveRule::open));
  }

  /** Completes when the edges have heard of the latest change of the rules. */
  CompletableFuture<Void> rulesFollowed() {
    return rulesFollowed;
  }

  private void follow(Pool pool) {
    BiPredicate<Control.Kind, String> isOn =
        (kind, backend) -> controls.isOn(pool.name(), pool.isFromWildcard(), kind, backend);
    pool.setPaused(isOn.test(Control.Kind.PAUSE, ""), isOn.test(Control.Kind.RELEASE, ""));
    pool.setDisabled(isOn.test(Control.Kind.DISABLE, ""));
    for (BackendDatabase backend : pool.backends.all()) {
      if (backend.isDrained() != isOn.test(Control.Kind.DRAIN, backend.name())) {
        pool.setDrained(backend.name(), !backend.isDrained());
      }
    }
  }

  @Override
  public @Nullable Pool guardOf(String database) {
    return live.get(config.pools().containsKey(database) ? database : Config.WILDCARD);
  }

  @Override
  public @Nullable Pool poolOf(String database) {
    return config.pools().containsKey(database) ? live.get(database) : underWildcard(database);
  }

  @Override
  public String replicationPool(String database, String user) {
    Map<String, PoolConfig> pools = config.pools();
    if (pools.containsKey(database) || Config.CONSOLE_DATABASES.contains(database)) {
      return database;
    }
    List<String> listing =
        pools.keySet().stream()
            .filter(name -> requireNonNull(pools.get(name)).user(user) != null)
            .toList();
    List<String> able =
        !listing.isEmpty()
            ? listing
            : pools.keySet().stream()
                .filter(name -> requireNonNull(pools.get(name)).authQuery() != null)
                .toList();
    if (able.contains(Config.WILDCARD) || (able.isEmpty() && pools.containsKey(Config.WILDCARD))) {
      return Config.WILDCARD;
    }
    // A backup must never be of a server that its taker did not mean.
    long clusters =
        able.stream()
            .map(
                name ->
                    requireNonNull(pools.get(name)).backends().stream()
                        .map(BackendConfig::address)
                        .collect(Collectors.toSet()))
            .distinct()
            .count();
    return clusters == 1 ? able.get(0) : database;
  }

  private synchronized @Nullable Pool underWildcard(String database) {
    // It may have been given a pool of its own while this waited for the lock.
    if (config.pools().containsKey(database)) {
      return live.get(database);
    }
    PoolConfig derived = forWildcard(database);
    Pool wildcard = live.get(Config.WILDCARD);
    if (derived == null || wildcard == null) {
      return null;
    }
    if (!live.containsKey(database) && fromWildcard.size() >= MAX_FROM_WILDCARD) {
      throw new PgException(
          PgError.TOO_MANY_CONNECTIONS,
          "the wildcard pool serves "
              + MAX_FROM_WILDCARD
              + " databases, its limit; give this one a pool of its own");
    }
    fromWildcard.put(database, System.nanoTime());
    return startIfAbsent(database, derived, wildcard);
  }

  @Override
  public Collection<Pool> pools() {
    return live.values();
  }

  @Override
  public List<Pool> cachedPools() {
    return cached;
  }

  @Override
  public @Nullable Credential consoleUser(String name) {
    Credential account = accounts.get(name);
    return account != null ? account : consoleUsers.get(name);
  }

  @Override
  public List<AccessRule> consoleAccess() {
    return config.consoleAccess();
  }

  @Override
  public ConsoleResult console(String user, InetSocketAddress address, String command) {
    return console.run(user, address.getAddress().getHostAddress(), command);
  }

  void tick(int loop) {
    long now = System.nanoTime();
    live.values().forEach(pool -> pool.tick(loop, now));
    closing.forEach(pool -> pool.tick(loop, now));
    if (loop == Threads.MONITOR_LOOP) {
      servers.tick(now);
    }
  }

  /** Forgets what is no longer used. Call it off the loops. */
  synchronized void sweep() {
    long now = System.nanoTime();
    closing.removeIf(Pool::isFinished);
    fromWildcard.forEach(
        (name, used) -> {
          Pool pool = requireNonNull(live.get(name));
          if (pool.clients() > 0) {
            fromWildcard.put(name, now);
          } else if (now - used > (pool.backends.isMistyped() ? TRIAL_NANOS : UNUSED_NANOS)) {
            close(pool);
          }
        });
  }

  /** What must not change for an edge's grants, and the greetings that it keeps, to stay right. */
  static Object loginTerms(Config config) {
    return List.of(
        Passwords.all(config),
        config.pools().entrySet().stream()
            .map(
                pool ->
                    Arrays.asList(
                        pool.getKey(),
                        pool.getValue().access(),
                        pool.getValue().authQuery(),
                        pool.getValue().earlyBegin(),
                        pool.getValue().answersEarly(),
                        pool.getValue().timeouts().clientIdleMs(),
                        pool.getValue().mode(),
                        pool.getValue().users().stream()
                            .map(
                                user ->
                                    Arrays.asList(
                                        user.mayLogIn(),
                                        user.disabled(),
                                        user.mode(),
                                        user.timeouts()))
                            .toList()))
            .toList());
  }
}
