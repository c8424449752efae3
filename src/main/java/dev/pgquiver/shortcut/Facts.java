package dev.pgquiver.shortcut;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** What servers have been seen to answer. It is in memory only, and any thread may use it. */
public final class Facts {
  private static final int MAX_BYTES = 16 << 20;
  private static final int OVERHEAD = 400;
  private static final long LIFETIME_NANOS = TimeUnit.MINUTES.toNanos(5);

  /** {@code context} is all else that the answer to this text depends on. */
  record Key(Object owner, String context, String text) {}

  /**
   * What a batch's settings were after it had succeeded.
   *
   * @param rows the body of each DataRow
   */
  record Outcome(Map<String, String> values, Map<String, String> reported, List<byte[]> rows) {}

  private record Entry(Outcome outcome, long learntAt) {}

  // Evicting on the caller's thread keeps us out of the common pool of an application's JVM.
  private final Cache<Key, Entry> entries =
      Caffeine.newBuilder()
          .maximumWeight(MAX_BYTES)
          .<Key, Entry>weigher(
              (key, entry) -> OVERHEAD + key.context.length() + 3 * key.text.length())
          .executor(Runnable::run)
          .build();

  @Nullable Outcome outcome(Key key, long now) {
    Entry entry = entries.getIfPresent(key);
    return entry == null || now - entry.learntAt > LIFETIME_NANOS ? null : entry.outcome;
  }

  void put(Key key, Outcome outcome, long now) {
    entries.put(key, new Entry(outcome, now));
  }
}
