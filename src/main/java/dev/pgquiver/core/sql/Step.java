package dev.pgquiver.core.sql;

/**
 * A statement that the pooler has to accompany, since its meaning rests on state that the server
 * does not have.
 *
 * @param name the setting, prepared statement, channel or database; empty for all of them
 * @param index how many statements precede it in the text
 * @param end the offset at which it ends
 */
public record Step(Kind kind, String name, int index, int end) {
  public enum Kind {
    RESET,
    RESET_LOCAL,
    DISCARD_ALL,
    DEALLOCATE,
    PREPARE,
    EXECUTE,
    UNLISTEN,
    /**
     * The last of the statements that open a text and must come first, such as ROLLBACK or SET
     * TRANSACTION. What the pooler runs ahead of the others goes here.
     */
    PROLOGUE,
    /** Needs a database to itself: to drop, rename, move or copy it. */
    VACATE,
    /** The same, where it cannot be seen to wait for that: it does not wait, or follows others. */
    VACATE_AHEAD
  }
}
