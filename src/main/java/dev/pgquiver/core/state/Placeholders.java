package dev.pgquiver.core.state;

import dev.pgquiver.core.sql.Reference;
import dev.pgquiver.core.sql.SettingNames;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The custom settings that have come to exist in a session or on a server. PostgreSQL never forgets
 * one: after a rollback or a RESET it is empty, where it was missing before.
 */
public final class Placeholders {
  private Set<String> names = Set.of();

  /** Whether there may be others, whose names are not known. */
  private boolean incomplete;

  /** Takes any setting's name, or {@link Reference#ANY}. */
  public void add(String name) {
    if (name.equals(Reference.ANY)) {
      incomplete = true;
    } else if (SettingNames.isCustom(name) && !names.contains(name)) {
      incomplete |= names.size() == Settings.MAX_COUNT;
      names =
          Stream.concat(names.stream(), Stream.of(name))
              .limit(Settings.MAX_COUNT)
              .collect(Collectors.toUnmodifiableSet());
    }
  }

  void addAll(Settings settings) {
    for (String name : settings.values().keySet()) {
      add(name);
    }
  }

  public Set<String> names() {
    return names;
  }

  boolean isIncomplete() {
    return incomplete;
  }

  boolean mayHave(String name) {
    return incomplete || names.contains(name);
  }

  boolean mayHaveAllOf(Placeholders others) {
    return incomplete
        || (!others.incomplete && (others.names.isEmpty() || names.containsAll(others.names)));
  }
}
