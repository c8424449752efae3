package dev.pgquiver.core.readcache;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Random;

/** A seeded clock, and what is due on it. */
final class Timeline {
  private record Step(long at, long order, Runnable action) {}

  /** Delivers in order, as one stream does. */
  final class Lane {
    private long lastAt;

    void send(long notBefore, Runnable delivery) {
      lastAt = Math.max(Math.max(lastAt, notBefore), now + delay(30));
      at(lastAt, delivery);
    }
  }

  final Random random;
  long now = SECONDS.toNanos(10);
  private final Queue<Step> due =
      new PriorityQueue<>(Comparator.comparingLong(Step::at).thenComparingLong(Step::order));
  private long steps;

  Timeline(long seed) {
    random = new Random(seed);
  }

  /** Mostly up to so many milliseconds, and now and then twenty times that. */
  long delay(int usualMs) {
    return 1 + random.nextLong(MILLISECONDS.toNanos(usualMs) * (random.nextInt(40) == 0 ? 20 : 1));
  }

  void at(long time, Runnable action) {
    due.add(new Step(time, steps++, action));
  }

  void soon(int usualMs, Runnable action) {
    at(now + delay(usualMs), action);
  }

  void repeat(int usualMs, Runnable action) {
    soon(
        usualMs,
        () -> {
          action.run();
          repeat(usualMs, action);
        });
  }

  void runFor(int seconds) {
    for (long end = now + SECONDS.toNanos(seconds); now < end; ) {
      Step next = due.remove();
      now = next.at;
      next.action.run();
    }
  }
}
