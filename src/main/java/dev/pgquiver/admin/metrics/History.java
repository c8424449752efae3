package dev.pgquiver.admin.metrics;

import dev.pgquiver.admin.service.PoolStatus;
import dev.pgquiver.admin.service.PoolStatuses;
import dev.pgquiver.engine.PoolSnapshot;
import dev.pgquiver.engine.TrafficTotals;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** Samples the pools every two seconds, and keeps the last hour for the charts. */
@Component
public class History {
  private static final int PERIOD_MS = 2_000;
  private static final int KEPT = 3_600_000 / PERIOD_MS;
  private static final int RECENT = 60_000 / PERIOD_MS;

  /** All pools together. Percentiles are null where no query ran. */
  public record Sample(
      long time,
      double queriesPerSecond,
      @Nullable Double p50Ms,
      @Nullable Double p99Ms,
      int waiting,
      int busyServers,
      int idleServers,
      int clients) {}

  /** What a pool has done in a span of time. */
  public record Span(TrafficTotals traffic, double seconds) {}

  private record Reading(TrafficTotals totals, long at) {}

  private final PoolStatuses statuses;
  private final Deque<Sample> samples = new ArrayDeque<>();
  private final Map<Long, Deque<Reading>> readings = new HashMap<>();
  private final List<Consumer<Sample>> listeners = new CopyOnWriteArrayList<>();
  private long sampledAt = System.nanoTime();

  History(PoolStatuses statuses) {
    this.statuses = statuses;
  }

  @Scheduled(fixedDelay = PERIOD_MS)
  void sample() {
    Sample sample = take(statuses.count());
    listeners.forEach(listener -> listener.accept(sample));
  }

  private synchronized Sample take(List<PoolStatuses.Counted> counted) {
    long now = System.nanoTime();
    TrafficTotals added = TrafficTotals.NONE;
    readings
        .keySet()
        .retainAll(counted.stream().map(each -> each.pool().id()).collect(Collectors.toSet()));
    for (PoolStatuses.Counted each : counted) {
      PoolSnapshot pool = each.pool();
      Deque<Reading> recent =
          readings.computeIfAbsent(
              pool.id(),
              key -> new ArrayDeque<>(List.of(new Reading(TrafficTotals.NONE, sampledAt))));
      TrafficTotals totals = pool.traffic();
      added = added.plus(totals).minus(recent.getLast().totals);
      recent.addLast(new Reading(totals, now));
      if (recent.size() > RECENT) {
        recent.removeFirst();
      }
    }
    List<PoolStatus> pools = counted.stream().map(PoolStatuses.Counted::status).toList();
    ToIntFunction<ToIntFunction<PoolStatus>> sum = field -> pools.stream().mapToInt(field).sum();
    long queries = added.queries().count();
    Sample sample =
        new Sample(
            Instant.now().getEpochSecond(),
            Math.round(queries * 1e10 / (now - sampledAt)) / 10.0,
            queries == 0 ? null : added.queries().percentileMs(0.5),
            queries == 0 ? null : added.queries().percentileMs(0.99),
            sum.applyAsInt(PoolStatus::waiting),
            sum.applyAsInt(PoolStatus::busyServers),
            sum.applyAsInt(PoolStatus::idleServers),
            sum.applyAsInt(PoolStatus::totalClients));
    sampledAt = now;
    samples.addLast(sample);
    if (samples.size() > KEPT) {
      samples.removeFirst();
    }
    return sample;
  }

  public synchronized List<Sample> lastHour() {
    return List.copyOf(samples);
  }

  public synchronized Span lastMinute(PoolSnapshot pool) {
    Deque<Reading> recent = readings.get(pool.id());
    Reading first = recent == null ? new Reading(TrafficTotals.NONE, sampledAt) : recent.getFirst();
    return new Span(
        pool.traffic().minus(first.totals), Math.max(1, (System.nanoTime() - first.at) / 1e9));
  }

  public void onSample(Consumer<Sample> listener) {
    listeners.add(listener);
  }
}
