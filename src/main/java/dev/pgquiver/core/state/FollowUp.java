package dev.pgquiver.core.state;

/** What can follow a statement, for which it pays to be ready. */
public enum FollowUp {
  /** A call of lastval or currval. */
  LAST_VALUE,
  /** The end of a transaction that has only read. */
  END,
  /** Code that resets a startup setting. It follows the startup settings, not a statement. */
  RESET_IN_CODE,
  /** A change of temp_buffers inside a transaction block. It follows the startup settings too. */
  TEMP_BUFFERS
}
