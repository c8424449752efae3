package dev.pgquiver.core.state;

import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/** Turns the parameters and {@code options} of a StartupMessage into settings. */
public final class StartupSettings {
  private static final Set<String> NOT_SETTINGS =
      Set.of("user", "database", "options", "replication");

  private StartupSettings() {}

  public static Settings of(Opening.Startup startup) {
    Map<String, String> values = new HashMap<>();
    Iterator<String> words = split(startup.parameters().getOrDefault("options", "")).iterator();
    while (words.hasNext()) {
      String word = words.next();
      String assignment =
          word.equals("-c") && words.hasNext()
              ? words.next()
              : word.startsWith("-c") || word.startsWith("--") ? word.substring(2) : "";
      int equals = assignment.indexOf('=');
      if (equals < 1) {
        throw new PgException(
            "42601",
            "invalid command-line argument for server process: "
                + word
                + "; write options as -c name=value");
      }
      values.put(
          assignment.substring(0, equals).replace('-', '_').toLowerCase(Locale.ROOT),
          assignment.substring(equals + 1));
    }
    startup
        .parameters()
        .forEach(
            (name, value) -> {
              if (!NOT_SETTINGS.contains(name)) {
                values.put(name.toLowerCase(Locale.ROOT), value);
              }
            });
    return Settings.of(values);
  }

  /** White space separates words, unless a backslash precedes it. */
  private static List<String> split(String options) {
    List<String> words = new ArrayList<>();
    StringBuilder word = new StringBuilder();
    boolean escaped = false;
    for (char c : (options + "  ").toCharArray()) {
      if (escaped || (c != '\\' && !Character.isWhitespace(c))) {
        word.append(c);
      } else if (c != '\\' && !word.isEmpty()) {
        words.add(word.toString());
        word.setLength(0);
      }
      escaped = !escaped && c == '\\';
    }
    return words;
  }
}
