package dev.pgquiver.admin;

import java.util.Map;
import java.util.stream.Collectors;

/** What error codes mean, in a few words. */
final class SqlStates {
  /** The common codes, and then the classes, which are their first two characters. */
  private static final Map<String, String> MEANINGS =
      """
      08006 connection lost
      22012 division by zero
      23502 null where none may be
      23503 foreign key violated
      23505 duplicate key
      23514 check violated
      25006 read-only transaction
      25P02 transaction had failed
      40001 serialization failure
      40P01 deadlock
      42501 permission denied
      42601 syntax error
      42703 unknown column
      42883 unknown function
      42P01 unknown table
      53300 no free server
      55P03 lock not available
      57014 cancelled
      57P03 no server to go to
      08 connection failure
      0A not supported
      21 too many rows
      22 bad value
      23 constraint violated
      25 wrong transaction state
      26 unknown statement
      28 login refused
      3D unknown database
      3F unknown schema
      40 rolled back
      42 statement rejected
      53 out of resources
      54 over a limit
      55 object not ready
      57 stopped by an operator
      P0 raised by a function
      XX internal error
      """
          .lines()
          .map(line -> line.split(" ", 2))
          .collect(Collectors.toMap(words -> words[0], words -> words[1]));

  private SqlStates() {}

  static String explain(String code) {
    return MEANINGS.getOrDefault(
            code, MEANINGS.getOrDefault(code.substring(0, Math.min(2, code.length())), "error"))
        + " ("
        + code
        + ")";
  }
}
