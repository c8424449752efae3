package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.util.Collection;
import java.util.HexFormat;

/** Puts users' text into the pooler's own SQL, in forms that no session setting can misread. */
public final class Quoting {
  private Quoting() {}

  /** An expression of type text, in plain ASCII. */
  public static String text(String value) {
    if (value.chars().allMatch(c -> c >= ' ' && c < 0x7f && c != '\\')) {
      return "'" + value.replace("'", "''") + "'";
    }
    return "pg_catalog.convert_from(pg_catalog.decode('"
        + HexFormat.of().formatHex(value.getBytes(UTF_8))
        + "','hex'),'UTF8')";
  }

  public static String identifier(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  /** One statement with this verb for each name. */
  public static String forEach(String verb, Collection<String> names) {
    return names.stream().map(name -> verb + " " + identifier(name)).collect(joining(";"));
  }

  public static String unhex(String hex) {
    return new String(HexFormat.of().parseHex(hex), UTF_8);
  }
}
