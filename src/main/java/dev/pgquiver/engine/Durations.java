package dev.pgquiver.engine;

import dev.pgquiver.pool.Histogram;
import java.util.Arrays;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** How many durations fell into each of a fixed row of buckets, and their sum. */
public record Durations(List<Long> buckets, long totalNanos) {
  private static final long[] BOUNDS_MICROS = Histogram.boundsMicros();

  static Durations of(Histogram histogram) {
    return new Durations(
        Arrays.stream(histogram.counts()).boxed().toList(), histogram.totalNanos());
  }

  Durations add(Durations other, int sign) {
    return new Durations(
        IntStream.range(0, buckets.size())
            .mapToObj(bucket -> buckets.get(bucket) + sign * other.buckets.get(bucket))
            .toList(),
        totalNanos + sign * other.totalNanos);
  }

  public long[] counts() {
    return buckets.stream().mapToLong(Long::longValue).toArray();
  }

  public long count() {
    return Arrays.stream(counts()).sum();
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
    long[] counts = counts();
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
