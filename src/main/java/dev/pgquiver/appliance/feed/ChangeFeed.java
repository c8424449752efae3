package dev.pgquiver.appliance.feed;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.Backends;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.readcache.ChangeLog;
import dev.pgquiver.core.readcache.News;
import dev.pgquiver.core.readcache.NewsRequest;
import dev.pgquiver.core.readcache.ReadMap;
import dev.pgquiver.core.readcache.Stamp;
import dev.pgquiver.core.sql.Sql;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Follows one pool's publication on its primary, with a new slot whenever one is lost. Any thread
 * may use it.
 */
public final class ChangeFeed {
  private static final long FIRST_RETRY_NANOS = MILLISECONDS.toNanos(250);
  private static final long LAST_RETRY_NANOS = SECONDS.toNanos(4);
  private static final long SLOW_START_NANOS = SECONDS.toNanos(5);

  /**
   * Shared by all feeds, since an edge cannot tell a pool's feed from the one that it had before.
   */
  private static final AtomicLong EMPTIED = new AtomicLong();

  /**
   * How it is doing.
   *
   * @param live whether edges are getting its news
   * @param faults what an operator should change
   * @param misses the reads that could be cached and have crossed
   * @param bytes what edges hold
   */
  public record Status(boolean live, List<String> faults, long lagNanos, long misses, long bytes) {}

  private record Holding(long bytes, long at) {}

  public final String pool;
  final FeedDemand demand = new FeedDemand();
  private final Backends backends;
  private final Threads threads;
  private final LongAdder misses = new LongAdder();
  private final Map<Long, Holding> holdings = new ConcurrentHashMap<>();
  private volatile @Nullable FeedRun run;
  private volatile @Nullable String problem;
  private volatile long emptied = EMPTIED.incrementAndGet();

  // Confined to the monitor loop.
  private long retryAt = System.nanoTime();
  private long retryAfter = FIRST_RETRY_NANOS;

  public ChangeFeed(String pool, Backends backends, Threads threads) {
    this.pool = pool;
    this.backends = backends;
    this.threads = threads;
  }

  /** Call it on the monitor loop, a few times a second. Without a cache or a user, it stops. */
  public void follow(PoolConfig.@Nullable Cache cache, @Nullable Credential credential, long now) {
    BackendDatabase primary = backends.primary(0);
    FeedRun.Target target =
        cache == null || credential == null || primary == null || primary.isAway()
            ? null
            : new FeedRun.Target(primary, primary.generation(), credential, cache);
    FeedRun current = run;
    if (current != null && !current.target.equals(target)) {
      current.stop("");
      retryAfter = 0;
    }
    if (current != null) {
      current.tick(now);
      review(current, now);
    }
    if (run == null && target != null && now - retryAt >= 0) {
      FeedRun next = new FeedRun(target, demand, threads, backends::primaryMonitor);
      run = next;
      next.start();
    }
    holdings.values().removeIf(holding -> now - holding.at > FeedDemand.LEASE_NANOS);
  }

  private void review(FeedRun current, long now) {
    String failure = current.failure;
    if (failure != null) {
      run = null;
      retryAt = now + retryAfter;
      retryAfter = Math.min(LAST_RETRY_NANOS, Math.max(FIRST_RETRY_NANOS, 2 * retryAfter));
      noteProblem(failure.isEmpty() ? null : failure);
    } else if (liveLog() != null) {
      retryAfter = FIRST_RETRY_NANOS;
      noteProblem(null);
    } else if (current.age(now) > SLOW_START_NANOS && current.faults.isEmpty()) {
      noteProblem("it waits for transactions that began before its slot; end long ones");
    }
  }

  private void noteProblem(@Nullable String next) {
    if ((next == null) != (problem == null)) {
      threads
          .journal()
          .note(
              Event.about(
                  pool,
                  "the cache",
                  next == null ? "cache.recover" : "cache.fail",
                  next == null ? Event.Outcome.OK : Event.Outcome.FAILED,
                  next));
    }
    problem = next;
  }

  private @Nullable ChangeLog liveLog() {
    FeedRun current = run;
    ChangeLog log = current == null ? null : current.log;
    return log != null && log.isLive() ? log : null;
  }

  /** Whether a commit on one of these can change what it follows. */
  public boolean isAffectedBy(List<BackendDatabase> others) {
    return backends.all().stream()
        .anyMatch(
            own ->
                others.stream()
                    .anyMatch(
                        other ->
                            own.isOnServerOf(other) && own.database().equals(other.database())));
  }

  void requestBarrier() {
    if (!demand.watchers.isEmpty()
        && !demand.barrierWanted.get()
        && !demand.barrierWanted.getAndSet(true)) {
      onLoop(() -> Optional.ofNullable(run).ifPresent(FeedRun::proceed));
    }
  }

  private void onLoop(Runnable task) {
    if (!threads.monitorLoop().isShuttingDown()) {
      threads.monitorLoop().execute(task);
    }
  }

  /** The next barrier looks at the catalog too. */
  public void doubtCatalog() {
    demand.catalogDoubted.set(true);
    requestBarrier();
  }

  /** Has the edges drop all that they hold. */
  public void empty() {
    emptied = EMPTIED.incrementAndGet();
    onLoop(() -> demand.announce(true));
  }

  public ReadMap.Verdict verdictOn(Sql sql) {
    ChangeLog log = liveLog();
    ReadMap map = log == null ? null : log.map();
    return map == null ? ReadMap.Verdict.UNKNOWN : map.verdictOn(sql);
  }

  /**
   * Null unless the result may be kept. {@code generation} is that of the connection which is about
   * to run it.
   */
  public @Nullable Stamp stamp(Sql sql, long generation, long now) {
    FeedRun current = run;
    ChangeLog log =
        current == null || current.target.generation() != generation ? null : current.log;
    Stamp stamp = log == null ? null : log.stamp(sql, emptied, now);
    misses.add(stamp == null ? 0 : 1);
    return stamp;
  }

  /** Null while there is none to give. */
  @Nullable News news(NewsRequest request, long receivedAt, long known) {
    FeedRun current = run;
    ChangeLog log = current == null ? null : current.log;
    return current == null || log == null
        ? null
        : log.news(request, receivedAt, known, emptied, current.target.cache().maxStaleMs());
  }

  void noteHolding(NewsRequest request, long now) {
    holdings.put(request.edge(), new Holding(request.bytes(), now));
  }

  public Status status() {
    FeedRun current = run;
    return new Status(
        liveLog() != null,
        Stream.concat(
                Stream.ofNullable(problem),
                current == null ? Stream.empty() : current.faults.stream())
            .distinct()
            .toList(),
        current == null ? 0 : current.lagNanos,
        misses.sum(),
        holdings.values().stream().mapToLong(Holding::bytes).sum());
  }
}
