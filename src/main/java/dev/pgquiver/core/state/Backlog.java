package dev.pgquiver.core.state;

import java.util.concurrent.atomic.AtomicLong;

/** How far one session is behind the shared listener. Any thread may use it. */
public final class Backlog {
  private final AtomicLong bytes = new AtomicLong();
  private final AtomicLong deliveries = new AtomicLong();

  public long bytes() {
    return bytes.get();
  }

  void add(long weight) {
    bytes.addAndGet(weight);
  }

  /** Grows for as long as the session's client reads. */
  public long deliveries() {
    return deliveries.get();
  }

  void noteDelivery() {
    deliveries.incrementAndGet();
  }
}
