package dev.pgquiver.core.sql;

import org.jspecify.annotations.Nullable;

/** A well-formed BEGIN or START TRANSACTION, which can be answered without a server. */
public record Begin(
    String tag, boolean readOnly, boolean readWrite, boolean serializable, boolean repeatableRead) {
  /** Reads the statement in {@code [from, to)}, or returns null if it is anything else. */
  static @Nullable Begin read(Tokens tokens, int from, int to) {
    if (tokens.are(from, "start", "transaction")) {
      return modes("START TRANSACTION", tokens, from + 2, to);
    }
    if (!tokens.is(from, "begin")) {
      return null;
    }
    boolean noise = tokens.is(from + 1, "work") || tokens.is(from + 1, "transaction");
    return modes("BEGIN", tokens, from + (noise ? 2 : 1), to);
  }

  static @Nullable Begin modes(String tag, Tokens tokens, int from, int to) {
    boolean readOnly = false;
    boolean readWrite = false;
    boolean serializable = false;
    boolean repeatableRead = false;
    int at = from;
    while (at < to) {
      if (at > from && tokens.is(at, ',')) {
        at++;
      }
      if (tokens.are(at, "isolation", "level", "serializable")) {
        serializable = true;
        at += 3;
      } else if (tokens.are(at, "isolation", "level", "repeatable", "read")
          || tokens.are(at, "isolation", "level", "read", "committed")
          || tokens.are(at, "isolation", "level", "read", "uncommitted")) {
        repeatableRead |= tokens.is(at + 2, "repeatable");
        at += 4;
      } else if (tokens.are(at, "read", "only") || tokens.are(at, "read", "write")) {
        readOnly = tokens.is(at + 1, "only");
        readWrite |= !readOnly;
        at += 2;
      } else if (tokens.are(at, "not", "deferrable")) {
        at += 2;
      } else if (tokens.is(at, "deferrable")) {
        at++;
      } else {
        return null;
      }
    }
    return new Begin(tag, readOnly, readWrite, serializable, repeatableRead);
  }

  /** A standby refuses SERIALIZABLE and READ WRITE. */
  public boolean suitsReplica() {
    return !readWrite && !serializable;
  }
}
