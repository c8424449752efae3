package dev.pgquiver.engine;

import dev.pgquiver.pool.PoolStats;
import dev.pgquiver.pool.Traffic;
import dev.pgquiver.shortcut.Rule;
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
    long pins,
    List<RoundTrips> roundTrips) {
  public static final TrafficTotals NONE = of(new Traffic());

  static TrafficTotals of(PoolStats stats) {
    return stats.byLoop().stream().map(TrafficTotals::of).reduce(TrafficTotals::plus).orElse(NONE);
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
        pins + sign * other.pins,
        RoundTrips.of(
            rule -> trips(rule).made() + sign * other.trips(rule).made(),
            rule -> trips(rule).saved() + sign * other.trips(rule).saved()));
  }

  private RoundTrips trips(Rule rule) {
    return roundTrips.get(rule.ordinal());
  }
}
