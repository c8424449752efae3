package dev.pgquiver.appliance.pool;

import dev.pgquiver.core.config.Timeouts;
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

    /** Its user's own wait limit, or 0 for that of the queue. */
    long ownLimitMs;

    private @Nullable WaitQueue<?> queue;
    private @Nullable Entry previous;
    private @Nullable Entry next;

    Entry(int loop, long since) {
      this.loop = loop;
      this.since = since;
      this.limitFrom = since;
    }

    final long limitMs(long usual) {
      return ownLimitMs > 0 ? ownLimitMs : usual;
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
  private int withOwnLimit;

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
    withOwnLimit += entry.ownLimitMs > 0 ? 1 : 0;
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

  /** Takes the first claim that has waited for longer than its limit. */
  @SuppressWarnings("unchecked") // Only add puts entries here.
  @Nullable C pollOverdue(long limitMs, long now) {
    for (Entry entry = first; entry != null; entry = withOwnLimit > 0 ? entry.next : null) {
      if (Timeouts.passed(entry.limitMs(limitMs), now - entry.limitFrom)) {
        remove(entry);
        return (C) entry;
      }
    }
    return null;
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
    withOwnLimit -= entry.ownLimitMs > 0 ? 1 : 0;
    entry.queue = null;
    entry.previous = null;
    entry.next = null;
    size--;
  }
}
