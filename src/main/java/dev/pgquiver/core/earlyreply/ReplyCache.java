package dev.pgquiver.core.earlyreply;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** What servers have been seen to answer. It is in memory only, and any thread may use it. */
public final class ReplyCache {
  private static final int MAX_BYTES = 16 << 20;
  private static final int OVERHEAD = 400;
  private static final int MAX_ACCEPTED_BYTES = 4096;
  private static final long LIFETIME_NANOS = TimeUnit.MINUTES.toNanos(5);

  /** {@code context} is all else that the answer to this text depends on. */
  record Key(Object owner, String context, String text) {
    int length() {
      return context.length() + text.length();
    }
  }

  /**
   * What a batch's settings were after it had succeeded.
   *
   * @param rows the body of each DataRow
   */
  record Outcome(Map<String, String> values, Map<String, String> reported, List<byte[]> rows) {}

  /** {@code statement} is equal for statements that mean the same. */
  private record Accepted(Object login, Object statement) {}

  private record Entry(Object fact, int bytes, long learntAt) {}

  // Evicting on the caller's thread keeps us out of the common pool of an application's JVM.
  private final Cache<Object, Entry> entries =
      Caffeine.newBuilder()
          .maximumWeight(MAX_BYTES)
          .<Object, Entry>weigher((key, entry) -> OVERHEAD + entry.bytes)
          .executor(Runnable::run)
          .build();

  @Nullable Outcome outcome(Key key, long now) {
    return get(key, now, LIFETIME_NANOS) instanceof Outcome outcome ? outcome : null;
  }

  /** ParameterDescription and what follows it; empty if the statement was only parsed. */
  byte @Nullable [] description(Key key, long now, long lifetime) {
    return get(key, now, Math.min(lifetime, LIFETIME_NANOS)) instanceof byte[] bytes ? bytes : null;
  }

  private @Nullable Object get(Key key, long now, long lifetime) {
    Entry entry = entries.getIfPresent(key);
    return entry == null || now - entry.learntAt > lifetime ? null : entry.fact;
  }

  void put(Key key, byte[] description, long now) {
    entries.put(key, new Entry(description, key.length() + description.length, now));
  }

  void put(Key key, Outcome outcome, long now) {
    entries.put(key, new Entry(outcome, key.length() + 2 * key.text.length(), now));
  }

  /** Whether PostgreSQL accepted the statement when it was last prepared under this login. */
  public boolean wasAccepted(Object login, Object statement) {
    return entries.getIfPresent(new Accepted(login, statement)) != null;
  }

  public void noteAccepted(Object login, Object statement, int bytes) {
    if (bytes <= MAX_ACCEPTED_BYTES) {
      entries.put(new Accepted(login, statement), new Entry(true, bytes, 0));
    }
  }

  public void noteRefused(Object login, Object statement) {
    entries.invalidate(new Accepted(login, statement));
  }
}
