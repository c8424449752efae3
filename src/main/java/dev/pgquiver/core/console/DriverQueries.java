package dev.pgquiver.core.console;

import dev.pgquiver.core.protocol.ServerMessages.Column;
import dev.pgquiver.core.protocol.Version;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Answers what drivers send by themselves, mostly when they connect. */
final class DriverQueries {
  private static final Pattern SPACES = Pattern.compile("\\s+");
  private static final Pattern SETTING =
      Pattern.compile(
          "set (extra_float_digits|application_name|client_encoding|datestyle|timezone)\\b.*");

  /**
   * How Npgsql's list of types begins. Versions before 6 ask for other columns, and are refused.
   */
  private static final String TYPES =
      "select ns.nspname, t.oid, t.typname, t.typtype, t.typnotnull, t.elemtypoid from ";

  /** How its list of composite types begins. */
  private static final String COMPOSITES = "select typ.oid, att.attname, att.atttypid from ";

  private DriverQueries() {}

  static Optional<ConsoleResult> answer(String command) {
    String words = SPACES.matcher(command).replaceAll(" ").toLowerCase(Locale.ROOT);
    if (SETTING.matcher(words).matches()) {
      return Optional.of(ConsoleResult.done("SET", null));
    }
    if (words.equals("select version()")) {
      return rows("version", List.of(List.of("PgBouncer 1.25.0 (pgquiver " + Version.TEXT + ")")));
    }
    if (words.equals("show transaction isolation level")) {
      return rows("transaction_isolation", List.of(List.of("read committed")));
    }
    if (words.startsWith(TYPES)) {
      return rows(
          "nspname oid typname typtype typnotnull elemtypoid",
          List.of(
              type(Column.INT8, "int8"),
              type(Column.INT4, "int4"),
              type(Column.TEXT, "text"),
              type(Column.NUMERIC, "numeric")));
    }
    return words.startsWith(COMPOSITES)
        ? rows("oid attname atttypid", List.of())
        : Optional.empty();
  }

  private static List<@Nullable String> type(int oid, String name) {
    return Arrays.asList("pg_catalog", Integer.toString(oid), name, "b", "f", null);
  }

  private static Optional<ConsoleResult> rows(
      String names, List<? extends List<? extends @Nullable String>> rows) {
    List<Column> columns =
        Stream.of(names.split(" ")).map(name -> new Column(name, Column.TEXT)).toList();
    return Optional.of(new ConsoleResult("SELECT " + rows.size(), columns, rows, null));
  }
}
