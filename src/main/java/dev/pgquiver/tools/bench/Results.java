package dev.pgquiver.tools.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.protocol.PgError;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.LongSummaryStatistics;
import java.util.Map;
import org.HdrHistogram.Histogram;
import org.jspecify.annotations.Nullable;

/**
 * What a run measured. Latency counts from when a query was due, not from when it could be sent.
 */
public final class Results {
  private static final double BUSY_SHARE = 0.9;
  private static final double LATE_MS = 20;

  /**
   * One second of the run.
   *
   * @param backlog the queries that were due and had no free client at its end
   * @param generatorLateMs the longest that the generator's own timer was late
   */
  public record Second(
      int second,
      long due,
      long completed,
      long errors,
      double meanMs,
      double p50Ms,
      double p99Ms,
      long backlog,
      double generatorLateMs,
      double generatorCpu) {
    @Override
    public String toString() {
      return String.format(
          Locale.ROOT,
          "%4d s: %,7d due, %,7d done, %d errors, mean %.1f ms, p99 %.1f ms, backlog %,d",
          second,
          due,
          completed,
          errors,
          meanMs,
          p99Ms,
          backlog);
    }
  }

  final List<Second> seconds = new ArrayList<>();
  private final Histogram all = new Histogram(3);
  private final Histogram current = new Histogram(3);

  /**
   * Behind a backlog, a second's queries complete much later, and only this shows what they met.
   */
  private final Map<Integer, LongSummaryStatistics> byDueSecond = new HashMap<>();

  private long errors;
  private long errorsBefore;
  private @Nullable String firstError;
  long unfinished;

  void record(int dueInSecond, long nanos, @Nullable PgError error) {
    if (error == null) {
      byDueSecond.computeIfAbsent(dueInSecond, second -> new LongSummaryStatistics()).accept(nanos);
      current.recordValue(Math.max(0, nanos / 1_000));
    } else if (errors++ == 0) {
      firstError = error.code() + " " + error.message();
    }
  }

  Second closeSecond(long due, long backlog, double lateMs, double cpu) {
    Second second =
        new Second(
            seconds.size() + 1,
            due,
            current.getTotalCount(),
            errors - errorsBefore,
            current.getMean() / 1e3,
            current.getValueAtPercentile(50) / 1e3,
            current.getValueAtPercentile(99) / 1e3,
            backlog,
            lateMs,
            cpu);
    seconds.add(second);
    all.add(current);
    current.reset();
    errorsBefore = errors;
    return second;
  }

  public long completed() {
    return all.getTotalCount();
  }

  public long errors() {
    return errors;
  }

  public double meanMs() {
    return all.getMean() / 1e3;
  }

  /** A generator that is busy, or late by a good part of the latency, measures itself. */
  private long secondsAtItsLimit() {
    return seconds.stream()
        .filter(
            second ->
                second.generatorCpu > BUSY_SHARE
                    || second.generatorLateMs > Math.max(LATE_MS, second.p99Ms / 2))
        .count();
  }

  public String summary() {
    long limited = secondsAtItsLimit();
    return String.format(
            Locale.ROOT,
            "%,d queries done, %,d errors, %,d unfinished; latency mean %.1f ms, median %.1f, p99"
                + " %.1f, max %.1f.",
            completed(),
            errors,
            unfinished,
            meanMs(),
            all.getValueAtPercentile(50) / 1e3,
            all.getValueAtPercentile(99) / 1e3,
            all.getMaxValue() / 1e3)
        + (firstError == null ? "" : " The first error: " + firstError + ".")
        + (limited == 0
            ? ""
            : " The generator, not the target, was the limit in "
                + limited
                + " of "
                + seconds.size()
                + " seconds.");
  }

  String csv() {
    return "second,due,completed,errors,mean_ms,p50_ms,p99_ms,backlog,generator_late_ms,generator_cpu,mean_ms_of_due\n"
        + seconds.stream()
            .map(
                s ->
                    String.format(
                        Locale.ROOT,
                        "%d,%d,%d,%d,%.3f,%.3f,%.3f,%d,%.1f,%.2f,%.3f\n",
                        s.second,
                        s.due,
                        s.completed,
                        s.errors,
                        s.meanMs,
                        s.p50Ms,
                        s.p99Ms,
                        s.backlog,
                        s.generatorLateMs,
                        s.generatorCpu,
                        byDueSecond.getOrDefault(s.second, new LongSummaryStatistics()).getAverage()
                            / 1e6))
            .collect(joining());
  }

  String percentiles() {
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    all.outputPercentileDistribution(new PrintStream(text, true, UTF_8), 1_000.0);
    return text.toString(UTF_8);
  }
}
