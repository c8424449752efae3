package dev.pgquiver.pool.backend;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.PoolConfig.ServerRole;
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
  private final Runnable healthChanged;

  /** By name, so that a drain outlasts an edit that replaces the backend. */
  private final Set<String> drained = new HashSet<>();

  private volatile PoolConfig config;
  private volatile List<HealthCheck> checks = List.of();
  private volatile Map<BackendDatabase, CatalogWatcher> watchers = Map.of();
  private volatile List<BackendDatabase> all = List.of();
  private volatile List<BackendDatabase> mirrors = List.of();

  /** It has no backends until {@link #configure}. */
  public Backends(
      String pool,
      PoolConfig config,
      Threads threads,
      MonitorConnection.Logins logins,
      Runnable healthChanged) {
    this.pool = pool;
    this.config = config;
    this.threads = threads;
    this.logins = logins;
    this.healthChanged = healthChanged;
  }

  public List<BackendDatabase> all() {
    return all;
  }

  /** The same list for as long as they are unchanged. */
  public List<BackendDatabase> mirrors() {
    return mirrors;
  }

  /** Keeps the backends whose connections are still good, and retires the others. */
  public synchronized void configure(PoolConfig next) {
    List<HealthCheck> before = checks;
    config = next;
    drained.retainAll(next.backends().stream().map(BackendConfig::name).toList());
    List<BackendDatabase> nextMirrors = reuse(next.mirrors(), mirrors);
    mirrors = nextMirrors.equals(mirrors) ? mirrors : nextMirrors;
    List<BackendDatabase> nextAll = reuse(next.backends(), all);
    nextAll.forEach(backend -> backend.setDrained(drained.contains(backend.name())));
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
      BackendDatabase fresh = new BackendDatabase(pool, config, each, threads);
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
                    pool,
                    new MonitorConnection(backend, threads.monitorLoop(), logins),
                    threads.monitorLoop(),
                    () -> primary(backend.config().shard()),
                    healthChanged));
  }

  private void retire(HealthCheck check) {
    check.backend.retire();
    threads.monitorLoop().execute(check.monitor::close);
  }

  public synchronized void close() {
    checks.forEach(this::retire);
    watchers.values().forEach(CatalogWatcher::close);
  }

  /** Returns false if there is no backend of this name. */
  public synchronized boolean setDrained(String name, boolean drain) {
    Optional<BackendDatabase> named =
        all.stream().filter(backend -> backend.name().equals(name)).findFirst();
    if (named.isPresent() && (drain ? drained.add(name) : drained.remove(name))) {
      named.get().setDrained(drain);
    }
    return named.isPresent();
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

  /** The backend in that role with the least work, or else the primary. */
  public @Nullable BackendDatabase choose(
      int shard, ServerRole role, ToIntFunction<BackendDatabase> workOf) {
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

  /** The primary's, or else the first backend's. */
  public MonitorConnection anyMonitor() {
    return requireNonNullElse(primaryMonitor(), checks.get(0).monitor);
  }

  public void tick(long now) {
    assert threads.monitorLoop().inEventLoop();
    all.forEach(backend -> backend.resolveAgain(now));
    mirrors.forEach(mirror -> mirror.resolveAgain(now));
    checks.forEach(check -> check.tick(config, now));
    watchers.values().forEach(watcher -> watcher.tick(now));
  }
}
