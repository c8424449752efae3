package dev.pgquiver.core.state;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Interner;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.Quoting;
import dev.pgquiver.core.sql.SettingNames;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The settings that a session has beyond the server's defaults. Equal ones are the same object. */
public final class Settings {
  public static final int MAX_COUNT = 256;
  public static final int MAX_CHARS = 256 * 1024;
  private static final Pattern TIME =
      Pattern.compile("\\s*(\\d{1,10}(?:\\.\\d{1,10})?)\\s*([a-z]*)\\s*");
  private static final Interner<Settings> INTERNER = Interner.newWeakInterner();
  public static final Settings NONE = of(Map.of());

  /** Given up first and taken last, since they decide what else may be set. */
  private static final List<String> ROLE_AND_USER =
      List.of(SettingNames.SESSION_USER, SettingNames.ROLE);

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
  private final int hash;
  private final int weight;
  private final long idleLimitMs;
  private final String outputStyle;

  /** Made when it is first needed, by any thread. */
  private @Nullable String parseScope;

  private Settings(Map<String, String> values) {
    this.values = Collections.unmodifiableMap(new TreeMap<>(values));
    this.idleLimitMs =
        values.containsKey(SettingNames.IDLE_LIMIT)
            ? milliseconds(values.get(SettingNames.IDLE_LIMIT))
            : -1;
    this.outputStyle = SettingNames.outputStyle(values);
    this.hash = values.hashCode();
    int characters = 0;
    for (Map.Entry<String, String> setting : values.entrySet()) {
      characters += setting.getKey().length() + setting.getValue().length();
    }
    this.weight = 2 * characters;
  }

