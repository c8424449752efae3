package dev.pgquiver.admin.metrics;

import dev.pgquiver.admin.service.Census;
import dev.pgquiver.admin.service.PoolStatus;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.Traffic;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;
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
  public record Span(Traffic traffic, double seconds) {}

  private record Reading(Traffic totals, long at) {}

  private final Census census;
  private final Deque<Sample> samples = new ArrayDeque<>();
  private final Map<Pool, Deque<Reading>> readings = new HashMap<>();
  private final List<Consumer<Sample>> listeners = new CopyOnWriteArrayList<>();
  private long sampledAt = System.nanoTime();

  History(Census census) {
    this.census = census;
  }

  @Scheduled(fixedDelay = PERIOD_MS)
  void sample() {
    Sample sample = take(census.tallies());
    listeners.forEach(listener -> listener.accept(sample));
  }

  private synchronized Sample take(Map<Pool, Census.Tally> tallies) {
    long now = System.nanoTime();
    Traffic added = new Traffic();
    readings.keySet().retainAll(tallies.keySet());
    for (Pool pool : tallies.keySet()) {
      Deque<Reading> recent =
          readings.computeIfAbsent(
              pool, key -> new ArrayDeque<>(List.of(new Reading(new Traffic(), sampledAt))));
      Traffic totals = pool.stats.total();
      added.add(totals, 1).add(recent.getLast().totals, -1);
      recent.addLast(new Reading(totals, now));
      if (recent.size() > RECENT) {
        recent.removeFirst();
      }
    }
    List<PoolStatus> pools =
        tallies.entrySet().stream()
            .map(entry -> Census.status(entry.getKey(), entry.getValue()))
            .toList();
    ToIntFunction<ToIntFunction<PoolStatus>> sum = field -> pools.stream().mapToInt(field).sum();
    long queries = added.queries.count();
    Sample sample =
        new Sample(
            Instant.now().getEpochSecond(),
            Math.round(queries * 1e10 / (now - sampledAt)) / 10.0,
            queries == 0 ? null : added.queries.percentileMs(0.5),
            queries == 0 ? null : added.queries.percentileMs(0.99),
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

  public synchronized Span lastMinute(Pool pool) {
    Deque<Reading> recent = readings.get(pool);
    Reading first = recent == null ? new Reading(new Traffic(), sampledAt) : recent.getFirst();
    return new Span(
        pool.stats.total().add(first.totals, -1),
        Math.max(1, (System.nanoTime() - first.at) / 1e9));
  }

  public void onSample(Consumer<Sample> listener) {
    listeners.add(listener);
  }
}
