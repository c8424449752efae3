package dev.pgquiver.sql;

/** What code may do to its session. The server is asked afterwards what it really did. */
public enum Effect {
  /** May change settings other than those it names. */
  ANY_SETTING,
  /** Changes a setting whose name the text does not give. */
  UNNAMED_SETTING,
  /** Changes, if only for the transaction, how later statements are parsed. */
  PARSING,
  /** Changes, if only for the transaction, what the names in later statements mean. */
  RENAMES,
  /** May take an advisory lock for the session. */
  LOCKS,
  /** May create a temporary object. */
  TEMPORARY,
  /** May leave a cursor open. */
  CURSOR,
  /** May prepare a statement. */
  PREPARES,
  /** May give up one of those four. */
  RELEASES,
  LISTENS,
  NOTIFIES,
  READS_CHANNELS,
  READS_SEQUENCES,
  SEEDS_RANDOM,
  LOADS_LIBRARY,
  /**
   * Starts a backup, takes a replication origin or opens a dblink, which belong to the connection.
   */
  BINDS_CONNECTION,
  /** Runs code that cannot be followed. */
  OPAQUE,
  /** May commit without a command tag to tell. */
  COMMITS,
  /** May drop prepared statements without a command tag to tell. */
  HIDDEN_DEALLOCATE,
  COPY_IN,
  /** Creates, alters or drops something that other sessions see. */
  CHANGES_SCHEMA,
  /** The change may give a name effects that it did not have. */
  CHANGES_EFFECTS,
  /** The change may give a name the effects that a table has. */
  PASSES_ON,
  /** Stores code with effects, which the catalog does not show if it is temporary. */
  DEFINES_CODE,
  /** Changes roles or privileges, or is a script that may change anything. */
  CHANGES_RIGHTS,
  /** Changes the settings with which new sessions start. */
  CHANGES_DEFAULTS;

  int bit() {
    return 1 << ordinal();
  }
}
