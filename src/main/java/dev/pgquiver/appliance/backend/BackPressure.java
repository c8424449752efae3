package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.state.Backlog;
import dev.pgquiver.core.state.Notifications;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Says when the shared listener must stop reading, which leaves a burst in PostgreSQL's own queue
 * until the subscribers have caught up. One that is stuck or too slow is not waited for, and ends
 * at its own limit. Confined to the monitor loop.
 */
final class BackPressure<S> {
  /** While it waits, it must be asked again this often. */
  static final long POLL_MS = 2;

  private static final long MAX_BEHIND_BYTES = 2 << 20;

  /** A subscriber whose client takes nothing for so long is stuck. */
  private static final long STUCK_NANOS = SECONDS.toNanos(2);

  /** How long one subscriber may hold up the others. It earns that back while it keeps up. */
  private static final long MAX_WAIT_NANOS = SECONDS.toNanos(60);

  /** A longer gap between two polls is a stall of this process, and not the subscriber's fault. */
  private static final long MAX_STEP_NANOS = MILLISECONDS.toNanos(100);

  /** So many bytes within one window make a burst. */
  private static final long BURST_BYTES = 256 * 1024;

  private static final long WINDOW_NANOS = MILLISECONDS.toNanos(100);
  private static final long CALM_NANOS = SECONDS.toNanos(1);

  private static final class Reader {
    final Backlog backlog = new Backlog();
    long polledAt;
    long deliveries;
    long silentNanos;
    long waitedNanos;

    void fallBehind(long now) {
      waitedNanos = Math.max(0, waitedNanos - (now - polledAt));
      silentNanos = 0;
      polledAt = now;
    }

    /** Returns whether it is still worth waiting for. */
    boolean poll(long now) {
      long step = Math.min(MAX_STEP_NANOS, now - polledAt);
      long delivered = backlog.deliveries();
      silentNanos = delivered == deliveries ? silentNanos + step : 0;
      deliveries = delivered;
      polledAt = now;
      boolean awaited = silentNanos < STUCK_NANOS && waitedNanos < MAX_WAIT_NANOS;
      waitedNanos += awaited ? step : 0;
      return awaited;
    }
  }

  private final long limit;
  private final Map<S, Reader> readers = new HashMap<>();
  private final Set<Reader> behind = new HashSet<>();
  private long windowStart = System.nanoTime();
  private long windowBytes;
  private long burstAt = windowStart - CALM_NANOS;

  BackPressure(MemoryBudget budget) {
    limit = Math.min(MAX_BEHIND_BYTES, budget.limit() / 8);
  }

  void noteReceived(int bytes, long now) {
    if (now - windowStart > WINDOW_NANOS) {
      windowStart = now;
      windowBytes = 0;
    }
    windowBytes += bytes;
    if (windowBytes >= BURST_BYTES) {
      burstAt = now;
    }
  }

  /** Whether a query on the listener's connection may have to wait behind many notifications. */
  boolean isInBurst(long now) {
    return now - burstAt < CALM_NANOS;
  }

  /** Returns the subscriber's own view of them, which is in its backlog from now on. */
  Notifications count(S subscriber, Notifications notifications, long now) {
    Reader reader = readers.computeIfAbsent(subscriber, first -> new Reader());
    Notifications counted = notifications.countedIn(reader.backlog);
    if (reader.backlog.bytes() > limit && behind.add(reader)) {
      reader.fallBehind(now);
    }
    return counted;
  }

  boolean mustWait(long now) {
    behind.removeIf(reader -> reader.backlog.bytes() <= limit / 2);
    boolean waits = false;
    for (Reader reader : behind) {
      waits |= reader.poll(now);
    }
    if (waits) {
      burstAt = now;
    }
    return waits;
  }

  /** Forgets the subscribers that owe nothing, among them those that have left. */
  void tick(long now) {
    behind.removeIf(reader -> reader.backlog.bytes() == 0);
    readers
        .values()
        .removeIf(
            reader ->
                reader.backlog.bytes() == 0
                    && (reader.waitedNanos == 0 || now - reader.polledAt > reader.waitedNanos));
  }
}
