package dev.pgquiver.core.sql;

import org.jspecify.annotations.Nullable;

/** A DECLARE, or else a FETCH or MOVE, with the name of its cursor. */
public record CursorUse(String name, boolean declares) {
  static @Nullable CursorUse read(String verb, Tokens tokens, int from, int to) {
    boolean declares = verb.equals("declare");
    int name = declares ? from + 1 : to - 1;
    return (declares || verb.equals("fetch") || verb.equals("move")) && tokens.isName(name)
        ? new CursorUse(tokens.value(name), declares)
        : null;
  }
}