  /** Names must be in lower case. Throws a {@link PgException} if there are too many. */
  public static Settings of(Map<String, String> values) {
    int characters = 0;
    for (String value : values.values()) {
      characters += value.length();
    }
    if (values.size() > MAX_COUNT || characters > MAX_CHARS) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "a session can carry "
              + MAX_COUNT
              + " settings with "
              + MAX_CHARS
              + " characters in all; set fewer, or use SET LOCAL");
    }
    return INTERNER.intern(new Settings(values));
  }

  public Map<String, String> values() {
    return values;
  }

  /** About how many bytes its texts keep in memory, with those of its {@link #parseScope}. */
  int weight() {
    return weight;
  }

  /** Those that a function's cached plans can depend on, unbeknown to PostgreSQL. */
  public Map<String, String> foldingStyle() {
    return values.entrySet().stream()
        .filter(setting -> SettingNames.affectsFolding(setting.getKey()))
        .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
  }

  String outputStyle() {
    return outputStyle;
  }

  public Settings without(String name) {
    return with(name, null);
  }

  /** The same with one setting changed or, with null, removed. */
  public Settings with(String name, @Nullable String value) {
    if (Objects.equals(values.get(name), value)) {
      return this;
    }
    Map<String, String> changed = new HashMap<>(values);
    changed.compute(name, (key, before) -> value);
    return of(changed);
  }

  /** Whether both have this setting, and all others alike. */
  public boolean differsOnlyIn(String name, Settings other) {
    if (values.size() != other.values.size()
        || !values.containsKey(name)
        || !other.values.containsKey(name)) {
      return false;
    }
    for (String each : values.keySet()) {
      if (!each.equals(name) && differs(other, each)) {
        return false;
      }
    }
    return true;
  }

  /** Whether it is far from the limit on their number. */
  public boolean hasRoom() {
    return values.size() < MAX_COUNT / 2;
  }

  /** Its idle_session_timeout, or -1 if it has none of its own. */
  public long idleLimitMs() {
    return idleLimitMs;
  }

  /** Reads a time as PostgreSQL takes it. What is none counts as 0. */
  public static long milliseconds(String value) {
    Matcher time = TIME.matcher(value);
    if (!time.matches()) {
      return 0;
    }
    double unit =
        switch (time.group(2)) {
          case "us" -> 1e-3;
          case "s" -> 1e3;
          case "min" -> 6e4;
          case "h" -> 3.6e6;
          case "d" -> 8.64e7;
          default -> 1;
        };
    return Math.round(Double.parseDouble(time.group(1)) * unit);
  }

  /** Equal for two sessions that can share a prepared statement. */
  public String parseScope() {
    String scope = parseScope;
    if (scope == null) {
      StringJoiner parts = new StringJoiner("\0");
      for (Map.Entry<String, String> setting : values.entrySet()) {
        if (SettingNames.isInScope(setting.getKey())) {
          parts.add(setting.toString());
        }
      }
      scope = parts.toString();
      parseScope = scope;
    }
    return scope;
  }

  /** One step of a change. Without a value, it resets; without a name too, it is RESET ALL. */
  public record Assignment(String name, @Nullable String value) {}

  public static final Assignment RESET_ALL = new Assignment("", null);

  /**
   * The steps that take a server from these settings to those.
   *
   * @param roleFirst whether the target's role may set more than the login, rather than less
   */
  public List<Assignment> changeTo(Settings target, boolean roleFirst) {
    List<Assignment> steps = new ArrayList<>();
    for (String name : values.keySet()) {
      // A DateStyle such as "ISO" keeps the other half of the value that it replaces.
      boolean partial = name.equals("datestyle") && differs(target, name);
      if ((partial || !target.values.containsKey(name)) && !SettingNames.isRoleOrUser(name)) {
        steps.add(new Assignment(name, null));
      }
    }
    boolean hasRoleOrUser =
        values.containsKey(SettingNames.SESSION_USER) || values.containsKey(SettingNames.ROLE);
    // What a role has set, the login may not be allowed to reset by name.
    boolean resetsAll = hasRoleOrUser && !steps.isEmpty();
    if (resetsAll) {
      steps.clear();
      steps.add(RESET_ALL);
    }
    int resets = steps.size();
    target.values.forEach(
        (name, value) -> {
          if ((resetsAll || differs(target, name)) && !SettingNames.isRoleOrUser(name)) {
            steps.add(new Assignment(name, value));
          }
        });
    if (steps.isEmpty() && !differs(target, SettingNames.SESSION_USER)) {
      return differs(target, SettingNames.ROLE)
          ? List.of(new Assignment(SettingNames.ROLE, target.values.get(SettingNames.ROLE)))
          : List.of();
    }
    if (hasRoleOrUser
        || target.values.containsKey(SettingNames.SESSION_USER)
        || target.values.containsKey(SettingNames.ROLE)) {
      steps.addAll(
          roleFirst ? resets : steps.size(),
          ROLE_AND_USER.stream()
              .filter(target.values::containsKey)
              .map(name -> new Assignment(name, target.values.get(name)))
              .toList());
    }
    // A change of the session's user also changes its role.
    if (hasRoleOrUser) {
      steps.add(0, new Assignment(SettingNames.ROLE, null));
    }
    if (values.containsKey(SettingNames.SESSION_USER)) {
      steps.add(0, new Assignment(SettingNames.SESSION_USER, null));
    }
    return steps;
  }

  private boolean differs(Settings other, String name) {
    return !Objects.equals(values.get(name), other.values.get(name));
  }

  /** The statements that set one of these again after a RESET, or all that RESET ALL covers. */
  public List<String> restore(String name, boolean local) {
    // A change of the session's user also changes its role.
    Stream<String> names =
        name.isEmpty()
            ? values.keySet().stream().filter(each -> !ROLE_AND_USER.contains(each))
            : name.equals(SettingNames.SESSION_USER) ? ROLE_AND_USER.stream() : Stream.of(name);
    return names
        .filter(values::containsKey)
        .map(each -> statement(each, requireNonNull(values.get(each)), local))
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
    return select(
        NONE.changeTo(this, false).stream()
            .map(step -> call(step.name, Quoting.text(requireNonNull(step.value)), false))
            .toList());
  }

  private static String call(String name, String value, boolean local) {
    return "pg_catalog.set_config(" + Quoting.text(name) + "," + value + "," + local + ") IS NULL";
  }

  private static String select(List<String> calls) {
    return calls.isEmpty() ? "" : "SELECT " + String.join(",", calls);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Settings settings
        && hash == settings.hash
        && values.equals(settings.values);
  }

  @Override
  public int hashCode() {
    return hash;
  }
}
