package dev.pgquiver.core.sql;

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
  /** May give up one of those four, or a replication slot. */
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
  /** May create a temporary replication slot. */
  SLOTS,
  /** May leave values in the memory of an interpreter, such as PL/Perl's. */
  INTERPRETER_MEMORY,
  /** Runs an extension's C code, which may keep anything in its process. */
  EXTENSION_MEMORY,
  /** May give the client its server's pid. */
  TELLS_PID,
  /** The server may cache a plan that holds a value of this session, or of this moment. */
  FOLDS,
  /** A cached plan may hold a value that rests on the time zone, the date style or the like. */
  FOLDS_STYLE,
  /** Is opaque because it puts SQL together. The pieces that it spells out have been read. */
  DYNAMIC,
  /** Changes the setting that one of its arguments names. */
  SETS_ARGUMENT,
  /** Runs SQL that its caller's values may be part of. */
  RUNS_TEXT,
  /** Runs one of its arguments as a whole statement. */
  RUNS_ARGUMENT,
  /** Runs a statement that no text in sight spells out. */
  COMPUTED_SQL,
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
  /** May leave in the process what no query removes, but nothing that its session needs again. */
  SPOILS_PROCESS,
  /** Changes roles or privileges, or is a script that may change anything. */
  CHANGES_RIGHTS,
  /** Changes the settings with which new sessions start. */
  CHANGES_DEFAULTS;

  long bit() {
    return 1L << ordinal();
  }
}
