package dev.pgquiver.edge.tunnel;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;

/** The totals for monitoring that tunnels keep. */
public record TunnelCounters(
    AtomicInteger sessions,
    LongAdder localLogins,
    LongAdder remoteLogins,
    LongAdder earlyBegins,
    LongAdder earlyAnswers,
    LongAdder moves) {
  public TunnelCounters() {
    this(
        new AtomicInteger(),
        new LongAdder(),
        new LongAdder(),
        new LongAdder(),
        new LongAdder(),
        new LongAdder());
  }
}
