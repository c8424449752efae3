package dev.pgquiver.tools.migrate;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Timeouts;
import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A group of settings that remembers which were read, so that none is dropped without a word. */
final class Section {
  private record Setting(String value, String where) {}

  private final Map<String, Setting> settings = new LinkedHashMap<>();
  private final Set<String> read = new HashSet<>();
  private final @Nullable Section parent;
  static final long FOR_EVER_MS = Duration.ofDays(365).toMillis();

  final String where;

  /** What is not set here is looked up in the parent. */
  Section(String where, @Nullable Section parent) {
    this.where = where;
    this.parent = parent;
  }

  void put(String key, String value, String at) {
    settings.put(key.toLowerCase(Locale.ROOT), new Setting(value, at));
  }

  boolean has(String key) {
    return settings.containsKey(key);
  }

  String where(String key) {
    Setting setting = settings.get(key);
    return setting != null ? setting.where : parent != null ? parent.where(key) : where;
  }

  @Nullable String text(String key) {
    read.add(key);
    String inherited = parent == null ? null : parent.text(key);
    Setting setting = settings.get(key);
    return setting == null || setting.value.isEmpty() ? inherited : setting.value;
  }

  String text(String key, String fallback) {
    return requireNonNullElse(text(key), fallback);
  }

  String required(String key) {
    String value = text(key);
    if (value == null) {
      throw new InvalidConfig(where, key + " is missing; add it");
    }
    return value;
  }

  @Nullable Integer integer(String key) {
    return text(key) == null ? null : integer(key, 0);
  }

  int integer(String key, int fallback) {
    String value = text(key, String.valueOf(fallback));
    if (!value.matches("\\+?\\d{1,9}")) {
      throw wrong(key, value, "a whole number");
    }
    return Integer.parseInt(value);
  }

  /** A time in milliseconds, from a number of units of so many each. */
  long millis(String key, long unitMs, long fallback) {
    String value = text(key, String.valueOf(fallback));
    if (!value.matches("\\+?\\d{1,12}(\\.\\d{1,9})?")) {
      throw wrong(
          key,
          value,
          "a number of " + (unitMs == 1 ? "milliseconds" : "seconds") + ", without a unit");
    }
    return Math.round(Double.parseDouble(value) * unitMs);
  }

  /**
   * A time that pgquiver bounds. A zero, which {@code zeroMeans} so many, or a change gets a note.
   */
  long millisWithin(
      String key, long givenMs, long zeroMeans, long min, long max, List<Note> notes) {
    long bounded = Math.max(min, Math.min(max, givenMs == 0 ? zeroMeans : givenMs));
    if (bounded != givenMs) {
      notes.add(
          note(
              Note.Kind.ATTENTION,
              key,
              "is "
                  + Timeouts.inWords(givenMs)
                  + ", and became "
                  + Timeouts.inWords(bounded)
                  + ", the nearest that pgquiver has to what that means"));
    }
    return bounded;
  }

  boolean flag(String key, boolean fallback) {
    return Set.of("1", "true", "on", "yes")
        .contains(
            choice(
                key,
                String.valueOf(fallback),
                "true",
                "false",
                "1",
                "0",
                "on",
                "off",
                "yes",
                "no"));
  }

  String choice(String key, String fallback, String... choices) {
    String value = text(key, fallback).toLowerCase(Locale.ROOT);
    if (!value.equals(fallback) && !List.of(choices).contains(value)) {
      throw wrong(key, value, "one of " + String.join(", ", choices));
    }
    return value;
  }

  private InvalidConfig wrong(String key, String value, String wanted) {
    return new InvalidConfig(where(key), key + " is \"" + value + "\"; it must be " + wanted);
  }

  Note note(Note.Kind kind, String key, String message) {
    read.add(key);
    return new Note(kind, where(key), key, message);
  }

  /** A note for each setting that nothing has read. */
  List<Note> leftovers() {
    return settings.entrySet().stream()
        .filter(entry -> !read.contains(entry.getKey()))
        .map(
            entry ->
                Leftovers.explain(entry.getKey(), entry.getValue().value, entry.getValue().where))
        .toList();
  }
}
