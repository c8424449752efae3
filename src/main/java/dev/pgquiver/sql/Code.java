package dev.pgquiver.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Set;

/**
 * What a text does by its own words, and the names through which it may do more. Names are numbers,
 * as {@link Names} makes them.
 *
 * @param mentions every name and operator
 * @param calls the names that are called, and so must be functions
 * @param likeCalls the names that stand before a parenthesis where a table, type or alias can
 * @param writes whether it may change the relations that it mentions
 */
public record Code(
    Effects effects, long[] mentions, long[] calls, long[] likeCalls, boolean writes) {
  public static final Code NONE =
      new Code(Effects.NONE, new long[0], new long[0], new long[0], false);

  /** Reads the body of a function in SQL or PL/pgSQL, or a definition that the server printed. */
  public static Code ofBody(String source) {
    CodeReader reader = new CodeReader(Dialect.STANDARD);
    reader.block(new Tokens(source.getBytes(UTF_8), Dialect.STANDARD), 1);
    return reader.code();
  }

  /** The built-in functions that can leave something in a session. */
  public static Set<String> statefulBuiltIns() {
    return BuiltIns.names();
  }

  int weight() {
    return Long.BYTES * (mentions.length + calls.length + likeCalls.length)
        + 128 * effects.settings().size();
  }
}
