package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.protocol.PgException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a backend's {@link Catalog} current while sessions use it, on the monitor's connection. Any
 * thread may ask it; the checks run on the monitor loop.
 */
public final class CatalogWatcher {
  private static final Logger LOG = LoggerFactory.getLogger(CatalogWatcher.class);
  private static final long CHECK_NANOS = SECONDS.toNanos(1);

  /** With a tick's delay, this is how long a change made elsewhere can go unnoticed. */
  private static final long TRUST_NANOS = MILLISECONDS.toNanos(1_900);

  /**
   * Without use for so long, it stops checking. It does so sooner if its connection is in the way.
   */
  private static final long SLEEP_NANOS = SECONDS.toNanos(10);

  private static final long CROWDED_SLEEP_NANOS = MILLISECONDS.toNanos(300);

  /** How long transactions wait for a catalog before they run the slow way. */
  private static final long PATIENCE_NANOS = SECONDS.toNanos(2);

  /** How long a transaction that has met a change waits for it to be read. */
  private static final long REFRESH_LIMIT_MS = 5_000;

  private static final int FAILING_SHARE = 5;

  /** A transaction that waits until this many changes have been read. */
  private record Refresh(long changes, CompletableFuture<Boolean> done) {}

  private final MonitorConnection monitor;
  private final Threads threads;
  private final CatalogReader reader;
  private CompletableFuture<Void> arrival = new CompletableFuture<>();
  private final List<Refresh> refreshes = new ArrayList<>();
  private volatile Catalog published = Catalog.MISSING;
  private volatile boolean used;

  /** Whether a catalog is about to come, so that a transaction had better wait for it. */
  private volatile boolean awaited = true;

  private Catalog last = Catalog.MISSING;

  /** Whether {@link #last} is of no use until the next check has succeeded. */
  private boolean stale = true;

  /** Whether the last check found a change that it was too soon to read. */
  private boolean behind;

  private int openChanges;
  private long changes;
  private long changesRead;

  /** How many changes there had been when the last check began. */
  private long changesSeen;

  private volatile long doubts;
  private volatile long doubtsChecked;
  private boolean checking;
  private volatile boolean asleep = true;
  private boolean failing;
  private long usedAt;
  private long awaitedSince;
  private long checkedAt;
  private long verifiedAt;

  CatalogWatcher(MonitorConnection monitor, Threads threads) {
    this.monitor = monitor;
    this.threads = threads;
    this.reader = new CatalogReader(threads, monitor.backend.server());
  }

  /** The catalog to judge a statement by. It is not current while it may be out of date. */
  public Catalog catalog() {
    if (!used) {
      used = true;
    }
    return published;
  }

  boolean isAwake() {
    return !asleep;
  }

  public boolean isAwaited() {
    return awaited;
  }

  /** Completes, on any thread, when waiting is over. */
  public synchronized CompletableFuture<Void> await() {
    if (!used) {
      used = true;
      hurry();
    }
    return awaited ? arrival : CompletableFuture.completedFuture(null);
  }

  /** A change that may give names new effects is about to be committed. */
  public synchronized void changeStarts() {
    openChanges++;
    publish(System.nanoTime());
  }

  public synchronized void changeEnded(boolean mayHaveCommitted) {
    openChanges--;
    changes += mayHaveCommitted ? 1 : 0;
    publish(System.nanoTime());
  }

  /**
   * Completes, on any thread, with true once the catalog has all that was committed before this
   * call, and with false if it cannot be read in time.
   */
  public synchronized CompletableFuture<Boolean> refresh() {
    changes = Math.max(changes, changesSeen + 1);
    Refresh refresh = new Refresh(changes, new CompletableFuture<>());
    refreshes.add(refresh);
    used = true;
    hurry();
    return refresh.done.completeOnTimeout(false, REFRESH_LIMIT_MS, MILLISECONDS);
  }

  /** The database has been dropped or renamed, so transactions wait for what now has its name. */
  public synchronized void forget() {
    changes++;
    stale = true;
    last = last.afterDdl();
    awaitedSince = awaited ? awaitedSince : System.nanoTime();
    awaited |= !failing;
    publish(System.nanoTime());
    hurry();
  }

  /** DDL has been committed, after which a name may write or lock, or mean another table. */
  public synchronized void checkSoon() {
    doubts++;
    last = last.afterDdl();
    publish(System.nanoTime());
    hurry();
  }

