package dev.pgquiver.appliance.engine;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.appliance.pool.PoolStats;
import dev.pgquiver.appliance.pool.Traffic;
import dev.pgquiver.core.earlyreply.RequestKind;
import java.util.List;

/**
 * What a pool's sessions have done.
 *
 * @param serverErrors errors that servers sent
 * @param poolerErrors errors that the pooler raised: limits, timeouts and lost servers
 */
public record TrafficTotals(
    Durations waits,
    Durations queries,
    Durations transactions,
    long bytesReceived,
    long bytesSent,
    long clientParses,
    long serverParses,
    long binds,
    long serverErrors,
    long poolerErrors,
    long failedQueries,
    long refusedQueries,
    long pins,
    List<RoundTrips> roundTrips) {
  public static final TrafficTotals NONE = of(new Traffic());

  private record Known(long progress, TrafficTotals totals) {}

  /** A thousand idle pools are sampled every two seconds, and each sample is kept for a minute. */
  private static final Cache<PoolStats, Known> KNOWN =
      Caffeine.newBuilder().weakKeys().executor(Runnable::run).build();

  static TrafficTotals of(PoolStats stats) {
    long progress = 0;
    for (Traffic traffic : stats.byLoop()) {
      progress += traffic.progress();
    }
    Known known = KNOWN.getIfPresent(stats);
    if (known == null || known.progress != progress) {
      known =
          new Known(
              progress,
              stats.byLoop().stream()
                  .map(TrafficTotals::of)
                  .reduce(TrafficTotals::plus)
                  .orElse(NONE));
      KNOWN.put(stats, known);
    }
    return known.totals;
  }

  private static TrafficTotals of(Traffic traffic) {
    return new TrafficTotals(
        Durations.of(traffic.waits),
        Durations.of(traffic.queries),
        Durations.of(traffic.transactions),
        traffic.bytesReceived,
        traffic.bytesSent,
        traffic.clientParses,
        traffic.serverParses,
        traffic.binds,
        traffic.serverErrors,
        traffic.poolerErrors,
        traffic.failedQueries,
        traffic.refusedQueries,
        traffic.pins,
        RoundTrips.of(
            rule -> traffic.tripsMade[rule.ordinal()], rule -> traffic.tripsSaved[rule.ordinal()]));
  }

  public TrafficTotals plus(TrafficTotals other) {
    return add(other, 1);
  }

  public TrafficTotals minus(TrafficTotals other) {
    return add(other, -1);
  }

  private TrafficTotals add(TrafficTotals other, int sign) {
    return new TrafficTotals(
        waits.add(other.waits, sign),
        queries.add(other.queries, sign),
        transactions.add(other.transactions, sign),
        bytesReceived + sign * other.bytesReceived,
        bytesSent + sign * other.bytesSent,
        clientParses + sign * other.clientParses,
        serverParses + sign * other.serverParses,
        binds + sign * other.binds,
        serverErrors + sign * other.serverErrors,
        poolerErrors + sign * other.poolerErrors,
        failedQueries + sign * other.failedQueries,
        refusedQueries + sign * other.refusedQueries,
        pins + sign * other.pins,
        RoundTrips.of(
            rule -> trips(rule).made() + sign * other.trips(rule).made(),
            rule -> trips(rule).saved() + sign * other.trips(rule).saved()));
  }

  private RoundTrips trips(RequestKind rule) {
    return roundTrips.get(rule.ordinal());
  }
}
