package dev.pgquiver.core.sql;

import dev.pgquiver.core.sql.Tokens.Kind;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A statement that only calls pg_cancel_backend or pg_terminate_backend, with a pid that is given.
 *
 * @param parameter the number of the parameter that gives it, or 0
 * @param literal the pid, if the text gives it
 * @param column the name of its result
 */
public record Signal(boolean terminates, int parameter, int literal, String column) {
  private static final Pattern NUMBER = Pattern.compile("\\s*\\$?(\\d{1,10})\\s*");
  private static final Set<String> CAST =
      Set.of("cast", "as", "int", "int4", "integer", "bigint", "int8", ":", "(", ")");

  static @Nullable Signal read(Tokens tokens, int from, int to) {
    int at = tokens.is(from + 1, '*') && tokens.is(from + 2, "from") ? from + 3 : from + 1;
    at += tokens.names(at, "pg_catalog") && tokens.is(at + 1, '.') ? 2 : 0;
    boolean terminates = tokens.names(at, "pg_terminate_backend");
    if (!(terminates || tokens.names(at, "pg_cancel_backend")) || !tokens.is(at + 1, '(')) {
      return null;
    }
    int end = tokens.closing(at + 1);
    int alias = tokens.is(end + 1, "as") ? end + 2 : end + 1;
    if (end >= to || (alias < to && (alias + 1 < to || !tokens.isName(alias)))) {
      return null;
    }
    Signal found = null;
    String column = tokens.value(alias < to ? alias : at);
    for (at += 2; at < end && !tokens.is(at, ','); at++) {
      Matcher number = NUMBER.matcher(tokens.value(at));
      if (found == null
          && number.matches()
          && Long.parseLong(number.group(1)) <= Integer.MAX_VALUE) {
        int value = Integer.parseInt(number.group(1));
        found =
            tokens.kind(at) == Kind.PARAMETER
                ? new Signal(terminates, value, 0, column)
                : new Signal(terminates, 0, value, column);
      } else if (!CAST.contains(tokens.value(at))) {
        return null;
      }
    }
    return found;
  }
}
