package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNullElse;

import org.jspecify.annotations.Nullable;

/**
 * All pools together, over the span that ends at a Unix time. A minute has the counts of its
 * busiest moment. Percentiles are null where no query ran.
 *
 * @param seconds the span; where that does not reach back to the sample before, nothing was running
 */
public record Sample(
    long time,
    Integer seconds,
    double queriesPerSecond,
    @Nullable Double p50Ms,
    @Nullable Double p99Ms,
    int waiting,
    int busyServers,
    int idleServers,
    int clients) {
  public Sample {
    // The last release stored whole minutes, without their span.
    seconds = requireNonNullElse(seconds, 60);
  }

  public long start() {
    return time - seconds;
  }
}
