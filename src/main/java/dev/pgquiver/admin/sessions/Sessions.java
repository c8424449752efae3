package dev.pgquiver.admin.sessions;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.Refusal;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Spelling;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.LongPredicate;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** Finds sessions. It reads them from the caller's thread, so traffic does not notice. */
@Service
public class Sessions {

  private static final Map<String, Function<SessionSnapshot, Comparable<?>>> ORDERS =
      Map.of(
          "id",
          SessionSnapshot::id,
          "pool",
          session -> session.database().toLowerCase(Locale.ROOT),
          "user",
          session -> session.user().toLowerCase(Locale.ROOT),
          "applicationName",
          session -> session.applicationName().toLowerCase(Locale.ROOT),
          "transport",
          SessionSnapshot::transport,
          "state",
          SessionSnapshot::state,
          "stateMs",
          session -> -session.stateSince(),
          "queries",
          SessionSnapshot::queries);

  /**
   * Absent fields match everything.
   *
   * @param search a session's id, a server's pid, or text in the user, application, address, edge
   *     or query
   * @param serverUser the user as whom its servers log in
   * @param backend that of the server which it holds
   * @param blocked whether it waits for a lock
   * @param sort a field's name, with a minus before it for descending order
   */
  public record Filter(
      @Nullable String pool,
      @Nullable String user,
      @Nullable String applicationName,
      @Nullable String state,
      @Nullable String transport,
      @Nullable Long connectionId,
      @Nullable Boolean pinned,
      @Nullable String search,
      @Nullable String sort,
      @Nullable String edgeName,
      @Nullable String serverUser,
      @Nullable String backend,
      @Nullable Boolean holdsServer,
      @Nullable Boolean blocked,
      @Nullable Boolean previousPassword) {
    /** The conditions that are given, by their names. */
    public Map<String, String> conditions() {
      Map<String, String> given = new LinkedHashMap<>();
      Documents.tree(this).forEachEntry((name, value) -> given.put(name, value.asString("")));
      given.values().removeIf(String::isBlank);
      given.remove("sort");
      return given;
    }
  }

  /** All that is known of one session. */
  public record Full(
      @JsonUnwrapped SessionSnapshot.Summary summary,
      @JsonUnwrapped SessionSnapshot.Details details) {}

  /** So that each key is boxed once. */
  private record Keyed(Comparable<Object> key, SessionSnapshot session) {}

  private final Engine engine;

  Sessions(Engine engine) {
    this.engine = engine;
  }

  @SuppressWarnings("unchecked") // All keys of one sort have one type.
  public Page<SessionSnapshot.Summary> find(Filter filter, Actor actor, Page.Window window) {
    String sort = isGiven(filter.sort) ? requireNonNull(filter.sort) : "id";
    Function<SessionSnapshot, Comparable<?>> key = ORDERS.get(sort.replaceFirst("^-", ""));
    if (key == null) {
      throw new InvalidConfig(
          "sort",
          "must be one of "
              + String.join(", ", new TreeSet<>(ORDERS.keySet()))
              + ", with a minus for descending order");
    }
    Comparator<Keyed> order = Comparator.comparing(Keyed::key);
    List<Keyed> found =
        matching(filter, actor)
            .map(session -> new Keyed((Comparable<Object>) key.apply(session), session))
            .sorted(
                (sort.startsWith("-") ? order.reversed() : order)
                    .thenComparingLong(keyed -> keyed.session.id()))
            .toList();
    Page<Keyed> page = window.of(found);
    // One that has ended since it was found is left out.
    return new Page<>(
        page.items().stream()
            .flatMap(keyed -> engine.summary(keyed.session.id()).stream())
            .toList(),
        page.total());
  }

  /** Returns how many had a statement to cancel. */
  public int cancelAll(Filter filter, LongPredicate among, Actor actor) {
    return actOn(filter, among, actor, engine::cancel);
  }

  public int endAll(Filter filter, LongPredicate among, Actor actor) {
    return actOn(filter, among, actor, engine::end);
  }

  private int actOn(
      Filter filter, LongPredicate among, Actor actor, ToIntFunction<List<Long>> action) {
    List<SessionSnapshot> found =
        matching(filter, actor).filter(session -> among.test(session.id())).toList();
    int count = action.applyAsInt(found.stream().map(SessionSnapshot::id).toList());
    Set<String> pools =
        found.stream()
            .map(SessionSnapshot::database)
            .collect(Collectors.toCollection(TreeSet::new));
    if (pools.isEmpty() && isGiven(filter.pool)) {
      pools.add(requireNonNull(filter.pool));
    }
    AuditEntry.current()
        .ifPresent(
            entry ->
                entry
                    .in(pools)
                    .on("sessions")
                    .with(count + " in all, matching " + filter.conditions()));
    return count;
  }

  /** Of all that match, in ascending order. */
  public long[] ids(Filter filter, Actor actor) {
    return matching(filter, actor).mapToLong(SessionSnapshot::id).sorted().toArray();
  }

  private Stream<SessionSnapshot> matching(Filter filter, Actor actor) {
    return engine
        .sessions()
        .filter(session -> actor.reaches(session.database()))
        .filter(matcher(filter));
  }

  private Predicate<SessionSnapshot> matcher(Filter filter) {
    ClientState state;
    try {
      state =
          isGiven(filter.state)
              ? Spelling.read(ClientState.class, requireNonNull(filter.state))
              : null;
    } catch (IllegalArgumentException wrong) {
      throw new InvalidConfig("state", String.valueOf(wrong.getMessage()));
    }
    String search = requireNonNullElse(filter.search, "").strip().toLowerCase(Locale.ROOT);
    Set<Long> blocked = filter.blocked == null ? Set.of() : engine.lockWaits().keySet();
    return session ->
        fits(filter.pool, session.database())
            && fits(filter.user, session.user())
            && fits(filter.transport, session.transport())
            && fits(filter.applicationName, session.applicationName())
            && (state == null || session.state() == state)
            && (filter.connectionId == null || filter.connectionId.equals(session.connectionId()))
            && (filter.pinned == null || filter.pinned == session.isPinned())
            && (filter.previousPassword == null
                || filter.previousPassword == session.previousPassword())
            && fits(filter.edgeName, session.edgeName())
            && fits(filter.serverUser, session.serverUser())
            && fits(filter.backend, session.backend())
            && (filter.holdsServer == null || filter.holdsServer == (session.serverId() != null))
            && (filter.blocked == null || filter.blocked == blocked.contains(session.id()))
            && (search.isEmpty() || engine.mentions(session.id(), search));
  }

  private static boolean isGiven(@Nullable String value) {
    return value != null && !value.isEmpty();
  }

  private static boolean fits(@Nullable String wanted, @Nullable String value) {
    return !isGiven(wanted) || Objects.equals(value, wanted);
  }

  public Full get(long id) {
    return new Full(
        engine.summary(id).orElseThrow(() -> Refusal.noSuch("session", id)), engine.details(id));
  }
}
