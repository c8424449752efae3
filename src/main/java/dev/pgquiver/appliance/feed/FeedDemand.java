package dev.pgquiver.appliance.feed;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;

/**
 * What sessions and edges want of a pool's feed, whichever slot it has at the time. Any thread may
 * use it.
 */
final class FeedDemand {
  /** Hears on the monitor loop that there is news. */
  interface Watcher {
    /** Unless it is {@code urgent}, only those who wait for a barrier need it. */
    void newsArrived(boolean urgent);
  }

  /** How long an edge's request for news holds. */
  static final long LEASE_NANOS = SECONDS.toNanos(5);

  /**
   * Shared by all feeds, since an edge cannot tell a pool's feed from the one that it had before.
   */
  private static final AtomicLong BARRIERS = new AtomicLong();

  final Set<Watcher> watchers = ConcurrentHashMap.newKeySet();

  final AtomicBoolean barrierWanted = new AtomicBoolean();
  final AtomicBoolean catalogDoubted = new AtomicBoolean();

  static long startBarrier() {
    return BARRIERS.incrementAndGet();
  }

  /** No barrier with this number or a higher one has begun. */
  static long nextBarrier() {
    return BARRIERS.get() + 1;
  }

  void announce(boolean urgent) {
    watchers.forEach(watcher -> watcher.newsArrived(urgent));
  }
}
