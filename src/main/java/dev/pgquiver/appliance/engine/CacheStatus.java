package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.feed.ChangeFeed;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.earlyreply.RequestKind;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How a pool's read cache is doing.
 *
 * @param live whether its feed follows the publication, without which every read crosses
 * @param faults what an operator should change
 * @param misses the reads that could be cached and have crossed
 * @param bytes what edges hold
 * @param lagMs how long the feed last took to catch up with the server
 */
public record CacheStatus(
    boolean live, List<String> faults, long hits, long misses, long bytes, double lagMs) {
  static @Nullable CacheStatus of(Pool pool) {
    ChangeFeed feed = pool.feed();
    if (feed == null) {
      return null;
    }
    ChangeFeed.Status status = feed.status();
    long hits =
        pool.stats.byLoop().stream()
            .mapToLong(traffic -> traffic.tripsSaved[RequestKind.QUERY.ordinal()])
            .sum();
    return new CacheStatus(
        status.live(),
        status.faults(),
        hits,
        status.misses(),
        status.bytes(),
        status.lagNanos() / 1_000 / 1e3);
  }

  /** On two appliances together. An edge tells each of all that it holds. */
  public CacheStatus plus(CacheStatus other) {
    return new CacheStatus(
        live && other.live,
        Stream.concat(faults.stream(), other.faults.stream()).distinct().toList(),
        hits + other.hits,
        misses + other.misses,
        Math.max(bytes, other.bytes),
        Math.max(lagMs, other.lagMs));
  }
}
