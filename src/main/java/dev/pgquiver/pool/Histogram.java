package dev.pgquiver.pool;

import java.util.Arrays;
import java.util.stream.DoubleStream;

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

  /** Adds another histogram to this one, or with a sign of -1 takes it away. */
  public Histogram add(Histogram other, int sign) {
    Arrays.setAll(counts, bucket -> counts[bucket] + sign * other.counts[bucket]);
    totalNanos += sign * other.totalNanos;
    return this;
  }

  public long count() {
    return Arrays.stream(counts).sum();
  }

  public long totalNanos() {
    return totalNanos;
  }

  public long[] counts() {
    return counts.clone();
  }

  /** Each bucket's upper bound; the last is infinite. */
  public static double[] boundsInSeconds() {
    return DoubleStream.concat(
            Arrays.stream(BOUNDS_MICROS).mapToDouble(micros -> micros / 1e6),
            DoubleStream.of(Double.POSITIVE_INFINITY))
        .toArray();
  }

  /** Interpolates within the bucket, as Prometheus does. */
  public double percentileMs(double share) {
    double rank = share * count();
    for (int bucket = 0; bucket < BOUNDS_MICROS.length; bucket++) {
      long low = bucket == 0 ? 0 : BOUNDS_MICROS[bucket - 1];
      if (rank <= counts[bucket]) {
        return (low + (BOUNDS_MICROS[bucket] - low) * rank / Math.max(1, counts[bucket])) / 1_000;
      }
      rank -= counts[bucket];
    }
    return BOUNDS_MICROS[BOUNDS_MICROS.length - 1] / 1e3;
  }
}
