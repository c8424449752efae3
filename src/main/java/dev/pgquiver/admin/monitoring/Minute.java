package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.store.Measured;
import dev.pgquiver.admin.store.Sample;
import dev.pgquiver.appliance.usage.Spread;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.ToIntFunction;

/** Adds samples up into the one that is stored for their minute. */
final class Minute {
  private final List<Sample> samples = new ArrayList<>();
  private final Spread durations = new Spread();

  void add(Sample sample, Spread its) {
    samples.add(sample);
    durations.add(its);
  }

  boolean isOverAt(long time) {
    return !samples.isEmpty() && samples.get(0).time() / 60 != time / 60;
  }

  Optional<Measured> sum() {
    ToIntFunction<ToIntFunction<Sample>> most =
        field -> samples.stream().mapToInt(field).max().orElse(0);
    int seconds = samples.stream().mapToInt(Sample::seconds).sum();
    double queries =
        samples.stream().mapToDouble(each -> each.queriesPerSecond() * each.seconds()).sum();
    return samples.stream()
        .max(Comparator.comparingInt(Sample::busyServers))
        .map(
            busiest ->
                new Sample(
                    samples.get(samples.size() - 1).time(),
                    seconds,
                    Math.round(10 * queries / Math.max(1, seconds)) / 10.0,
                    durations.percentileMs(0.5),
                    durations.percentileMs(0.99),
                    most.applyAsInt(Sample::waiting),
                    busiest.busyServers(),
                    busiest.idleServers(),
                    most.applyAsInt(Sample::clients)))
        .map(minute -> new Measured(minute, durations.counts()));
  }
}
