package dev.pgquiver.core.sql;

import java.util.List;

/**
 * A statement that only keeps the session in order, so that its reply can be known in advance.
 *
 * @param tag that of its CommandComplete
 * @param names the settings that it changes, or the statement or savepoint
 * @param local whether it does so for the transaction only
 */
public record UtilityStatement(Kind kind, String tag, List<String> names, boolean local) {
  public enum Kind {
    SET,
    SET_CONFIG,
    RESET,
    /** Of modes, not of a snapshot. */
    SET_TRANSACTION,
    RESET_ALL,
    DISCARD_ALL,
    DISCARD_SEQUENCES,
    /** Gives up cursors, channels, plans or temporary tables. */
    LET_GO,
    UNLOCK_ALL,
    /** Of the statement that it names, or of all. */
    DEALLOCATE,
    SAVEPOINT,
    RELEASE,
    /** A plain COMMIT or ROLLBACK. */
    END
  }

  UtilityStatement(Kind kind, String tag, String... names) {
    this(kind, tag, List.of(names), false);
  }

  public boolean returnsRow() {
    return kind == Kind.SET_CONFIG || kind == Kind.UNLOCK_ALL;
  }

  public boolean changesSettings() {
    return kind == Kind.SET
        || kind == Kind.SET_CONFIG
        || kind == Kind.RESET
        || kind == Kind.SET_TRANSACTION;
  }
}
