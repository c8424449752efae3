package dev.pgquiver.core.state;

/** What becomes of a server when its loan ends. */
public enum Disposal {
  /** It is as its {@link ServerState} says, and fit for anyone. */
  CLEAN,
  /** It may hold more than that, and is wiped before another session gets it. */
  RESET,
  /** It holds what others may be waiting for, so DISCARD ALL runs now. */
  DISCARD,
  CLOSE
}
