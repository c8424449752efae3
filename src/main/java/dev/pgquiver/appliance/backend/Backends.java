package dev.pgquiver.appliance.backend;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.PoolConfig.ServerRole;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A pool's backends and mirrors, and which of them serves a shard. Any thread may ask. */
public final class Backends {
  private final String pool;
  private final Threads threads;
  private final MonitorConnection.Logins logins;
  private final DatabaseServers servers;
  private final HealthCheck.Owner owner;

  /** By name, so that a drain outlasts an edit that replaces the backend. */
  private final Set<String> drained = new HashSet<>();

  private volatile PoolConfig config;
  private volatile boolean fromWildcard;
  private boolean letGo;
  private volatile List<HealthCheck> checks = List.of();
  private volatile Map<BackendDatabase, CatalogWatcher> watchers = Map.of();
  private volatile List<BackendDatabase> all = List.of();
  private volatile List<BackendDatabase> mirrors = List.of();

  /** It has no backends until {@link #configure}. */
  public Backends(
      String pool,
      PoolConfig config,
      Threads threads,
      DatabaseServers servers,
      MonitorConnection.Logins logins,
      Runnable healthChanged) {
    this.pool = pool;
    this.config = config;
    this.threads = threads;
    this.logins = logins;
    this.servers = servers;
    this.owner =
        new HealthCheck.Owner(
            pool, () -> this.config, () -> fromWildcard, this::primary, healthChanged);
  }

  public List<BackendDatabase> all() {
    return all;
  }

  /** Whether the wildcard has made this pool for a database that no server is known to have. */
  public boolean isMistyped() {
    return fromWildcard
        && anyIs(BackendDatabase.Existence.MISSING)
        && !anyIs(BackendDatabase.Existence.FOUND);
  }

  public boolean anyIs(BackendDatabase.Existence existence) {
    return all.stream().anyMatch(backend -> backend.existence() == existence);
  }

  /** The same list for as long as they are unchanged. */
  public List<BackendDatabase> mirrors() {
    return mirrors;
  }

  /** Keeps the backends whose connections are still good, and retires the others. */
  public synchronized void configure(PoolConfig next, boolean madeByWildcard) {
    fromWildcard = madeByWildcard;
    List<HealthCheck> before = checks;
    config = next;
    drained.retainAll(next.backends().stream().map(BackendConfig::name).toList());
    List<BackendDatabase> nextMirrors = reuse(next.mirrors(), mirrors);
    mirrors = nextMirrors.equals(mirrors) ? mirrors : nextMirrors;
    List<BackendDatabase> nextAll = reuse(next.backends(), all);
    nextAll.forEach(backend -> backend.setDrained(drained.contains(backend.name())));
    nextAll.forEach(backend -> backend.setLetGo(letGo));
    checks = nextAll.stream().map(this::checkOf).toList();
    Map<BackendDatabase, CatalogWatcher> earlier = watchers;
    watchers =
        checks.stream()
            .collect(
                Collectors.toUnmodifiableMap(
                    check -> check.backend,
                    check ->
                        earlier.containsKey(check.backend)
                            ? earlier.get(check.backend)
                            : new CatalogWatcher(check.monitor, threads)));
    earlier.forEach(
        (backend, watcher) -> {
          if (!watchers.containsKey(backend)) {
            watcher.close();
          }
        });
    all = nextAll;
    for (int i = 0; i < nextAll.size(); i++) {
      nextAll.get(i).configure(next, next.backends().get(i));
    }
    before.stream().filter(check -> !nextAll.contains(check.backend)).forEach(this::retire);
  }

  private List<BackendDatabase> reuse(List<BackendConfig> wanted, List<BackendDatabase> existing) {
    List<BackendDatabase> found = new ArrayList<>();
    for (BackendConfig each : wanted) {
      BackendDatabase fresh =
          new BackendDatabase(pool, config, each, threads, servers.of(each.host(), each.port()));
      BackendDatabase backend = existing.stream().filter(fresh::isSameAs).findFirst().orElse(fresh);
      // Promotions come last, so that no claim finds two primaries halfway through a switch.
      backend.configure(
          config, each.role() == BackendConfig.Role.REPLICA ? each : backend.config());
      found.add(backend);
    }
    return List.copyOf(found);
  }

  private HealthCheck checkOf(BackendDatabase backend) {
    return checks.stream()
        .filter(check -> check.backend == backend)
        .findFirst()
        .orElseGet(
            () ->
                new HealthCheck(
                    owner, new MonitorConnection(backend, threads.monitorLoop(), logins), threads));
  }

  private void retire(HealthCheck check) {
    check.backend.retire();
    threads.monitorLoop().execute(() -> check.monitor.tick(System.nanoTime()));
  }

  /** While this is set, no connection is opened, and each closes as soon as it is free. */
  public synchronized void setLetGo(boolean now) {
    letGo = now;
    all.forEach(backend -> backend.setLetGo(now));
  }

  public synchronized void close() {
    checks.forEach(this::retire);
    watchers.values().forEach(CatalogWatcher::close);
  }

  public synchronized void setDrained(String name, boolean drain) {
    Optional<BackendDatabase> named =
        all.stream().filter(backend -> backend.name().equals(name)).findFirst();
    if (named.isPresent() && (drain ? drained.add(name) : drained.remove(name))) {
      named.get().setDrained(drain);
    }
  }

  /** The one backend that takes a shard's writes, or null if there is none or more than one. */
  public @Nullable BackendDatabase primary(int shard) {
    List<BackendDatabase> backends = all;
    BackendDatabase found = null;
    for (int i = 0; i < backends.size(); i++) {
      if (backends.get(i).takesWritesOf(shard)) {
        if (found != null) {
          return null;
        }
        found = backends.get(i);
      }
    }
    return found;
  }

