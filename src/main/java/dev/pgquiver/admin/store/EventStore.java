package dev.pgquiver.admin.store;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Spelling;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The latest events. Operators' actions have a limit of their own, so that no stranger's failed
 * logins push them out.
 */
public final class EventStore {
  public static final int KEPT = 10_000;

  /** An event that happened {@code count} times, from {@code firstTime} to {@code time}. */
  public record Entry(
      long id,
      Instant time,
      @JsonUnwrapped Event event,
      long count,
      Instant firstTime,
      @JsonIgnore boolean byOperator) {}

  /**
   * Absent fields match everything.
   *
   * @param action a whole one, or its part before the dot
   * @param search text in the actor, address, action, target or detail
   */
  public record Filter(
      @Nullable String actor,
      @Nullable String pool,
      @Nullable String action,
      @Nullable String outcome,
      @Nullable String search) {}

  /** A part of what matches, and how much does. */
  public record Found(List<Entry> entries, int total) {}

  private final Store store;

  public EventStore(Store store) {
    this.store = store;
  }

  public long lastId() {
    return store.read(() -> store.number("SELECT coalesce(max(id), 0) FROM event"));
  }

  /** Adds the entries, or replaces those with their ids. */
  public void save(Collection<Entry> entries) {
    store.write(
        () -> {
          for (Entry entry : entries) {
            Event event = entry.event;
            store.jdbc.update(
                "MERGE INTO event (id, by_operator, first_at, last_at, repeats, actor, address,"
                    + " action, pool, target, outcome, detail) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?,"
                    + " ?, ?, ?)",
                entry.id,
                entry.byOperator,
                Store.timestamp(entry.firstTime),
                Store.timestamp(entry.time),
                entry.count,
                event.actor(),
                event.address(),
                event.action(),
                event.pool(),
                event.target(),
                event.outcome().name(),
                event.detail());
          }
        });
  }

  /** Drops the oldest of each kind, down to the limit. */
  public void trim() {
    store.write(
        () -> {
          for (boolean byOperator : List.of(true, false)) {
            store.jdbc.update(
                "DELETE FROM event WHERE id IN (SELECT id FROM event WHERE by_operator = ? ORDER BY"
                    + " last_at DESC, id DESC OFFSET ? ROWS)",
                byOperator,
                KEPT);
          }
        });
  }

  /** Newest first. If there are {@code pools}, only theirs. */
  public Found find(Filter filter, List<String> pools, int offset, int limit) {
    Map<String, Object> conditions = new LinkedHashMap<>();
    BiConsumer<String, @Nullable String> given =
        (condition, value) -> {
          if (value != null && !value.isBlank()) {
            conditions.put(condition, value.strip());
          }
        };
    given.accept("actor = ?", filter.actor);
    given.accept("pool = ?", filter.pool);
    given.accept("locate(CAST(? AS VARCHAR) || '.', action || '.') = 1", filter.action);
    given.accept("outcome = ?", outcomeOf(filter));
    given.accept(
        "locate(lower(?), lower(concat_ws(' ', actor, address, action, target, detail))) > 0",
        filter.search);
    if (!pools.isEmpty()) {
      conditions.put("pool = ANY(?)", pools.toArray(String[]::new));
    }
    String from =
        " FROM event WHERE "
            + (conditions.isEmpty() ? "true" : String.join(" AND ", conditions.keySet()));
    Object[] values = conditions.values().toArray();
    return store.read(
        () ->
            new Found(
                store.jdbc.query(
                    "SELECT *"
                        + from
                        + " ORDER BY last_at DESC, id DESC LIMIT "
                        + limit
                        + " OFFSET "
                        + offset,
                    (row, number) -> read(row),
                    values),
                (int) store.number("SELECT count(*)" + from, values)));
  }

  private static @Nullable String outcomeOf(Filter filter) {
    try {
      return filter.outcome == null || filter.outcome.isEmpty()
          ? null
          : Spelling.read(Event.Outcome.class, filter.outcome).name();
    } catch (IllegalArgumentException wrong) {
      throw new InvalidConfig("outcome", String.valueOf(wrong.getMessage()));
    }
  }

  private static Entry read(ResultSet row) throws SQLException {
    return new Entry(
        row.getLong("id"),
        row.getObject("last_at", Instant.class),
        new Event(
            row.getString("actor"),
            row.getString("address"),
            row.getString("action"),
            row.getString("pool"),
            row.getString("target"),
            Event.Outcome.valueOf(row.getString("outcome")),
            row.getString("detail")),
        row.getLong("repeats"),
        row.getObject("first_at", Instant.class),
        row.getBoolean("by_operator"));
  }
}
