package dev.pgquiver.sql;

/**
 * A statement that the pooler has to accompany, since its meaning rests on state that the server
 * does not have.
 *
 * @param name the setting, prepared statement or channel; empty for all of them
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
    UNLISTEN
  }
}