  /** Whether the checks say that a shard's primary is down, or has lost the database. */
  public boolean isDown(int shard) {
    BackendDatabase primary = primary(shard);
    for (BackendDatabase backend : all) {
      if ((primary == null
              ? backend.config().shard() == shard && backend.isInService()
              : backend == primary)
          && (backend.health().state() == Health.State.DOWN
              || backend.existence() == BackendDatabase.Existence.MISSING)) {
        return true;
      }
    }
    return false;
  }

  /** The names of all that would take a shard's writes. */
  public List<String> primaries(int shard) {
    return all.stream()
        .filter(backend -> backend.takesWritesOf(shard))
        .map(BackendDatabase::name)
        .toList();
  }

  /**
   * Whether a former primary is known to be a replica, or another takes its shard's writes. A
   * failed check proves neither.
   */
  public boolean isSuperseded(BackendDatabase former) {
    List<BackendDatabase> backends = all;
    for (int i = 0; i < backends.size(); i++) {
      if (backends.get(i) != former && backends.get(i).takesWritesOf(former.config().shard())) {
        return true;
      }
    }
    return former.isKnownReplica();
  }

  /**
   * The backend in that role with the least work that has all commits before {@code wroteAt}, or
   * else the primary.
   */
  public @Nullable BackendDatabase choose(
      int shard, ServerRole role, @Nullable Long wroteAt, ToIntFunction<BackendDatabase> workOf) {
    BackendDatabase primary = primary(shard);
    if (role == ServerRole.PRIMARY) {
      return primary;
    }
    List<BackendDatabase> backends = all;
    BackendDatabase best = primary;
    int least = Integer.MAX_VALUE;
    // A random start spreads ties.
    int start = ThreadLocalRandom.current().nextInt(backends.size());
    for (int i = 0; i < backends.size(); i++) {
      BackendDatabase backend = backends.get((start + i) % backends.size());
      Health health = backend.health();
      boolean serves =
          backend == primary
              ? role == ServerRole.ANY
              : !backend.isPrimary()
                  && backend.config().shard() == shard
                  && !backend.isDrained()
                  && (wroteAt == null || backend.hasCommitsBefore(wroteAt))
                  && health.lagMs() <= config.maxReplicaLagMs();
      int work =
          serves && health.state() == Health.State.UP
              ? workOf.applyAsInt(backend)
              : Integer.MAX_VALUE;
      if (work < least) {
        best = backend;
        least = work;
      }
    }
    return best;
  }

  /** The backend that speaks for a shard's database: its primary, or else a replica that is up. */
  public @Nullable BackendDatabase authority(int shard) {
    BackendDatabase primary = primary(shard);
    return primary != null
        ? primary
        : all.stream()
            .filter(
                backend ->
                    backend.config().shard() == shard
                        && backend.isInService()
                        && backend.health().state() == Health.State.UP)
            .findFirst()
            .orElse(null);
  }

  /** That of a shard's {@link #authority}. */
  public @Nullable CatalogWatcher watcher(int shard) {
    BackendDatabase backend = authority(shard);
    return backend == null ? null : watchers.get(backend);
  }

  /** Those that read the same database as this backend is. */
  public Stream<CatalogWatcher> watchersOf(BackendDatabase other) {
    return watchers.entrySet().stream()
        .filter(
            each ->
                each.getKey().isOnServerOf(other)
                    && each.getKey().database().equals(other.database()))
        .map(Map.Entry::getValue);
  }

  /** That of the first shard's primary, if it has one. */
  public @Nullable MonitorConnection primaryMonitor() {
    List<HealthCheck> writable =
        checks.stream().filter(check -> check.backend.takesWritesOf(0)).toList();
    return writable.size() == 1 ? writable.get(0).monitor : null;
  }

  /** That of a backend which is in service and up. */
  public Optional<MonitorConnection> monitorOf(String name) {
    return checks.stream()
        .filter(
            check ->
                check.backend.name().equals(name)
                    && check.isActive()
                    && check.backend.health().state() == Health.State.UP)
        .map(check -> check.monitor)
        .findFirst();
  }

  /** That of a shard's {@link #authority}. */
  public @Nullable MonitorConnection monitor(int shard) {
    BackendDatabase backend = authority(shard);
    return checks.stream()
        .filter(check -> check.backend == backend)
        .map(check -> check.monitor)
        .findFirst()
        .orElse(null);
  }

  public int monitorConnections() {
    return checks.stream().mapToInt(check -> check.monitor.connections()).sum();
  }

  /** The primary's, or else the first backend's. */
  public MonitorConnection anyMonitor() {
    return requireNonNullElse(primaryMonitor(), checks.get(0).monitor);
  }

  /** Whether the catalog of any backend is being kept current, which takes frequent ticks. */
  public boolean isWatching() {
    for (CatalogWatcher watcher : watchers.values()) {
      if (watcher.isAwake()) {
        return true;
      }
    }
    return false;
  }

  /** Call it on the monitor loop after each change. */
  public void enrol(long now) {
    checks.stream()
        .filter(check -> !check.backend.isRetired())
        .forEach(check -> servers.enrol(check, now));
  }

  public void tick(long now) {
    assert threads.monitorLoop().inEventLoop();
    for (HealthCheck check : checks) {
      check.backend.followHostName();
      check.monitor.tick(now);
    }
    for (CatalogWatcher watcher : watchers.values()) {
      watcher.tick(now);
    }
  }
}
