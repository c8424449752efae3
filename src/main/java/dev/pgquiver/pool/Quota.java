package dev.pgquiver.pool;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** A cap on server connections that several {@link ServerPool}s share. */
final class Quota {
  private final AtomicInteger used = new AtomicInteger();
  private final AtomicReference<@Nullable ServerPool> starved = new AtomicReference<>();
  volatile int limit = Integer.MAX_VALUE;

  boolean take(ServerPool taker) {
    if (used.getAndUpdate(count -> count < limit ? count + 1 : count) < limit) {
      return true;
    }
    // One that already has a connection makes progress, and asks nothing of the others.
    if (taker.open() <= 1) {
      starved.set(taker);
    }
    return false;
  }

  void giveBack() {
    used.decrementAndGet();
  }

  /**
   * Whether the holder of a free connection should close it. If it is for another, that one is
   * told.
   */
  boolean wantsBack(ServerPool holder, ServerConnection free) {
    ServerPool waiting = starved.get();
    if (waiting == null || waiting == holder || !starved.compareAndSet(waiting, null)) {
      return used.get() > limit;
    }
    holder.yieldTo(waiting, free);
    return true;
  }
}
