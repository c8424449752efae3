package dev.pgquiver.admin.audit;

import dev.pgquiver.admin.store.EventStore.Entry;
import dev.pgquiver.appliance.journal.Event;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * Turns events into entries, and counts one that has happened lately instead of listing it again.
 * Not thread-safe.
 */
final class Repeats {
  static final String OTHERS = "(others)";

  /** Of one action. Beyond so many that differ, the rest are counted as one. */
  static final int MAX_OPEN = 100;

  static final Duration OPEN_FOR = Duration.ofMinutes(10);

  /** Its group is a client's name and address, whose figures tell one client from another. */
  private static final Pattern FIGURES = Pattern.compile("(application \".*)|\\d+");

  private final Map<String, Map<Event, Entry>> openByAction = new HashMap<>();
  private final String appliance;
  private long lastId;

  /** Its ids only tell one entry from another. The store gives those that operators see. */
  Repeats(String appliance) {
    this.appliance = appliance;
  }

  /** An operator's action is always listed. */
  Entry list(Event event, Instant now) {
    return new Entry(++lastId, now, event, 1, now, true, appliance);
  }

  /**
   * Returns the entry as it stands now. Events whose details differ only in figures are repeats.
   */
  Entry count(Event event, Instant now) {
    Map<Event, Entry> open =
        openByAction.computeIfAbsent(event.action(), action -> new HashMap<>());
    String detail = event.detail();
    Event key =
        new Event(
            event.actor(),
            event.address(),
            event.action(),
            event.pool(),
            event.target(),
            event.outcome(),
            detail == null ? null : FIGURES.matcher(detail).replaceAll("$1"));
    Event shown = event;
    if (open.size() >= MAX_OPEN && !open.containsKey(key)) {
      key =
          new Event(
              OTHERS,
              null,
              event.action(),
              null,
              OTHERS,
              event.outcome(),
              "too many different ones to list");
      shown = key;
    }
    Entry before = open.get(key);
    Entry entry =
        before == null
            ? new Entry(++lastId, now, shown, 1, now, false, appliance)
            : new Entry(
                before.id(), now, shown, before.count() + 1, before.firstTime(), false, appliance);
    open.put(key, entry);
    return entry;
  }

  /**
   * An entry takes repeats for a while from its first time, so that a long run of them still shows
   * when it was.
   */
  void closeOld(Instant now) {
    openByAction
        .values()
        .forEach(
            open ->
                open.values().removeIf(entry -> entry.firstTime().plus(OPEN_FOR).isBefore(now)));
    openByAction.values().removeIf(Map::isEmpty);
  }
}
