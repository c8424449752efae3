package dev.pgquiver.appliance.pool;

/** Counts durations in fixed buckets. One thread records; readers may be a moment behind. */
public final class Histogram {
  private static final long[] BOUNDS_MICROS = {
    100,
    250,
    500,
    1_000,
    2_500,
    5_000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    5_000_000,
    10_000_000,
    30_000_000,
    60_000_000
  };

  private final long[] counts = new long[BOUNDS_MICROS.length + 1];
  private long totalNanos;

  public void record(long nanos) {
    int bucket = 0;
    while (bucket < BOUNDS_MICROS.length && nanos > BOUNDS_MICROS[bucket] * 1_000) {
      bucket++;
    }
    counts[bucket]++;
    totalNanos += nanos;
  }

  public long totalNanos() {
    return totalNanos;
  }

  public long[] counts() {
    return counts.clone();
  }

  /** The upper bound of each bucket but the last, which has none. */
  public static long[] boundsMicros() {
    return BOUNDS_MICROS.clone();
  }
}
