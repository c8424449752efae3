package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

/**
 * Names as numbers, so that the lexer makes no string of each. All names that are not ASCII share
 * one, since their bytes depend on the client's encoding.
 */
public final class Names {
  private static final long START = 0xcbf29ce484222325L;
  private static final long PRIME = 0x100000001b3L;
  private static final long NOT_ASCII = 1;

  /** Every command that can fire an event trigger mentions this, which is no identifier's. */
  public static final long DDL = hash("");

  private Names() {}

  /** What a name after a dot also mentions, since {@code row.f} can mean {@code f(row)}. */
  public static long field(long name) {
    return combine(name, '.');
  }

  public static long hash(String name) {
    return hash(name.getBytes(UTF_8), 0, name.length(), false);
  }

  static long hash(byte[] text, int from, int to, boolean fold) {
    long hash = START;
    for (int at = from; at < to; at++) {
      byte c = text[at];
      if (c < 0) {
        return NOT_ASCII;
      }
      hash = (hash ^ (fold && c >= 'A' && c <= 'Z' ? c | 0x20 : c)) * PRIME;
    }
    return hash;
  }

  static long combine(long first, long second) {
    return first * PRIME + second;
  }
}
