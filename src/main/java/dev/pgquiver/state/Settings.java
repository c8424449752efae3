package dev.pgquiver.state;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import com.github.benmanes.caffeine.cache.Interner;
import dev.pgquiver.sql.Quoting;
import dev.pgquiver.sql.SettingNames;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The settings that a session has beyond the server's defaults. Equal ones are the same object. */
public final class Settings {
  public static final int MAX_COUNT = 256;
  public static final int MAX_CHARS = 256 * 1024;
  private static final Interner<Settings> INTERNER = Interner.newWeakInterner();
  public static final Settings NONE = of(Map.of());

  /** Given up first and taken last, since they decide what else may be set. */
  private static final List<String> IDENTITY =
      List.of(SettingNames.SESSION_USER, SettingNames.ROLE);

  public static final String RESET_IDENTITY = "SET SESSION AUTHORIZATION DEFAULT;RESET ROLE;";

  /** SET quotes each item of these, so it can restore only a list that is already in that form. */
  private static final Set<String> QUOTED_LISTS =
      Set.of(
          "search_path",
          "temp_tablespaces",
          "session_preload_libraries",
          "local_preload_libraries");

  private static final Pattern PLAIN_LIST =
      Pattern.compile("(\"\\$user\"|[a-z_][a-z0-9_]*)(, [a-z_][a-z0-9_]*){0,50}");

  private final Map<String, String> values;
  private final String parseScope;

  private Settings(Map<String, String> values) {
    this.values = Collections.unmodifiableMap(new TreeMap<>(values));
    this.parseScope =
        this.values.entrySet().stream()
            .filter(
                e ->
                    SettingNames.affectsParsing(e.getKey())
                        || e.getKey().equals("search_path")
                        || e.getKey().equals(SettingNames.ROLE)
                        || e.getKey().equals(SettingNames.SESSION_USER))
            .map(Object::toString)
            .collect(joining("\0"));
  }

  /** Names must be in lower case. */
  public static Settings of(Map<String, String> values) {
    return INTERNER.intern(new Settings(values));
  }

  public static boolean withinLimits(Map<String, String> values) {
    return values.size() <= MAX_COUNT
        && values.values().stream().mapToInt(String::length).sum() <= MAX_CHARS;
  }

  public Map<String, String> values() {
    return values;
  }

  /** Equal for two sessions that can share a prepared statement. */
  public String parseScope() {
    return parseScope;
  }

  /** The SQL that takes a server from these settings to those. */
  public String changeTo(Settings target) {
    boolean identity =
        IDENTITY.stream()
            .anyMatch(name -> values.containsKey(name) || target.values.containsKey(name));
    List<String> calls = new ArrayList<>();
    for (String name : values.keySet()) {
      // A DateStyle such as "ISO" keeps the other half of the value that it replaces.
      boolean partial =
          name.equals("datestyle") && !Objects.equals(values.get(name), target.values.get(name));
      if ((partial || !target.values.containsKey(name)) && !IDENTITY.contains(name)) {
        calls.add(call(name, "NULL", false));
      }
    }
    target.values.keySet().stream()
        .filter(
            name ->
                IDENTITY.contains(name)
                    || !Objects.equals(values.get(name), target.values.get(name)))
        .sorted(Comparator.comparingInt(IDENTITY::indexOf))
        .forEach(
            name ->
                calls.add(
                    call(name, Quoting.text(requireNonNull(target.values.get(name))), false)));
    return (identity ? RESET_IDENTITY : "") + select(calls);
  }

  /** The statements that set one of these again after a RESET, or all that RESET ALL covers. */
  public List<String> restore(String name, boolean local) {
    return values.entrySet().stream()
        .filter(
            setting ->
                name.isEmpty()
                    ? !IDENTITY.contains(setting.getKey())
                    : setting.getKey().equals(name))
        .map(setting -> statement(setting.getKey(), setting.getValue(), local))
        .toList();
  }

  /**
   * SET where it can say the same, since a SELECT takes a snapshot and so fixes the isolation
   * level.
   */
  private static String statement(String name, String value, boolean local) {
    boolean list = QUOTED_LISTS.contains(name);
    String literal = Quoting.text(value);
    if (!literal.startsWith("'")
        || !SettingNames.isValid(name)
        || (list && !PLAIN_LIST.matcher(value).matches())) {
      return select(List.of(call(name, literal, local)));
    }
    return "SET "
        + (local ? "LOCAL " : "")
        + Quoting.identifier(name)
        + " TO "
        + (list ? "'" + value.replace("\"", "").replace(", ", "','") + "'" : literal);
  }

  /** The SQL that sets all of these on a server that has none. */
  public String restoreAll() {
    return NONE.changeTo(this);
  }

  private static String call(String name, String value, boolean local) {
    return "pg_catalog.set_config(" + Quoting.text(name) + "," + value + "," + local + ") IS NULL";
  }

  private static String select(List<String> calls) {
    return calls.isEmpty() ? "" : "SELECT " + String.join(",", calls);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Settings settings && values.equals(settings.values);
  }

  @Override
  public int hashCode() {
    return values.hashCode();
  }
}
