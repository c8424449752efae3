package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.store.Measured;
import dev.pgquiver.admin.store.Sample;
import dev.pgquiver.admin.store.SampleStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.Load;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.appliance.engine.TrafficTotals;
import dev.pgquiver.appliance.usage.Spread;
import dev.pgquiver.core.config.Refusal;
import jakarta.annotation.PreDestroy;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/**
 * Samples this appliance's pools every two seconds, and keeps the last hour of that. For the rest
 * of a day, the charts have a stored sample for each minute.
 */
@Component
public class History {
  private static final int PERIOD_MS = 2_000;
  private static final int KEPT = 3_600_000 / PERIOD_MS;
  private static final int RECENT = 60_000 / PERIOD_MS;

  /** What a pool has done in a span of time. */
  public record Span(TrafficTotals traffic, double seconds) {
    double queriesPerSecond() {
      return traffic.queries().count() / seconds;
    }
  }

  private record Reading(TrafficTotals totals, long at) {}

  private final Usage usage;
  private final Engine engine;
  private final SampleStore minutes;
  private final Deque<Measured> samples = new ArrayDeque<>();
  private final Map<Long, Deque<Reading>> readings = new HashMap<>();

  private long sampledAt;
  private long sampledSecond;
  private Minute minute = new Minute();

  History(Engine engine, Usage usage, Store store) {
    this.engine = engine;
    this.usage = usage;
    this.minutes = new SampleStore(store);
    // The engine starts first, and the first sample has all that it has served since.
    this.sampledAt = engine.startedAt();
    this.sampledSecond = Instant.now().minusNanos(System.nanoTime() - sampledAt).getEpochSecond();
  }

  @Scheduled(fixedDelay = PERIOD_MS)
  void sample() {
    if (engine.isAccepting()) {
      addSample();
    }
  }

  private void addSample() {
    Spread durations = usage.collect();
    Sample sample = take(engine.load(), durations);

    if (minute.isOverAt(sample.time())) {
      saveMinute();
    }
    minute.add(sample, durations);
  }

  /** The last sample has the transactions that were left to finish. */
  @PreDestroy
  void close() {
    if (Instant.now().getEpochSecond() > sampledSecond) {
      addSample();
    }
    saveMinute();
  }

  private void saveMinute() {
    Minute over = minute;
    minute = new Minute();
    try {
      over.sum().ifPresent(sum -> minutes.add(engine.settings().name(), sum));
    } catch (Refusal storeFailed) {
      // The day's charts get a gap.
    }
  }

  private synchronized Sample take(Load load, Spread durations) {
    long now = System.nanoTime();
    long queries = 0;
    readings.keySet().retainAll(load.traffic().keySet());
    for (Map.Entry<Long, TrafficTotals> pool : load.traffic().entrySet()) {
      Deque<Reading> recent =
          readings.computeIfAbsent(
              pool.getKey(),
              key -> new ArrayDeque<>(List.of(new Reading(TrafficTotals.NONE, sampledAt))));
      TrafficTotals totals = pool.getValue();
      TrafficTotals before = recent.getLast().totals;
      queries += totals == before ? 0 : totals.queries().count() - before.queries().count();
      recent.addLast(new Reading(totals, now));
      if (recent.size() > RECENT) {
        recent.removeFirst();
      }
    }

    long second = Instant.now().getEpochSecond();
    Sample sample =
        new Sample(
            second,
            (int) Math.max(0, second - sampledSecond),
            Math.round(queries * 1e10 / (now - sampledAt)) / 10.0,
            durations.percentileMs(0.5),
            durations.percentileMs(0.99),
            load.waiting(),
            load.busyServers(),
            load.idleServers(),
            load.clients());
    sampledAt = now;
    sampledSecond = second;
    samples.addLast(new Measured(sample, durations.counts()));
    if (samples.size() > KEPT) {
      samples.removeFirst();
    }
    return sample;
  }

  public synchronized Optional<Sample> latest() {
    return Optional.ofNullable(samples.peekLast()).map(Measured::sample);
  }

  /** Oldest first. */
  synchronized Measured[] after(long time) {
    return samples.stream().filter(each -> each.sample().time() > time).toArray(Measured[]::new);
  }

  public synchronized Span lastMinute(PoolSnapshot pool) {
    Deque<Reading> recent = readings.get(pool.id());
    Reading first = recent == null ? new Reading(TrafficTotals.NONE, sampledAt) : recent.getFirst();
    return new Span(
        pool.traffic().minus(first.totals), Math.max(1, (System.nanoTime() - first.at) / 1e9));
  }
}
