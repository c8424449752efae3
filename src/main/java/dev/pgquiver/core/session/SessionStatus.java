package dev.pgquiver.core.session;

/** What a session is doing, as an operator would put it. */
public enum SessionStatus {
  ACTIVE,
  WAITING,
  IDLE_IN_TRANSACTION,
  IDLE
}
