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
      one.forEach(each -> spans.merge(each.sample().time(), each.seconds(), Math::min));
      byTime.add(samples);
    }
    List<Sample> sums = new ArrayList<>();
    spans.forEach(
        (time, seconds) -> {
          if (sums.isEmpty() || time - sums.get(sums.size() - 1).time() > seconds / 2) {
            sums.add(
                sum(time, byTime.stream().flatMap(samples -> at(time, samples).stream()).toList()));
          }
        });
    return sums;
  }

  private static Optional<Measured> at(long time, NavigableMap<Long, Measured> samples) {
    return Optional.ofNullable(samples.ceilingEntry(time))
        .filter(next -> next.getKey() - next.getValue().seconds() <= time)
        .or(
            () ->
                Optional.ofNullable(samples.floorEntry(time))
                    .filter(last -> time - last.getKey() <= SLACK_SECONDS))
        .map(Map.Entry::getValue);
  }

  private static Sample sum(long time, List<Measured> parts) {
    Spread durations = new Spread();
    parts.stream().flatMap(each -> Stream.ofNullable(each.durations())).forEach(durations::add);
    List<Sample> samples = parts.stream().map(Measured::sample).toList();
    boolean alone = samples.size() == 1;
    return new Sample(
        time,
        Math.round(10 * samples.stream().mapToDouble(Sample::queriesPerSecond).sum()) / 10.0,
        alone ? samples.get(0).p50Ms() : durations.percentileMs(0.5),
        alone ? samples.get(0).p99Ms() : durations.percentileMs(0.99),
        samples.stream().mapToInt(Sample::waiting).sum(),
        samples.stream().mapToInt(Sample::busyServers).sum(),
        samples.stream().mapToInt(Sample::idleServers).sum(),
        samples.stream().mapToInt(Sample::clients).sum());
  }
}
