package dev.pgquiver.state;

/** What can follow a statement, for which it pays to be ready. */
public enum Sequel {
  /** A call of lastval or currval. */
  LAST_VALUE,
  /** The end of a transaction that has only read. */
  END
}
