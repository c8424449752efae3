package dev.pgquiver.sql;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Reads the calls that ask something of the session. Each method takes the function's token. */
final class SessionReads {
  /** How far back the list of a query's columns is looked for. */
  private static final int MAX_LOOK_BACK = 200;

  private SessionReads() {}

  /** Null unless a call of current_setting can tell a missing custom setting from an empty one. */
  static @Nullable Reference setting(Tokens code, int at) {
    int end = code.closing(at + 1);
    int before = code.is(at - 1, '.') ? at - 3 : at - 1;
    boolean mayBeMissing = code.is(end - 1, "true") || code.value(end - 1).matches("t|true");
    if (mayBeMissing
        && (code.is(before - 1, "nullif") || code.is(before - 1, "coalesce"))
        && code.is(end + 1, ',')
        && "".equals(literal(code, end + 2))) {
      return null;
    }
    String name = literal(code, at + 2);
    return name == null
        ? new Reference(Reference.Kind.READS_SETTING, Reference.ANY)
        : setting(name.toLowerCase(Locale.ROOT));
  }

  /** Null for a setting that is not custom, and so never missing. */
  static @Nullable Reference setting(String name) {
    return SettingNames.isCustom(name) ? new Reference(Reference.Kind.READS_SETTING, name) : null;
  }

  /** Of lastval, currval or setval. */
  static Reference sequence(Tokens code, int at) {
    return new Reference(
        Reference.Kind.READS_SEQUENCE,
        code.names(at, "lastval")
            ? Reference.LAST_SEQUENCE
            : code.is(at + 1, '(') ? regclass(code, at + 2) : Reference.ANY);
  }

  private static String regclass(Tokens code, int argument) {
    String name = literal(code, argument);
    if (name != null) {
      return "pg_catalog.to_regclass(" + Quoting.text(name) + ")";
    }
    int call = code.is(argument + 1, '.') ? argument + 2 : argument;
    String table = code.names(call, "pg_get_serial_sequence") ? literal(code, call + 2) : null;
    String column = table == null ? null : literal(code, afterLiteral(code, call + 2) + 1);
    return table == null || column == null
        ? Reference.ANY
        : "pg_catalog.to_regclass(pg_catalog.pg_get_serial_sequence(%s,%s))"
            .formatted(Quoting.text(table), Quoting.text(column));
  }

  /** The value of an argument that is one ASCII string, perhaps with a cast. */
  private static @Nullable String literal(Tokens code, int at) {
    int after = afterLiteral(code, at);
    return code.kind(at) == Tokens.Kind.STRING
            && (code.is(after, ',') || code.is(after, ')'))
            && code.value(at).chars().allMatch(c -> c < 0x7f)
        ? code.value(at)
        : null;
  }

  private static int afterLiteral(Tokens code, int at) {
    return code.is(at + 1, ':') ? at + 4 : at + 1;
  }

  /** Whether a call of pg_backend_pid does more than pick rows whose pid is not shown. */
  static boolean tellsPid(Tokens code, int at) {
    int before = code.is(at - 1, '.') ? at - 3 : at - 1;
    if (code.is(before, '>')
        || code.is(at + 3, '<')
        || code.is(at + 3, '!')
        || code.is(before - 1, '!')) {
      return false;
    }
    if (code.is(before - 1, ':') || (!code.is(before, '=') && !code.is(at + 3, '='))) {
      return true;
    }
    boolean inColumns = false;
    for (int token = before;
        token > Math.max(0, before - MAX_LOOK_BACK) && !code.is(token, "select");
        token--) {
      inColumns |= code.is(token, "from");
      if (inColumns && code.names(token, "pid")) {
        return true;
      }
    }
    return !inColumns;
  }
}
