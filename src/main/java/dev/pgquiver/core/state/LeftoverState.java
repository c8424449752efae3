package dev.pgquiver.core.state;

/** What a server may hold that its {@link ServerState} does not record. */
public enum LeftoverState {
  /** State left by code whose effects were not read back. */
  UNSEEN_STATE(false),
  /** A client's RESET has also undone what the connect query set. */
  CONNECT_QUERY_UNDONE(false),
  /** A wipe has taken what a login trigger left, and that cannot be made again. */
  LOGIN_STATE_LOST(true),
  /** What lasts as long as the process: a random seed, a library, an interpreter's memory. */
  PROCESS_STATE(true),
  /** A client has been told its pid, and may use that to cancel. */
  KNOWN_PID(true),
  /** The pooler's prepared statements may have been dropped or replaced. */
  UNKNOWN_STATEMENTS(true),
  /** A cancel request could not be followed to its end, and may yet strike. */
  STRAY_CANCEL(true),
  /** A query of the pooler's own failed, so its record may be wrong. */
  FAILED_UPKEEP(true);

  /** Whether it outlasts DISCARD ALL. */
  final boolean permanent;

  LeftoverState(boolean permanent) {
    this.permanent = permanent;
  }
}