  private void publish(long now) {
    boolean doubted =
        behind || openChanges > 0 || changes != changesRead || now - verifiedAt > TRUST_NANOS;
    Catalog next = stale ? last.stale() : doubted ? last.doubted() : last;
    if (!next.equals(published)) {
      published = next;
    }
  }

  /** Whether it has been checked since the last such DDL. */
  public boolean isFresh() {
    return doubts == doubtsChecked;
  }

  private void hurry() {
    threads.monitorLoop().execute(() -> tick(System.nanoTime()));
  }

  synchronized void tick(long now) {
    assert threads.monitorLoop().inEventLoop();
    if (used) {
      used = false;
      usedAt = now;
      if (asleep) {
        asleep = false;
        awaitedSince = now;
        checkedAt = now - CHECK_NANOS;
      }
    }
    if (asleep) {
      return;
    }
    publish(now);
    refreshes.removeIf(refresh -> refresh.done.isDone());
    boolean crowded = !monitor.reserved && monitor.backend.server().budget().isCrowded();
    if (now - usedAt > (crowded ? CROWDED_SLEEP_NANOS : SLEEP_NANOS)
        && !checking
        && refreshes.isEmpty()) {
      endWait();
      asleep = true;
      stale = true;
      publish(now);
      awaited = true;
      if (crowded) {
        monitor.closeIfUnused();
      }
      return;
    }
    if (now - awaitedSince > PATIENCE_NANOS || !monitor.backend.isInService()) {
      endWait();
    }
    boolean changed = changes != changesRead;
    if (!checking
        && monitor.backend.isInService()
        && !monitor.backend.isAway()
        && ((changed && !failing)
            || (!isFresh() && !failing && now - checkedAt >= CHECK_NANOS / 10)
            || now - checkedAt >= CHECK_NANOS)) {
      check(changed, now);
    }
  }

  private void check(boolean changed, long now) {
    long seen = changes;
    changesSeen = seen;
    long doubted = doubts;
    boolean urgent = changed || stale;
    checking = true;
    checkedAt = now;
    monitor
        .use(server -> Threads.onLoop(reader.read(server, urgent, now), threads.monitorLoop()))
        .whenCompleteAsync(
            (catalog, failure) -> {
              checked(catalog, failure, seen, now);
              doubtsChecked = catalog == null && failure == null ? doubtsChecked : doubted;
            },
            threads.monitorLoop());
  }

  /** Without a catalog or a failure, there is a change that it is too soon to read. */
  private synchronized void checked(
      @Nullable Catalog catalog, @Nullable Throwable failure, long seen, long startedAt) {
    checking = false;
    // Those who have waited for it are about to use it.
    usedAt = awaited ? System.nanoTime() : usedAt;
    if (failure != null && !failing && !PgException.errorOf(failure).isFatal()) {
      LOG.warn(
          "The catalog of backend {} cannot be read, so every transaction is inspected: {}",
          monitor.backend.name(),
          PgException.errorOf(failure).message().replaceAll("\\p{Cntrl}", " "));
    }
    // A connection that had died unnoticed gets a second try at once.
    boolean again = failure != null && !failing && (awaited || !refreshes.isEmpty());
    failing = failure != null;
    if (failing) {
      // A read that runs into its time limit must not keep the server busy.
      checkedAt =
          again
              ? startedAt - CHECK_NANOS
              : startedAt + FAILING_SHARE * (System.nanoTime() - startedAt);
    }
    behind = catalog == null;
    if (catalog != null) {
      last = catalog.hasEffectsOf(last) ? last : catalog;
      changesRead = seen;
      verifiedAt = System.nanoTime() - Math.min(CHECK_NANOS, System.nanoTime() - startedAt);
    }
    // What began before the database was replaced says nothing of the new one.
    again |= stale && !failing && changesRead != changes && awaited;
    stale = failing || (stale && (again || behind));
    publish(System.nanoTime());
    for (Refresh refresh : refreshes) {
      if (refresh.changes <= changesRead || (failing && !again)) {
        refresh.done.complete(!failing);
      }
    }
    if (!again) {
      endWait();
    }
    tick(System.nanoTime());
  }

  private void endWait() {
    if (awaited) {
      awaited = false;
      arrival.complete(null);
      arrival = new CompletableFuture<>();
    }
  }

  /** Nothing ticks it any more. */
  synchronized void close() {
    endWait();
    refreshes.forEach(refresh -> refresh.done.complete(false));
  }
}
