package dev.pgquiver.appliance.backend;

import org.jspecify.annotations.Nullable;

/**
 * What a backend's last check found. {@code readOnly} says that a setting forbids writes to all
 * roles. {@code walPosition} is negative if it is not known.
 */
public record Health(
    State state,
    boolean inRecovery,
    long lagMs,
    long walPosition,
    boolean readOnly,
    @Nullable String problem) {
  /** {@code UNKNOWN} means that it has not been checked, or that the check could not log in. */
  public enum State {
    UNKNOWN,
    UP,
    DOWN
  }

  static final Health UNCHECKED = without(State.UNKNOWN, null);
  static final Health NO_LOGIN =
      without(
          State.UNKNOWN,
          "every user has only a SCRAM verifier, so no check can log in before a client has");

  public boolean isChecked() {
    return this != UNCHECKED && this != NO_LOGIN;
  }

  static Health without(State state, @Nullable String problem) {
    return new Health(state, false, 0, 0, false, problem);
  }
}
