package dev.pgquiver.appliance.feed;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.MonitorConnection;
import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.readcache.ChangeLog;
import dev.pgquiver.core.readcache.Freshness;
import dev.pgquiver.core.readcache.Visibility;
import dev.pgquiver.transport.Faults;
import io.netty.util.concurrent.Future;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The life of one slot. Confined to the monitor loop.
 *
 * <p>A barrier asks the server for a snapshot and the end of its log, and is passed when the slot
 * has come that far. One runs at a time: when a session or a commit calls for it, and regularly to
 * look at the catalog too.
 */
final class FeedRun implements Slot.Owner {
  private static final long GAP_NANOS = MILLISECONDS.toNanos(4);
  private static final long UNWATCHED_NANOS = SECONDS.toNanos(1);
  private static final long MAP_RETRY_NANOS = MILLISECONDS.toNanos(250);
  private static final long START_LIMIT_NANOS = SECONDS.toNanos(60);
  private static final long LAG_LIMIT_NANOS = SECONDS.toNanos(30);
  private static final long UNCONFIRMED_LIMIT_NANOS = MINUTES.toNanos(10);
  private static final long MAX_RETAINED_BYTES = 2L << 30;

  /** The share of the time that looking at the catalog, or reading it, may take. */
  private static final int CATALOG_SHARE = 5;

  /** What one run follows. A change of any part needs another. */
  record Target(
      BackendDatabase backend, long generation, Credential credential, PoolConfig.Cache cache) {}

  private record Awaited(ChangeLog.Barrier barrier, long lsn, boolean flushed) {}

  final Target target;
  private final FeedDemand demand;
  private final Threads threads;
  private final Supplier<@Nullable MonitorConnection> monitor;
  private final String name = "pgquiver_" + HexFormat.of().formatHex(Crypto.random(8));
  private final List<ServerConnection> connections = new ArrayList<>();
  private final long startedAt = System.nanoTime();
  private @Nullable Slot slot;
  private @Nullable Future<?> timer;
  private @Nullable Awaited awaited;
  private boolean asking;
  private boolean flushing;
  private boolean readingMap;
  private String surveyed = "";
  private String catalog = "";
  private long position = -1;
  private long barrierAt = startedAt - GAP_NANOS;
  private long surveyAt = startedAt - UNWATCHED_NANOS;
  private long surveyTook;
  private long mapDue = startedAt;

  // Any thread may read these.
  volatile @Nullable ChangeLog log;
  volatile @Nullable String failure;
  volatile List<String> faults = List.of();
  volatile long lagNanos;

  FeedRun(
      Target target,
      FeedDemand demand,
      Threads threads,
      Supplier<@Nullable MonitorConnection> monitor) {
    this.target = target;
    this.demand = demand;
    this.threads = threads;
    this.monitor = monitor;
  }

  void start() {
    open(FeedQueries.PARAMETERS)
        .thenCompose(server -> FeedSetup.check(server, target.cache))
        .thenCompose(this::createSlot)
        .whenComplete((done, cause) -> proceed(cause));
  }

  private CompletableFuture<ServerConnection> open(Map<String, String> parameters) {
    return target
        .backend
        .openOwn(Threads.MONITOR_LOOP, target.credential, parameters)
        .thenApply(
            server -> {
              connections.add(server);
              if (failure != null) {
                server.abort();
              }
              return server;
            });
  }

  private ServerConnection queries() {
    return connections.get(0);
  }

  private CompletableFuture<Void> createSlot(FeedSetup.Finding found) {
    if (!found.faults().isEmpty()) {
      return CompletableFuture.failedFuture(
          new IOException(String.join(". Also, ", found.faults())));
    }
    String publication = target.cache.publication();
    return queries()
        .ask(FeedQueries.prepare(publication, name, queries().majorVersion()))
        .thenCompose(prepared -> open(FeedQueries.FOR_SLOT))
        .thenCompose(
            server ->
                server
                    .ask(FeedQueries.createSlot(name))
                    .thenRunAsync(
                        () -> {
                          slot = new Slot(server, name, publication, this);
                          log = new ChangeLog(found.origin());
                        },
                        threads.monitorLoop()));
  }

  private void proceed(@Nullable Throwable cause) {
    if (cause != null) {
      failed(cause);
    }
    proceed();
  }

  /** Does what is due, and sets the timer for the rest. */
  void proceed() {
    if (failure != null || slot == null || asking || awaited != null) {
      return;
    }
    long now = System.nanoTime();
    long surveyDue = surveyAt + surveyPeriod();
    boolean wanted = demand.barrierWanted.get() || demand.catalogDoubted.get();
    long due = wanted || surveyDue - barrierAt < GAP_NANOS ? barrierAt + GAP_NANOS : surveyDue;
    if (due - now > 0) {
      schedule(this::proceed, due - now);
    } else {
      ask(now - surveyDue >= 0, now);
    }
  }

  private long surveyPeriod() {
    long maxStale =
        MILLISECONDS.toNanos(Math.min(Freshness.MAX_STALE_MS, target.cache.maxStaleMs()));
    boolean settled = log != null && log.isLive() && log.map() != null;
    return Math.max(
        CATALOG_SHARE * surveyTook,
        demand.watchers.isEmpty() && settled ? UNWATCHED_NANOS : maxStale / 5);
  }

  private void schedule(Runnable step, long nanos) {
    if (timer != null) {
      timer.cancel(false);
    }
    timer = threads.monitorLoop().schedule(Faults.guarded(step), nanos, NANOSECONDS);
  }

