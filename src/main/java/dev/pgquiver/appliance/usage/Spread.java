package dev.pgquiver.appliance.usage;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * How durations are spread, in eight steps to each doubling, so that a percentile is within 7%. It
 * has room only for the range that it has seen, since thousands are kept.
 */
public final class Spread {
  private static final int STEP_BITS = 3;
  private static final int STEPS = 1 << STEP_BITS;
  private static final long LEAST_NANOS = 1_000;
  private static final long[] NONE = {};

  private long[] counts = NONE;
  private int first;

  /** A spread as it is stored and sent: the counts of the steps from {@code first} on. */
  public record Counts(int first, long[] steps) {}

  public Counts counts() {
    return new Counts(first, counts.clone());
  }

  public void add(Counts other) {
    if (other.steps.length > 0) {
      cover(other.first, other.first + other.steps.length);
      for (int index = 0; index < other.steps.length; index++) {
        counts[other.first - first + index] += other.steps[index];
      }
    }
  }

  public void record(long nanos) {
    long bounded = Math.max(LEAST_NANOS, nanos);
    int doubling = 63 - Long.numberOfLeadingZeros(bounded) - STEP_BITS;
    int step = doubling * STEPS + (int) (bounded >>> doubling) - STEPS;
    cover(step, step + 1);
    counts[step - first]++;
  }

  public void add(Spread other) {
    add(new Counts(other.first, other.counts));
  }

  private void cover(int from, int to) {
    if (counts.length == 0) {
      first = from;
    }
    if (from < first || to > first + counts.length) {
      int start = Math.min(from, first);
      long[] wider = new long[Math.max(to, first + counts.length) - start];
      System.arraycopy(counts, 0, wider, first - start, counts.length);
      counts = wider;
      first = start;
    }
  }

  /** Null if it is empty. */
  public @Nullable Double percentileMs(double share) {
    long rank = (long) Math.ceil(share * Arrays.stream(counts).sum());
    for (int index = 0; index < counts.length; index++) {
      rank -= counts[index];
      if (rank <= 0) {
        int step = first + index;
        return Math.round(Math.scalb(STEPS + step % STEPS + 0.5, step / STEPS) / 1e3) / 1e3;
      }
    }
    return null;
  }
}
