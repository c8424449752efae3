package dev.pgquiver.appliance.pool;

import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;

/** Counts a pool's running transactions, and lets no more begin while the pool is paused. */
final class PauseGate {
  /** Keeps the loops' counters on separate cache lines. */
  private static final int STRIDE = 32;

  private final AtomicIntegerArray running;
  private volatile boolean paused;
  private volatile long resumedAt = System.nanoTime();

  PauseGate(int loops) {
    running = new AtomicIntegerArray(loops * STRIDE);
  }

  boolean isPaused() {
    return paused;
  }

  void setPaused(boolean pause) {
    if (paused && !pause) {
      resumedAt = System.nanoTime();
    }
    paused = pause;
  }

  long resumedAt() {
    return resumedAt;
  }

  /** Counts a transaction as running, unless the pool is paused. */
  boolean enter(int loop) {
    // Counting first means that a pause sees this transaction, or it sees the pause.
    running.incrementAndGet(loop * STRIDE);
    if (paused) {
      leave(loop);
      return false;
    }
    return true;
  }

  void leave(int loop) {
    running.decrementAndGet(loop * STRIDE);
  }

  int running() {
    return IntStream.range(0, running.length() / STRIDE)
        .map(loop -> running.get(loop * STRIDE))
        .sum();
  }
}
