package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.store.Measured;
import dev.pgquiver.admin.store.Sample;
import dev.pgquiver.appliance.usage.Spread;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Adds up the samples of several appliances, each of which takes them at times of its own. */
final class SampleSum {
  /** A sample may be taken this late, and the latest stands for so long beyond its time. */
  private static final int SLACK_SECONDS = 3;

  private SampleSum() {}

  /** Each series is one appliance's, oldest first, and so is the result. */
  static List<Sample> of(Collection<List<Measured>> series) {
    List<NavigableMap<Long, Measured>> byTime = new ArrayList<>();
    NavigableMap<Long, Integer> spans = new TreeMap<>();
    for (List<Measured> one : series) {
      NavigableMap<Long, Measured> samples = new TreeMap<>();
      one.forEach(each -> samples.put(each.sample().time(), each));
      one.forEach(each -> spans.merge(each.sample().time(), each.sample().seconds(), Math::min));
      byTime.add(samples);
    }
    List<Sample> sums = new ArrayList<>();
    spans.forEach(
        (time, seconds) -> {
          long before = sums.isEmpty() ? time - seconds : sums.get(sums.size() - 1).time();
          if (sums.isEmpty() || time - before > seconds / 2) {
            boolean follows = byTime.stream().anyMatch(samples -> goesOnAfter(before, samples));
            sums.add(
                sum(
                    time,
                    follows ? (int) (time - before) : seconds,
                    byTime.stream().flatMap(samples -> at(time, samples).stream()).toList()));
          }
        });
    return sums;
  }

  private static boolean goesOnAfter(long time, NavigableMap<Long, Measured> samples) {
    Map.Entry<Long, Measured> next = samples.higherEntry(time);
    return next != null && next.getValue().sample().start() <= time;
  }

  private static Optional<Measured> at(long time, NavigableMap<Long, Measured> samples) {
    return Optional.ofNullable(samples.ceilingEntry(time))
        .filter(next -> next.getValue().sample().start() <= time)
        .or(
            () ->
                Optional.ofNullable(samples.floorEntry(time))
                    .filter(last -> time - last.getKey() <= SLACK_SECONDS))
        .map(Map.Entry::getValue);
  }

  private static Sample sum(long time, int seconds, List<Measured> parts) {
    Spread durations = new Spread();
    parts.stream().flatMap(each -> Stream.ofNullable(each.durations())).forEach(durations::add);
    List<Sample> samples = parts.stream().map(Measured::sample).toList();
    boolean alone = samples.size() == 1;
    return new Sample(
        time,
        seconds,
        Math.round(10 * samples.stream().mapToDouble(Sample::queriesPerSecond).sum()) / 10.0,
        alone ? samples.get(0).p50Ms() : durations.percentileMs(0.5),
        alone ? samples.get(0).p99Ms() : durations.percentileMs(0.99),
        samples.stream().mapToInt(Sample::waiting).sum(),
        samples.stream().mapToInt(Sample::busyServers).sum(),
        samples.stream().mapToInt(Sample::idleServers).sum(),
        samples.stream().mapToInt(Sample::clients).sum());
  }
}
