package dev.pgquiver.pool;

import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.Map;

/**
 * What a pool's clients are known to do, for which the pool must prepare. Any thread may use it.
 */
public final class Habits {
  private static final int MAX_STATEMENTS = 1_000;

  /** One call of lastval is expected after this many runs of its statement; several, after more. */
  private static final int CREDIT = 16;

  private static final int MAX_CREDIT = 4 * CREDIT;

  private final Map<Long, Integer> beforeReading =
      Caffeine.newBuilder()
          .maximumSize(MAX_STATEMENTS)
          .executor(Runnable::run)
          .<Long, Integer>build()
          .asMap();
  private volatile boolean setsTempBuffers;

  /** Whether lastval or currval usually follows a statement that opens like this. */
  public boolean precedesReading(long opening) {
    return !beforeReading.isEmpty() && beforeReading.containsKey(opening);
  }

  public void noteFollowed(long opening, boolean byReading) {
    if (byReading) {
      beforeReading.merge(opening, CREDIT, (left, more) -> Math.min(MAX_CREDIT, left + more));
    } else {
      beforeReading.computeIfPresent(opening, (key, left) -> left == 1 ? null : left - 1);
    }
  }

  public boolean setsTempBuffers() {
    return setsTempBuffers;
  }

  public void noteSetsTempBuffers() {
    setsTempBuffers = true;
  }
}
