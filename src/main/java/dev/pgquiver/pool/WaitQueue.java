package dev.pgquiver.pool;

import dev.pgquiver.config.Timeouts;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The claims that wait on one loop, oldest first. Other threads may read its size and age. */
final class WaitQueue<C extends WaitQueue.Entry> {
  /** A claim's place in at most one queue. */
  static class Entry {
    final int loop;
    final long since;

    /** When the wait limit began to count, which a pause postpones. */
    long limitFrom;

    private @Nullable WaitQueue<?> queue;
    private @Nullable Entry previous;
    private @Nullable Entry next;

    Entry(int loop, long since) {
      this.loop = loop;
      this.since = since;
      this.limitFrom = since;
    }

    final void leaveQueue() {
      if (queue != null) {
        queue.remove(this);
      }
    }
  }

  private @Nullable Entry first;
  private @Nullable Entry last;
  private volatile int size;
  private volatile long oldest;

  int size() {
    return size;
  }

  /** When the first claim began to wait. Meaningless while the queue is empty. */
  long oldest() {
    return oldest;
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // One thread writes.
  void add(C claim) {
    Entry entry = claim;
    assert entry.queue == null;
    entry.queue = this;
    entry.previous = last;
    if (last == null) {
      first = entry;
      oldest = entry.since;
    } else {
      last.next = entry;
    }
    last = entry;
    size++;
  }

  @SuppressWarnings("unchecked") // Only add puts entries here.
  @Nullable C peek() {
    return (C) first;
  }

  @Nullable C poll() {
    C claim = peek();
    if (claim != null) {
      remove(claim);
    }
    return claim;
  }

  /** Takes the first claim if it has waited for longer than the limit. */
  @Nullable C pollOverdue(long limitMs, long now) {
    return first != null && Timeouts.passed(limitMs, now - first.limitFrom) ? poll() : null;
  }

  void drainTo(List<C> claims) {
    for (C claim = poll(); claim != null; claim = poll()) {
      claims.add(claim);
    }
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // One thread writes.
  private void remove(Entry entry) {
    Entry previous = entry.previous;
    Entry next = entry.next;
    if (previous != null) {
      previous.next = next;
    } else {
      first = next;
      if (next != null) {
        oldest = next.since;
      }
    }
    if (next != null) {
      next.previous = previous;
    } else {
      last = previous;
    }
    entry.queue = null;
    entry.previous = null;
    entry.next = null;
    size--;
  }
}
