package dev.pgquiver.appliance.pool;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.Arrays;

/** Ticks an unused pool less often, and says how long it has been unused. */
final class IdleTicks {
  private static final long AFTER_NANOS = SECONDS.toNanos(1);
  private static final long TICK_NANOS = SECONDS.toNanos(1);

  /** For a pool that has no connection, whose age could matter. */
  private static final long EMPTY_TICK_NANOS = SECONDS.toNanos(3);

  /** When each loop must next tick. Each writes its own. */
  private final long[] dueAt;

  private volatile boolean used;
  private volatile long usedAt;

  IdleTicks(int loops, long now) {
    dueAt = new long[loops];
    Arrays.fill(dueAt, now);
    usedAt = now;
  }

  /** Any thread may call this, for every transaction. */
  void noteUse() {
    if (!used) {
      used = true;
    }
  }

  /** Call it from one loop's ticks. Returns whether the pool has been used since the last call. */
  boolean takeUse(long now) {
    boolean lately = used;
    if (lately) {
      usedAt = now;
      used = false;
    }
    return lately;
  }

  long unusedNanos(long now) {
    return used ? 0 : now - usedAt;
  }

  boolean isDue(int loop, long now) {
    return now - dueAt[loop] >= 0 || unusedNanos(now) < AFTER_NANOS;
  }

  /** A {@code quiet} loop has nothing that a second's delay would harm. */
  void noteTick(int loop, boolean quiet, boolean empty, long now) {
    dueAt[loop] = !quiet ? now : now + (empty ? EMPTY_TICK_NANOS : TICK_NANOS);
  }
}
