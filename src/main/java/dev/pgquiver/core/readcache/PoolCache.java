package dev.pgquiver.core.readcache;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.github.benmanes.caffeine.cache.Cache;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.memory.SharedCharge;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** One pool's part of an edge's cache. Any thread may use it. */
public final class PoolCache {
  public static final int MAX_RESULT_BYTES = 256 * 1024;
  private static final int ENTRY_BYTES = 300;
  private static final long LIFETIME_NANOS = MINUTES.toNanos(5);
  private static final long SWEEP_NANOS = SECONDS.toNanos(30);

  /**
   * How long a read waits for another client's, if the statement is known to be cacheable and if
   * not.
   */
  private static final long FOLLOWING_NANOS = SECONDS.toNanos(5);

  private static final long GUESSING_NANOS = MILLISECONDS.toNanos(500);

  /** {@code mark} is the last when it came, so that nobody sees it and then an older one. */
  record Entry(
      PoolCache pool,
      Lookup.Hit hit,
      Stamp stamp,
      long generation,
      long mark,
      long storedAt,
      SharedCharge charge) {
    void release() {
      pool.bytes.add(-charge.bytes());
      charge.release();
    }
  }

  /** What all pools of an edge share. {@code cacheable} is by a hash of each statement. */
  record Shared(
      Cache<ByteBuffer, Entry> entries, Cache<Long, Boolean> cacheable, MemoryBudget budget) {}

  /** A read that has crossed, and whose result others may wait for. */
  public final class Fetch {
    private final ByteBuffer key;
    private final long statement;
    private final long generation = freshness.generation();
    private final Lookup.Wait waiting;

    private Fetch(ByteBuffer key, long statement, long until) {
      this.key = key;
      this.statement = statement;
      this.waiting = new Lookup.Wait(new Latch(), until);
    }

    /** Call it once. Without a stamp or a result, nothing is kept. */
    public void end(@Nullable Stamp stamp, Lookup.@Nullable Hit result, long now) {
      shared.cacheable.put(statement, stamp != null && result != null);
      if (stamp != null && result != null && !shared.budget.isTight()) {
        SharedCharge charge =
            new SharedCharge(shared.budget, ENTRY_BYTES + key.capacity() + result.reply().length);
        bytes.add(charge.bytes());
        shared.entries.put(
            key,
            new Entry(
                PoolCache.this, result, stamp, generation, freshness.lastMark(), now, charge));
      }
      abandon();
    }

    public void abandon() {
      fetches.remove(key, this);
      waiting.latch().open();
    }
  }

  final Freshness freshness = new Freshness();
  private final Shared shared;
  private final Map<ByteBuffer, Fetch> fetches = new ConcurrentHashMap<>();
  private final LongAdder bytes = new LongAdder();
  private volatile long usedAt;
  private volatile boolean used;
  private long sweptAt;
  private long sweptGeneration;

  PoolCache(Shared shared) {
    this.shared = shared;
  }

  /** A session may soon read, so the pool's news is wanted. */
  public void noteUse(long now) {
    if (!used || now - usedAt > SWEEP_NANOS) {
      usedAt = now;
      used = true;
    }
  }

  boolean isWanted(long now) {
    return used && now - usedAt < LIFETIME_NANOS;
  }

  /** Take it when a read comes, and give it to each {@link #find} for that read. */
  public long lastMark() {
    return freshness.lastMark();
  }

  public Lookup find(ByteBuffer key, long mark, long now) {
    noteUse(now);
    Entry entry = shared.entries.getIfPresent(key);
    return entry == null || isOutdated(entry, now)
        ? Lookup.MISS
        : freshness.judge(entry.stamp, Math.max(mark, entry.mark), entry.hit, now);
  }

  private boolean isOutdated(Entry entry, long now) {
    return entry.pool != this
        || entry.generation != freshness.generation()
        || now - entry.storedAt > LIFETIME_NANOS;
  }

  /** Null unless another client is already fetching this. */
  public Lookup.@Nullable Wait follow(ByteBuffer key, long now) {
    Fetch running = fetches.get(key);
    return running == null || running.waiting.until() - now <= 0 ? null : running.waiting;
  }

  /** Null if the last result of this statement could not be kept. */
  public @Nullable Fetch fetch(ByteBuffer key, long statement, long now) {
    Boolean known = shared.cacheable.getIfPresent(statement);
    if (known != null && !known) {
      return null;
    }
    Fetch fetch =
        new Fetch(key, statement, now + (known == null ? GUESSING_NANOS : FOLLOWING_NANOS));
    fetches.putIfAbsent(key, fetch);
    return fetch;
  }

  /** A result that was not being fetched has come with a stamp. */
  public void noteCacheable(long statement) {
    shared.cacheable.put(statement, true);
  }

  /** Gives up the memory of what can no longer be used, now and then. Returns how much is left. */
  synchronized long sweep(long now) {
    if (sweptGeneration != freshness.generation() || now - sweptAt > SWEEP_NANOS) {
      sweptGeneration = freshness.generation();
      sweptAt = now;
      shared
          .entries
          .asMap()
          .values()
          .removeIf(entry -> entry.pool == this && isOutdated(entry, now));
    }
    return bytes.sum();
  }
}