  /** In this order, so that whoever has been told this barrier's number is served by it. */
  private void ask(boolean surveyIsDue, long now) {
    demand.barrierWanted.set(false);
    long number = FeedDemand.startBarrier();
    boolean surveys = demand.catalogDoubted.getAndSet(false) || surveyIsDue;
    asking = true;
    barrierAt = now;
    queries()
        .ask(surveys ? FeedQueries.survey(surveyed) : FeedQueries.GLANCE)
        .thenAccept(rows -> await(number, rows.get(0)))
        .whenComplete(
            (done, cause) -> {
              asking = false;
              proceed(cause);
            });
  }

  private void await(long number, List<String> row) {
    boolean surveys = row.size() > 3;
    if (surveys) {
      noteSurvey(row);
    }
    Visibility snapshot = Visibility.parse(row.get(0));
    long end = Long.parseLong(row.get(1));
    // If no transaction has ended, the rest of the log holds no commit that anyone can see.
    awaited =
        new Awaited(
            new ChangeLog.Barrier(number, barrierAt, snapshot, surveys ? catalog : null),
            snapshot.position() == position ? 0 : end,
            Long.parseLong(row.get(2)) >= end);
    advanced();
    if (awaited != null || surveys) {
      requireNonNull(slot).report(awaited != null);
    }
    if (awaited != null) {
      schedule(this::hurry, GAP_NANOS);
    }
  }

  private void noteSurvey(List<String> row) {
    surveyAt = barrierAt;
    surveyTook = Math.min(System.nanoTime() - barrierAt, 2 * surveyTook + GAP_NANOS);
    surveyed = row.get(0);
    catalog = row.get(3).isEmpty() ? catalog : row.get(3);
    boolean confirms = row.get(5).equals("f");
    requireNonNull(slot).confirms = confirms;
    if (Long.parseLong(row.get(4)) > MAX_RETAINED_BYTES) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "its slot held back over 2 GB of log, and was dropped; end long transactions");
    }
    if (!confirms && barrierAt - startedAt > UNCONFIRMED_LIMIT_NANOS) {
      stop("");
    }
  }

  /** The slot reads only what has been written out, and an asynchronous commit has not been. */
  private void hurry() {
    if (awaited == null || failure != null) {
      return;
    }
    lagNanos = System.nanoTime() - barrierAt;
    if (!awaited.flushed && !flushing) {
      flushing = true;
      queries().ask(FeedQueries.FLUSH_LOG);
    }
    requireNonNull(slot).report(true);
    schedule(this::hurry, Math.min(lagNanos / 2 + GAP_NANOS, UNWATCHED_NANOS / 10));
  }

  @Override
  public void committed(int xid, Set<Integer> relations) {
    if (requireNonNull(log).noteCommit(xid, relations, System.nanoTime())
        && !demand.watchers.isEmpty()) {
      demand.barrierWanted.set(true);
      proceed();
    }
  }

  @Override
  public void advanced() {
    Awaited passed = awaited;
    if (passed == null || failure != null || requireNonNull(slot).lsn() < passed.lsn) {
      return;
    }
    ChangeLog changes = requireNonNull(log);
    awaited = null;
    flushing = false;
    position = passed.barrier.snapshot().position();
    lagNanos = System.nanoTime() - barrierAt;
    demand.announce(changes.pass(passed.barrier));
    if (changes.map() == null && passed.barrier.catalog() != null) {
      readMap(changes);
    }
    proceed();
  }

  /** It takes the monitor's connection, so that no barrier waits for it. */
  private void readMap(ChangeLog changes) {
    MonitorConnection shared = monitor.get();
    long now = System.nanoTime();
    if (readingMap || now - mapDue < 0 || shared == null) {
      return;
    }
    readingMap = true;
    shared
        .use(server -> FeedSetup.readMap(server, target.cache.publication(), threads))
        .thenCompose(
            map ->
                queries()
                    .ask(FeedQueries.NEW_XID)
                    .thenAccept(
                        rows -> {
                          changes.use(map, Long.parseLong(rows.get(0).get(0)));
                          faults = map.publication.faults();
                        }))
        .whenComplete(
            (done, cause) -> {
              readingMap = false;
              mapDue =
                  now
                      + CATALOG_SHARE * (System.nanoTime() - now)
                      + (cause == null ? 0 : MAP_RETRY_NANOS);
              if (cause != null) {
                faults =
                    List.of(
                        "the catalog cannot be read ("
                            + PgException.errorOf(cause).message()
                            + ")");
              }
              demand.catalogDoubted.compareAndSet(false, cause == null);
              proceed();
            });
  }

  /** Call it a few times a second. */
  void tick(long now) {
    if (slot == null && now - startedAt > START_LIMIT_NANOS) {
      stop("no slot could be made for a minute; end long transactions");
    } else if ((asking || awaited != null) && now - barrierAt > LAG_LIMIT_NANOS) {
      stop("the feed fell 30 s behind, and its slot was dropped");
    }
  }

  long age(long now) {
    return now - startedAt;
  }

  @Override
  public void failed(Throwable cause) {
    stop(PgException.errorOf(cause).message());
  }

  /** The slot goes with its connection. The reason is empty if nothing is wrong. */
  void stop(String reason) {
    if (failure == null) {
      failure = reason;
      log = null;
      List.copyOf(connections).forEach(ServerConnection::close);
      demand.announce(true);
    }
  }
}
