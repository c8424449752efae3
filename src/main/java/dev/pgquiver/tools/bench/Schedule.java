package dev.pgquiver.tools.bench;

/**
 * When each query is due, whatever the target does: the rate rises evenly from one value to
 * another.
 *
 * @param burstMs if above zero, the queries of each such interval are all due at its start
 */
public record Schedule(double from, double to, int seconds, int burstMs) {
  long total() {
    return (long) ((from + to) / 2 * seconds);
  }

  /** Nanoseconds from the start until the query with this number, from 0, is due. */
  long dueAt(long number) {
    double slope = (to - from) / seconds;
    double time =
        slope == 0 ? number / from : (Math.sqrt(from * from + 2 * slope * number) - from) / slope;
    long nanos = (long) (time * 1e9);
    return burstMs == 0 ? nanos : nanos - nanos % (burstMs * 1_000_000L);
  }
}
