package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.frontend.SessionActivity;
import java.time.Duration;

/** What became of a statement that was to be cancelled. */
public enum Cancellation {
  NONE_RAN,
  /** The statement that was named had ended, and another may run by now. */
  HAD_ENDED,
  STOPPED,
  STILL_RUNS;

  private static final Duration WATCHED = Duration.ofSeconds(3);

  /** Waits a moment to see whether a statement stops. */
  static Cancellation watch(SessionActivity session, long statementId) {
    return Waits.until(WATCHED, () -> session.statementId() != statementId || !session.isOpen())
        ? STOPPED
        : STILL_RUNS;
  }

  public boolean wasSent() {
    return this == STOPPED || this == STILL_RUNS;
  }
}
