package dev.pgquiver.core.auth;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.time.Duration;

/**
 * Slows a source of wrong passwords down without locking the right one out. After a few failures
 * every verdict for that source is late, so that a guesser cannot take silence for a no.
 */
public final class LoginThrottle {
  private static final int FREE_FAILURES = 5;
  private static final long STEP_MS = 100;
  private static final long MAX_DELAY_MS = 2_000;

  private final Cache<String, Integer> failures =
      Caffeine.newBuilder().maximumSize(100_000).expireAfterWrite(Duration.ofMinutes(1)).build();

  /** Records one attempt, and returns how many milliseconds its verdict must wait. */
  public long delay(String source, boolean right) {
    Integer before =
        right ? failures.asMap().remove(source) : failures.asMap().merge(source, 1, Integer::sum);
    return before == null
        ? 0
        : Math.max(0, Math.min(MAX_DELAY_MS, (before - FREE_FAILURES) * STEP_MS));
  }
}
