package dev.pgquiver.appliance.pool;

import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.core.state.FollowUp;
import java.util.Map;

/**
 * What a pool's clients are known to do, for which the pool must prepare. Any thread may use it.
 */
public final class FollowUps {
  private static final int MAX_STATEMENTS = 1_000;

  /** A follow-up that came once is expected after this many runs of its statement. */
  private static final int CREDIT = 16;

  private static final int MAX_CREDIT = 4 * CREDIT;

  private final Map<Long, Integer> credits =
      Caffeine.newBuilder()
          .maximumSize(MAX_STATEMENTS)
          .executor(Runnable::run)
          .<Long, Integer>build()
          .asMap();

  /** Whether the follow-up usually comes after a statement with this {@code Sql.opening}. */
  public boolean precedes(FollowUp followUp, long opening) {
    return !credits.isEmpty() && credits.containsKey(opening + followUp.ordinal());
  }

  public void noteFollowed(FollowUp followUp, long opening, boolean came) {
    if (came) {
      credits.merge(
          opening + followUp.ordinal(), CREDIT, (left, more) -> Math.min(MAX_CREDIT, left + more));
    } else {
      credits.computeIfPresent(
          opening + followUp.ordinal(), (key, left) -> left == 1 ? null : left - 1);
    }
  }
}
