package dev.pgquiver.pool;

import java.util.ArrayDeque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The claims that wait on one loop, oldest first. Other threads may read its size and age. */
final class WaitQueue {
  private final ArrayDeque<Claim> claims = new ArrayDeque<>();
  private volatile int size;
  private volatile long oldest;

  int size() {
    return size;
  }

  /** When the first claim began to wait. Meaningless while the queue is empty. */
  long oldest() {
    return oldest;
  }

  void add(Claim claim) {
    claim.queue = this;
    claims.add(claim);
    changeSize(1);
  }

  @Nullable Claim peek() {
    return claims.peek();
  }

  /** A claim in the middle is only marked, and dropped when it reaches the front. */
  void remove(Claim claim) {
    claim.queue = null;
    while (!claims.isEmpty() && claims.getFirst().queue != this) {
      claims.removeFirst();
    }
    changeSize(-1);
  }

  List<Claim> removeAll() {
    List<Claim> all = claims.stream().filter(claim -> claim.queue == this).toList();
    all.forEach(this::remove);
    return all;
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // One thread writes.
  private void changeSize(int change) {
    if (!claims.isEmpty()) {
      oldest = claims.getFirst().since;
    }
    size += change;
  }
}
