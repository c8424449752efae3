package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.pool.Histogram;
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
}
