package dev.pgquiver.pool.backend;

import org.jspecify.annotations.Nullable;

/** What a backend's last check found. */
public record Health(
    State state, boolean inRecovery, long lagMs, long walPosition, @Nullable String problem) {
  /** {@code UNKNOWN} means that it has not been checked, or that the check could not log in. */
  public enum State {
    UNKNOWN,
    UP,
    DOWN
  }

  static Health without(State state, @Nullable String problem) {
    return new Health(state, false, 0, 0, problem);
  }
}
