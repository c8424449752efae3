package dev.pgquiver.pool;

import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.state.Sequel;
import java.util.Map;

/**
 * What a pool's clients are known to do, for which the pool must prepare. Any thread may use it.
 */
public final class Habits {
  private static final int MAX_STATEMENTS = 1_000;

  /** A sequel that came once is expected after this many runs of its statement. */
  private static final int CREDIT = 16;

  private static final int MAX_CREDIT = 4 * CREDIT;

  private final Map<Long, Integer> credits =
      Caffeine.newBuilder()
          .maximumSize(MAX_STATEMENTS)
          .executor(Runnable::run)
          .<Long, Integer>build()
          .asMap();

  /** Whether this usually follows a statement that opens like that. */
  public boolean precedes(Sequel sequel, long opening) {
    return !credits.isEmpty() && credits.containsKey(opening + sequel.ordinal());
  }

  public void noteFollowed(Sequel sequel, long opening, boolean came) {
    if (came) {
      credits.merge(
          opening + sequel.ordinal(), CREDIT, (left, more) -> Math.min(MAX_CREDIT, left + more));
    } else {
      credits.computeIfPresent(
          opening + sequel.ordinal(), (key, left) -> left == 1 ? null : left - 1);
    }
  }
}
