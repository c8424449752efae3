package dev.pgquiver.sql;

/**
 * Something of the session that code refers to by name.
 *
 * @param name {@link #ANY} if the text does not give it
 */
public record Reference(Kind kind, String name) {
  public static final String ANY = "";

  /** The name in a reference by lastval, which means whichever sequence was advanced last. */
  public static final String LAST_SEQUENCE = "lastval";

  public enum Kind {
    /** Reads a custom setting in a way that tells a missing one from an empty one. */
    READS_SETTING,
    /** Sets a custom setting for the transaction only, after which it exists and is empty. */
    DEFINES_SETTING,
    /** Resets a setting where the pooler cannot follow with the startup value. */
    RESETS_SETTING,
    /** The name is an SQL expression for the sequence's regclass. */
    READS_SEQUENCE
  }
}
