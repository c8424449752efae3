package dev.pgquiver.core.sql;

import java.util.List;

/**
 * The part of a SET or RESET that says what is set.
 *
 * @param names none for SET TRANSACTION and SET CONSTRAINTS
 * @param nameAt the token after SESSION or LOCAL
 */
record SetStatement(List<String> names, boolean local, int nameAt) {
  /** {@code from} is the token after the verb. */
  static SetStatement read(Tokens tokens, int from) {
    boolean followed =
        !tokens.is(from + 1, '.') && !tokens.is(from + 1, '=') && !tokens.is(from + 1, "to");
    boolean local = tokens.is(from, "local") && followed;
    boolean scoped =
        local
            || (tokens.is(from, "session")
                && followed
                && !tokens.is(from + 1, "authorization")
                && !tokens.is(from + 1, "characteristics"));
    int at = scoped ? from + 1 : from;
    if (tokens.are(at, "session", "characteristics")) {
      return new SetStatement(SettingNames.CHARACTERISTICS, local, at);
    }
    boolean none =
        (tokens.is(at, "transaction") || tokens.is(at, "constraints")) && !tokens.is(at + 1, '.');
    return new SetStatement(none ? List.of() : List.of(SettingNames.at(tokens, at)), local, at);
  }

  /** Whether it gives the default, as a RESET does. The statement ends before {@code to}. */
  boolean resets(Tokens tokens, int to) {
    return tokens.is(to - 1, "default")
        || tokens.are(nameAt, "time", "zone", "local")
        || (tokens.is(nameAt, "names") && nameAt + 1 == to);
  }
}
