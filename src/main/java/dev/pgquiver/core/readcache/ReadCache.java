package dev.pgquiver.core.readcache;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.core.memory.MemoryBudget;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/**
 * The results that an edge keeps, for all of its pools. They are in memory only. Any thread may use
 * it.
 */
public final class ReadCache {
  private static final int MAX_POOLS = 1_000;
  private static final int MAX_REMEMBERED = 10_000;

  /**
   * A client that the edge has greeted by itself may read for so long after a like login was
   * accepted.
   */
  private static final long LOGIN_NANOS = MILLISECONDS.toNanos(Freshness.MAX_STALE_MS);

  private record Accepted(Terms terms, long at) {}

  public final LongAdder hits = new LongAdder();
  public final LongAdder misses = new LongAdder();
  final long id = ThreadLocalRandom.current().nextLong();
  private final long size;
  private final PoolCache.Shared shared;
  private final Map<String, PoolCache> pools = new ConcurrentHashMap<>();
  private final Cache<Map<String, String>, Accepted> logins = bounded();

  /** {@code size} is in bytes, and part of the budget. */
  public ReadCache(long size, MemoryBudget budget) {
    this.size = size;
    this.shared =
        new PoolCache.Shared(
            Caffeine.newBuilder()
                .maximumWeight(size)
                .<ByteBuffer, PoolCache.Entry>weigher((key, entry) -> (int) entry.charge().bytes())
                .removalListener((key, entry, cause) -> requireNonNull(entry).release())
                .executor(Runnable::run)
                .build(),
            bounded(),
            budget);
  }

  // Evicting on the caller's thread keeps us out of the common pool of an application's JVM.
  private static <K, V> Cache<K, V> bounded() {
    return Caffeine.newBuilder().maximumSize(MAX_REMEMBERED).executor(Runnable::run).build();
  }

  public boolean isOn() {
    return size > 0;
  }

  public long bytes() {
    return shared.entries().policy().eviction().orElseThrow().weightedSize().orElse(0);
  }

  /** Null beyond the limit, and then for good. */
  public @Nullable PoolCache pool(String name) {
    return pools.size() < MAX_POOLS
        ? pools.computeIfAbsent(name, key -> new PoolCache(shared))
        : pools.get(name);
  }

  public void noteLogin(Map<String, String> startup, Terms terms, long now) {
    logins.put(startup, new Accepted(terms, now));
  }

  /** Those that an appliance has lately given to a login with these parameters. */
  public @Nullable Terms termsOf(Map<String, String> startup, long now) {
    Accepted accepted = pools.isEmpty() ? null : logins.getIfPresent(startup);
    return accepted == null || now - accepted.at > LOGIN_NANOS ? null : accepted.terms;
  }
}
