package dev.pgquiver.core.memory;

import java.util.concurrent.atomic.AtomicInteger;

/** The charge for something that several sessions hold. Any thread may use it. */
public final class SharedCharge {
  private final MemoryBudget budget;
  private final long bytes;
  private final AtomicInteger holders = new AtomicInteger(1);

  /** Its maker is its first holder. */
  public SharedCharge(MemoryBudget budget, long bytes) {
    this.budget = budget;
    this.bytes = bytes;
    budget.addShared(bytes);
  }

  public long bytes() {
    return bytes;
  }

  /** What falls to each of its present holders. */
  public long fairShare() {
    return bytes / Math.max(1, holders.get());
  }

  public void retain() {
    holders.incrementAndGet();
  }

  /** Returns whether that was the last holder. */
  public boolean release() {
    boolean last = holders.decrementAndGet() == 0;
    if (last) {
      budget.addShared(-bytes);
    }
    return last;
  }
}
