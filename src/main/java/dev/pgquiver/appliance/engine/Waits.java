package dev.pgquiver.appliance.engine;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.transport.Loops;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** How an operator's thread waits for the event loops. */
final class Waits {
  private Waits() {}

  /** Returns once the loops have done what was queued for them. */
  static void forLoops(Loops loops) {
    for (int loop = 0; loop < loops.count(); loop++) {
      loops.get(loop).submit(() -> {}).awaitUninterruptibly(5, SECONDS);
    }
  }

  /** Returns false if the limit has passed first. */
  static boolean until(Duration limit, BooleanSupplier condition) {
    long deadline = System.nanoTime() + limit.toNanos();
    while (!condition.getAsBoolean()) {
      if (System.nanoTime() - deadline > 0) {
        return false;
      }
      LockSupport.parkNanos(MILLISECONDS.toNanos(5));
    }
    return true;
  }
}
