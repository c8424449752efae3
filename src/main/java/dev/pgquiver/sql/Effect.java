package dev.pgquiver.sql;

/** What a statement may do to its session. The server is asked afterwards what it really did. */
public enum Effect {
  /** May change settings other than those it names, or return some to their defaults. */
  ANY_SETTING,
  /** Changes a setting whose name the text does not give. */
  UNNAMED_SETTING,
  /** Changes, if only for the transaction, how later statements are parsed. */
  PARSING,
  /** May leave a lock, a temporary object, a held cursor or a prepared statement. */
  HOLDS,
  /** May give up one of those. */
  RELEASES,
  LISTENS,
  NOTIFIES,
  READS_CHANNELS,
  READS_SEQUENCES,
  SEEDS_RANDOM,
  LOADS_LIBRARY,
  /** Runs code that the lexer cannot follow. */
  OPAQUE,
  /** May drop prepared statements without a command tag to tell. */
  HIDDEN_DEALLOCATE,
  COPY_IN;

  int bit() {
    return 1 << ordinal();
  }
}
