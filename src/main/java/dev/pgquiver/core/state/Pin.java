package dev.pgquiver.core.state;

/** Why a server cannot go back to the pool between transactions. The dashboard shows the reason. */
public enum Pin {
  ADVISORY_LOCK("holds a session-level advisory lock"),
  TEMPORARY_TABLE("has a temporary table"),
  HELD_CURSOR("has a cursor WITH HOLD"),
  PREPARED_STATEMENT("has a statement made by SQL PREPARE, or one over 1 MB"),
  LARGE_STATEMENT("has an unnamed statement over 1 MB"),
  LISTEN("listens, and the shared listener cannot serve it"),
  UNNAMED_SETTING("changed a setting whose name was computed"),
  COMPUTED_SQL("ran a statement that was computed at run time, and may have made any setting"),
  REPLICATION_SLOT("has a temporary replication slot"),
  RANDOM_SEED("seeded the random number generator"),
  LIBRARY("loaded a library"),
  CONNECTION("started a backup, took a replication origin or opened a dblink"),
  INTERPRETER("ran code that may keep values in its language's interpreter"),
  EXTENSION("ran an extension's C code, which may keep state in its server process"),
  LOGIN_TRIGGER("has state of its own from a login trigger"),
  PRIVILEGED_SETTING("has a setting that its present role could not set again"),
  UNREAD("changed state that could not be read back");

  private final String reason;

  Pin(String reason) {
    this.reason = reason;
  }

  public String reason() {
    return reason;
  }

  public boolean outlastsDiscardAll() {
    return switch (this) {
      case REPLICATION_SLOT,
          RANDOM_SEED,
          LIBRARY,
          CONNECTION,
          INTERPRETER,
          EXTENSION,
          LOGIN_TRIGGER ->
          true;
      default -> false;
    };
  }
}
