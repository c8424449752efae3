package dev.pgquiver.appliance.engine;

import dev.pgquiver.core.session.SessionStatus;

/** What a client is doing. */
public enum ClientState {
  ACTIVE,
  WAITING,
  IDLE_IN_TRANSACTION,
  IDLE;

  static ClientState of(SessionStatus state) {
    return switch (state) {
      case ACTIVE -> ACTIVE;
      case WAITING -> WAITING;
      case IDLE_IN_TRANSACTION -> IDLE_IN_TRANSACTION;
      case IDLE -> IDLE;
    };
  }
}
