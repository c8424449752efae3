package dev.pgquiver.core.sql;

import static java.util.Objects.requireNonNullElse;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Reads the calls that ask something of the session. Each method takes the function's token. */
final class SessionReads {
  /** How far back the list of a query's columns is looked for. */
  private static final int MAX_LOOK_BACK = 200;

  private SessionReads() {}

  /** Null unless a call of current_setting can tell a missing custom setting from an empty one. */
  static @Nullable Reference setting(Tokens code, int at, boolean bindable) {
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
        ? new Reference(
            Reference.Kind.READS_SETTING,
            requireNonNullElse(parameter(code, at + 2, bindable), Reference.ANY))
        : setting(name.toLowerCase(Locale.ROOT));
  }

  /** Null for a setting that is not custom, and so never missing. */
  static @Nullable Reference setting(String name) {
    return SettingNames.isCustom(name) ? new Reference(Reference.Kind.READS_SETTING, name) : null;
  }

  /** Of lastval, currval or setval. {@code bindable} says whether a parameter is the client's. */
  static Reference sequence(Tokens code, int at, boolean bindable) {
    return new Reference(
        Reference.Kind.READS_SEQUENCE,
        code.names(at, "lastval")
            ? Reference.LAST_SEQUENCE
            : code.is(at + 1, '(') ? regclass(code, at + 2, bindable) : Reference.ANY);
  }

  private static String regclass(Tokens code, int argument, boolean bindable) {
    String name = text(code, argument, bindable);
    if (name != null) {
      return "pg_catalog.to_regclass(" + name + ")";
    }
    int call = code.is(argument + 1, '.') ? argument + 2 : argument;
    String table =
        code.names(call, "pg_get_serial_sequence") ? text(code, call + 2, bindable) : null;
    String column = table == null ? null : text(code, afterLiteral(code, call + 2) + 1, bindable);
    return column == null
        ? Reference.ANY
        : "pg_catalog.to_regclass(pg_catalog.pg_get_serial_sequence(" + table + "," + column + "))";
  }

  private static @Nullable String text(Tokens code, int at, boolean bindable) {
    String value = literal(code, at);
    return value == null ? parameter(code, at, bindable) : Quoting.text(value);
  }

  private static @Nullable String parameter(Tokens code, int at, boolean bindable) {
    return bindable && code.kind(at) == Tokens.Kind.PARAMETER && isWholeArgument(code, at)
        ? Reference.parameter(code.value(at))
        : null;
  }

  private static boolean isWholeArgument(Tokens code, int at) {
    int after = afterLiteral(code, at);
    return code.is(after, ',') || code.is(after, ')');
  }

  /** The value of an argument that is one ASCII string, perhaps with a cast. */
  private static @Nullable String literal(Tokens code, int at) {
    return code.kind(at) == Tokens.Kind.STRING
            && isWholeArgument(code, at)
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
      if (code.is(token, "perform")) {
        break;
      }
      if (code.is(token, ';') || (inColumns && showsPid(code, token))) {
        return true;
      }
    }
    return !inColumns;
  }

  private static boolean showsPid(Tokens code, int at) {
    return code.names(at, "pid")
        || (code.is(at, '*') && !code.is(at - 1, '('))
        || code.word(at).contains("json");
  }
}
