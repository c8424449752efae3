package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Spelling;
import jakarta.persistence.criteria.CriteriaBuilder;
import jakarta.persistence.criteria.CriteriaQuery;
import jakarta.persistence.criteria.Expression;
import jakarta.persistence.criteria.Predicate;
import jakarta.persistence.criteria.Root;
import java.time.Instant;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.hibernate.query.criteria.HibernateCriteriaBuilder;
import org.jspecify.annotations.Nullable;
import org.springframework.data.domain.Sort;
import org.springframework.data.jpa.domain.Specification;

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
      @JsonIgnore boolean byOperator,
      @Nullable String appliance) {}

  /**
   * Absent fields match everything.
   *
   * @param action a whole one, or its part before the dot
   * @param search text in the actor, address, action, target or detail
   * @param partial true: the actor and the action may be any part of one, in any case
   */
  public record Filter(
      @Nullable String actor,
      @Nullable String pool,
      @Nullable String action,
      @Nullable String outcome,
      @Nullable String search,
      @Nullable String appliance,
      @Nullable Boolean partial) {
    public Filter(
        @Nullable String actor,
        @Nullable String pool,
        @Nullable String action,
        @Nullable String outcome,
        @Nullable String search,
        @Nullable String appliance) {
      this(actor, pool, action, outcome, search, appliance, null);
    }

    public Filter asPartial() {
      return new Filter(actor, pool, action, outcome, search, appliance, true);
    }
  }

  private static final int MAX_POOLS = 1_000;
  private static final Sort NEWEST_FIRST = Sort.by(Sort.Direction.DESC, "lastAt", "id");

  private final Store store;

  /** The store's ids of the entries that may yet be repeated, by the ids that they came with. */
  private final Map<Long, Long> storedIds =
      Caffeine.newBuilder().maximumSize(KEPT).executor(Runnable::run).<Long, Long>build().asMap();

  public EventStore(Store store) {
    this.store = store;
  }

  private EventRow.Repository rows() {
    return store.rows(EventRow.Repository.class);
  }

  /** Adds the entries, or replaces those that came with the same ids before. */
  public void save(Collection<Entry> entries) {
    store.requireAvailable();
    storedIds.putAll(
        store.writeAndGet(
            () -> {
              Map<Long, Long> ids = new HashMap<>();
              for (Entry entry : entries) {
                EventRow row =
                    Optional.ofNullable(storedIds.get(entry.id))
                        .flatMap(rows()::findById)
                        // A store that has lost rows gives their ids again.
                        .filter(
                            earlier ->
                                earlier.firstAt.toEpochMilli() == entry.firstTime.toEpochMilli()
                                    && earlier.action.equals(entry.event.action()))
                        .orElseGet(EventRow::new);
                fill(row, entry);
                long id = requireNonNull(rows().save(row).id);
                if (!entry.byOperator) {
                  ids.put(entry.id, id);
                }
              }
              return ids;
            }));
  }

  private static void fill(EventRow row, Entry entry) {
    row.byOperator = entry.byOperator;
    row.firstAt = entry.firstTime;
    row.lastAt = entry.time;
    row.repeats = entry.count;
    row.actor = entry.event.actor();
    row.address = entry.event.address();
    row.action = entry.event.action();
    row.pool = entry.event.pool();
    row.target = entry.event.target();
    row.outcome = entry.event.outcome();
    row.detail = entry.event.detail();
    row.appliance = entry.appliance;
  }

  /** Drops the oldest of each kind, down to the limit. */
  public void trim() {
    store.requireAvailable();
    store.write(() -> List.of(true, false).forEach(this::trim));
  }

  private void trim(boolean byOperator) {
    for (EventRow first :
        rows()
            .findAll(
                (row, query, is) -> is.equal(row.get("byOperator"), byOperator),
                Rows.window(KEPT, 1, NEWEST_FIRST))) {
      rows()
          .delete(
              (row, is) ->
                  is.and(
                      is.equal(row.get("byOperator"), byOperator),
                      is.or(
                          is.lessThan(row.get("lastAt"), first.lastAt),
                          is.and(
                              is.equal(row.get("lastAt"), first.lastAt),
                              is.le(row.get("id"), requireNonNull(first.id))))));
    }
  }

  /** Newest first. If there are {@code pools}, only theirs. */
  public Found<Entry> find(Filter filter, List<String> pools, int offset, int limit) {
    Event.Outcome outcome = outcomeOf(filter);
    boolean partial = Boolean.TRUE.equals(filter.partial);
    Specification<EventRow> matching =
        (row, query, builder) -> {
          HibernateCriteriaBuilder is = (HibernateCriteriaBuilder) builder;
          return is.and(
              Stream.of(
                      given(filter.actor)
                          .map(
                              actor ->
                                  partial
                                      ? contains(is, row.get("actor"), actor)
                                      : is.equal(row.get("actor"), actor)),
                      given(filter.pool).map(pool -> is.equal(row.get("pool"), pool)),
                      given(filter.appliance).map(name -> is.equal(row.get("appliance"), name)),
                      given(filter.action)
                          .map(
                              action ->
                                  partial
                                      ? contains(is, row.get("action"), action)
                                      : is.equal(
                                          is.locate(
                                              is.concat(row.get("action"), "."), action + "."),
                                          1)),
                      Optional.ofNullable(outcome)
                          .map(wanted -> is.equal(row.get("outcome"), wanted)),
                      given(filter.search).map(text -> contains(is, textOf(row, is), text)),
                      Optional.of(pools)
                          .filter(names -> !names.isEmpty())
                          .map(names -> row.get("pool").in(names)))
                  .flatMap(Optional::stream)
                  .toArray(Predicate[]::new));
        };
    store.requireAvailable();
    return store.read(
        () ->
            Found.of(
                rows().findAll(matching, Rows.window(offset, limit, NEWEST_FIRST)),
                EventStore::entryOf));
  }

  /** The pools that events tell of, deleted ones too, but no name that somebody has only tried. */
  public List<String> pools() {
    store.requireAvailable();
    return store.read(
        () -> {
          CriteriaBuilder is = store.entities().getCriteriaBuilder();
          CriteriaQuery<String> query = is.createQuery(String.class);
          Root<EventRow> row = query.from(EventRow.class);
          query
              .select(row.get("pool"))
              .where(
                  is.isNotNull(row.get("pool")),
                  is.or(
                      is.equal(row.get("outcome"), Event.Outcome.OK),
                      is.equal(row.get("actor"), Event.POOLER)))
              .groupBy(row.get("pool"))
              .orderBy(is.desc(is.greatest(row.<Instant>get("lastAt"))));
          return store.entities().createQuery(query).setMaxResults(MAX_POOLS).getResultList();
        });
  }

  private static Predicate contains(
      HibernateCriteriaBuilder is, Expression<String> whole, String part) {
    return is.gt(is.locate(is.lower(whole), is.lower(is.value(part))), 0);
  }

  /** No event holds a control character, and PostgreSQL takes no NUL. */
  private static Optional<String> given(@Nullable String value) {
    return Optional.ofNullable(value)
        .filter(text -> !text.isBlank())
        .map(text -> text.strip().replace('\0', ' '));
  }

  private static Expression<String> textOf(Root<EventRow> row, HibernateCriteriaBuilder is) {
    return is.function(
        "concat_ws",
        String.class,
        is.literal(" "),
        row.get("actor"),
        row.get("address"),
        row.get("action"),
        row.get("target"),
        row.get("detail"));
  }

  private static Event.@Nullable Outcome outcomeOf(Filter filter) {
    try {
      return filter.outcome == null || filter.outcome.isEmpty()
          ? null
          : Spelling.read(Event.Outcome.class, filter.outcome);
    } catch (IllegalArgumentException wrong) {
      throw new InvalidConfig("outcome", String.valueOf(wrong.getMessage()));
    }
  }

  private static Entry entryOf(EventRow row) {
    return new Entry(
        requireNonNull(row.id),
        row.lastAt,
        new Event(
            row.actor, row.address, row.action, row.pool, row.target, row.outcome, row.detail),
        row.repeats,
        row.firstAt,
        row.byOperator,
        row.appliance);
  }
}
