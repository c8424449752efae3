package dev.pgquiver.tools.migrate;

import dev.pgquiver.core.config.InvalidConfig;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The sections of a pgbouncer.ini and of the files that it includes. */
final class Ini {
  private static final int MAX_INCLUDES = 100;
  private static final int MAX_DEPTH = 10;
  private static final Pattern ASSIGNMENT =
      Pattern.compile("(\"(?:[^\"]|\"\")*+\"|[^=\\h]+)\\h*=\\h*(.*)");
  private static final Pattern PAIR =
      Pattern.compile("\\G\\h*(\\w+)\\h*=\\h*('(?:[^']|'')*+'|\"[^\"]*\"(?!\\H)|\\H+)");

  /** These take the rest of their line, whatever it holds. */
  private static final Pattern WHOLE =
      Pattern.compile("(?i)auth_query|auth_(hba_)?file|server_tls_ca_file");

  final Section global;
  final Map<String, Section> databases = new LinkedHashMap<>();
  final Map<String, Section> users = new LinkedHashMap<>();
  final List<Note> notes = new ArrayList<>();
  private final Source.Finder finder;
  private String section = "";
  private int includes;

  Ini(Source main, Source.Finder finder) {
    this.finder = finder;
    this.global = new Section(main.name(), null);
    read(main, 0);
  }

  private void read(Source source, int depth) {
    source.forEachLine(
        (whole, where) -> {
          String line = Source.withoutComment(whole);
          if (line.toLowerCase(Locale.ROOT).matches("%include\\h.*")) {
            if (depth >= MAX_DEPTH || ++includes > MAX_INCLUDES) {
              throw new InvalidConfig(
                  where,
                  "includes nest over "
                      + MAX_DEPTH
                      + " deep or number over "
                      + MAX_INCLUDES
                      + "; look for a file that includes itself");
            }
            Source included = find("%include", whole.substring(8).strip(), where);
            if (included != null) {
              read(included, depth + 1);
            }
          } else if (line.startsWith("[") && line.endsWith("]")) {
            section = line.substring(1, line.length() - 1).strip().toLowerCase(Locale.ROOT);
            if (!Set.of("pgbouncer", "databases", "users", "peers").contains(section)) {
              throw new InvalidConfig(
                  where,
                  "the section is unknown; PgBouncer has [pgbouncer], [databases], [users] and"
                      + " [peers]");
            }
          } else {
            assign(whole, where);
          }
        });
  }

  /** What looks like a comment after a path is part of it if there is such a file. */
  @Nullable Source find(String setting, String text, String where) {
    String path = Source.unquote(Source.withoutComment(text));
    Source whole = path.equals(Source.unquote(text)) ? null : finder.find(text, unsaid -> {});
    return whole != null
        ? whole
        : finder.find(
            path, message -> notes.add(new Note(Note.Kind.ATTENTION, where, setting, message)));
  }

  private void assign(String line, String where) {
    Matcher parts = ASSIGNMENT.matcher(line);
    if (!parts.matches()) {
      throw new InvalidConfig(where, "expected a [section] or name = value");
    }
    String key = Source.unquote(parts.group(1));
    String value = Source.unquote(parts.group(2));
    switch (section) {
      case "pgbouncer" ->
          global.put(
              key,
              WHOLE.matcher(key).matches()
                  ? value
                  : Source.unquote(Source.withoutComment(parts.group(2))),
              where);
      case "databases" -> databases.put(key, pairs(value, where, global));
      case "users" -> users.put(key, pairs(value, where, null));
      case "peers" ->
          notes.add(
              new Note(
                  Note.Kind.NOT_NEEDED,
                  where,
                  "peers." + key,
                  "an edge sends each cancel to the right appliance"));
      default ->
          throw new InvalidConfig(
              where, "a setting stands before any section; put it under [pgbouncer]");
    }
  }

  private static Section pairs(String text, String where, @Nullable Section parent) {
    Section pairs = new Section(where, parent);
    Matcher pair = PAIR.matcher(text);
    int end = 0;
    while (pair.find()) {
      String value = pair.group(2);
      if (value.startsWith("'") && value.equals(Source.unquote(value))) {
        break;
      }
      // To PgBouncer, only single quotes are quotes. In any other value, double ones would fail
      // there.
      boolean literal = pair.group(1).equalsIgnoreCase("password") && value.startsWith("\"");
      pairs.put(pair.group(1), literal ? value : Source.unquote(value), where);
      end = pair.end();
    }
    if (!text.substring(end).matches("(\\h+[#;].*)?|[#;].*")) {
      throw new InvalidConfig(
          where,
          "expected key=value pairs; put a value with spaces in single quotes, and close them");
    }
    return pairs;
  }
}
