package dev.pgquiver.core.sql;

/** PostgreSQL's rule for the length of a name. */
public final class Identifiers {
  static final int MAX_LENGTH = 63;

  private Identifiers() {}

  /** Cuts a name to the length that PostgreSQL keeps. */
  public static String truncate(String name) {
    return name.length() > MAX_LENGTH ? name.substring(0, MAX_LENGTH) : name;
  }
}
