package dev.pgquiver.pool;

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
import java.util.TreeMap;
import java.util.function.Predicate;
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

  static final String RESET_IDENTITY = "SET SESSION AUTHORIZATION DEFAULT;RESET ROLE;";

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
  String changeTo(Settings target) {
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
    calls.addAll(
        target.calls(
            name ->
                IDENTITY.contains(name)
                    || !Objects.equals(values.get(name), target.values.get(name)),
            false));
    return (identity ? RESET_IDENTITY : "") + select(calls);
  }

  /** The SQL that sets one of these again after a RESET, or all that RESET ALL covers. */
  public String restore(String name, boolean local) {
    return select(
        calls(other -> name.isEmpty() ? !IDENTITY.contains(other) : other.equals(name), local));
  }

  /** The SQL that sets all of these on a server that has none. */
  public String restoreAll() {
    return NONE.changeTo(this);
  }

  private List<String> calls(Predicate<String> chosen, boolean local) {
    return values.keySet().stream()
        .filter(chosen)
        .sorted(Comparator.comparingInt(IDENTITY::indexOf))
        .map(name -> call(name, Quoting.text(requireNonNull(values.get(name))), local))
        .toList();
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
