package dev.pgquiver.admin.sessions;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.appliance.engine.Cancellation;
import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.QuicConnections;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.fleet.Fleet;
import dev.pgquiver.core.config.Refusal;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.LongPredicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** Answers any appliance's questions about this one's sessions, off the event loops. */
@Component
class OwnSessions {
  /** {@code pools} are the only ones that the asker may see; empty for all. */
  record Search(SessionFilter filter, List<String> pools, long limit) {}

  record Ranked(List<SessionOrder.Rank> first, int total) {}

  /**
   * @param ids text from {@link IdRanges}
   * @param clock this appliance's clock for statements, when it counted
   */
  record Counted(
      String ids, int count, @Nullable Map<String, Integer> applications, @Nullable Long clock) {}

  /**
   * Without {@code ids}, it strikes all that match.
   *
   * @param clocks those of {@link Counted} by appliance; a cancel spares what has begun since
   */
  record Strike(
      Search search, @Nullable String ids, boolean ends, @Nullable Map<String, Long> clocks) {}

  /** {@code origins} says for each pool whose sessions were ended. */
  record Struck(
      int count,
      Set<String> pools,
      @Nullable Map<String, Integer> applications,
      @Nullable Map<String, Map<String, Integer>> origins) {}

  record Statement(long sessionId, long statementId) {}

  record Whole(SessionSnapshot.Summary summary, SessionSnapshot.Details details) {}

  /** A session on the page of its connection. */
  public record Cell(long id, long connectionId, String applicationName, ClientState state) {}

  static final Call<Search, Ranked> RANK = Call.of("rank-sessions", Search.class, Ranked.class);
  static final Call<long[], SessionSnapshot.Summary[]> SUMMARIES =
      Call.of("summaries", long[].class, SessionSnapshot.Summary[].class);
  static final Call<Search, Counted> IDS = Call.of("session-ids", Search.class, Counted.class);
  static final Call<Strike, Struck> STRIKE = Call.of("strike-sessions", Strike.class, Struck.class);
  static final Call<Long, Whole> WHOLE = Call.of("whole-session", Long.class, Whole.class);
  static final Call<Long, Boolean> CANCEL = Call.of("cancel-session", Long.class, Boolean.class);
  static final Call<Long, Cancellation> CANCEL_AND_WATCH =
      Call.of("cancel-and-watch", Long.class, Cancellation.class);
  static final Call<Statement, Cancellation> CANCEL_STATEMENT =
      Call.of("cancel-statement", Statement.class, Cancellation.class);
  static final Call<Long, Boolean> END = Call.of("end-session", Long.class, Boolean.class);
  static final Call<Boolean, QuicConnections.Snapshot[]> CONNECTIONS =
      Call.of("connections", Boolean.class, QuicConnections.Snapshot[].class);
  static final Call<long[], Cell[]> CELLS = Call.of("cells", long[].class, Cell[].class);

  private final Engine engine;

  OwnSessions(Engine engine) {
    this.engine = engine;
    Fleet fleet = engine.fleet();
    serveSearch(RANK, this::rank);
    serveSearch(IDS, this::ids);
    serveSearch(STRIKE, this::strike);
    fleet.serve(SUMMARIES, this::summaries);
    fleet.serve(
        WHOLE,
        id ->
            new Whole(
                engine.summary(id).orElseThrow(() -> Refusal.noSuch("session", id)),
                engine.details(id)));
    fleet.serve(CANCEL, id -> did(() -> engine.cancel(id)));
    fleet.serve(CANCEL_AND_WATCH, id -> engine.cancelAndWatch(id, any -> true));
    fleet.serve(
        CANCEL_STATEMENT,
        named -> engine.cancelAndWatch(named.sessionId, id -> id == named.statementId));
    fleet.serve(END, id -> did(() -> engine.end(id)));
    fleet.serve(CONNECTIONS, any -> engine.connections().toArray(QuicConnections.Snapshot[]::new));
    fleet.serve(CELLS, this::cells);
  }

  private <Q, A> void serveSearch(Call<Q, A> call, Function<Q, A> answerer) {
    engine.fleet().serve(call, answerer);
    engine.fleet().serve(newer(call), answerer);
  }

  /**
   * An appliance of an earlier version would ignore a condition that it does not know, and so list
   * or end too many. It does not answer to this name.
   */
  static <Q, A> Call<Q, A> newer(Call<Q, A> call) {
    return Call.of(call.name() + "-2", call.question(), call.answer());
  }

  private static boolean did(Runnable action) {
    action.run();
    return true;
  }

  private Stream<SessionSnapshot> matching(Search search) {
    return engine
        .sessions()
        .filter(session -> search.pools.isEmpty() || search.pools.contains(session.database()))
        .filter(search.filter.matcher(engine));
  }

  private Ranked rank(Search search) {
    SessionOrder order = SessionOrder.of(search.filter);
    Long now = System.nanoTime();
    List<SessionOrder.Rank> all =
        matching(search)
            .map(session -> order.ranking().apply(session, now))
            .sorted(order.comparator())
            .toList();
    return new Ranked(all.stream().limit(search.limit).toList(), all.size());
  }

  /** One that has ended, or is elsewhere, is left out. */
  private SessionSnapshot.Summary[] summaries(long[] ids) {
    return Arrays.stream(ids)
        .mapToObj(engine::summary)
        .flatMap(Optional::stream)
        .toArray(SessionSnapshot.Summary[]::new);
  }

  private Counted ids(Search search) {
    long clock = engine.statementClock();
    List<SessionSnapshot> found = matching(search).toList();
    return new Counted(
        IdRanges.write(found.stream().mapToLong(SessionSnapshot::id).sorted().toArray()),
        found.size(),
        Tally.of(found, SessionSnapshot::applicationName),
        clock);
  }

  private Struck strike(Strike strike) {
    LongPredicate among = strike.ids == null ? id -> true : IdRanges.read(strike.ids);
    long latest =
        strike.clocks == null
            ? Long.MAX_VALUE
            : strike.clocks.getOrDefault(engine.settings().name(), Long.MIN_VALUE);
    List<SessionSnapshot> found =
        matching(strike.search).filter(session -> among.test(session.id())).toList();
    List<Long> ids = found.stream().map(SessionSnapshot::id).toList();
    Map<String, Map<String, Integer>> origins =
        found.stream()
            .collect(
                Collectors.groupingBy(
                    SessionSnapshot::database,
                    Collectors.collectingAndThen(
                        Collectors.toList(),
                        ofPool -> Tally.of(ofPool, session -> session.origin().inWords()))));
    return new Struck(
        strike.ends ? engine.end(ids) : engine.cancel(ids, id -> id <= latest),
        origins.keySet(),
        Tally.of(found, SessionSnapshot::applicationName),
        origins);
  }

  private Cell[] cells(long[] connections) {
    Set<Long> wanted = Arrays.stream(connections).boxed().collect(Collectors.toSet());
    return engine
        .sessions()
        .filter(session -> wanted.contains(session.connectionId()))
        .map(
            session ->
                new Cell(
                    session.id(),
                    requireNonNull(session.connectionId()),
                    session.applicationName(),
                    session.state()))
        .sorted(Comparator.comparingLong(Cell::id))
        .toArray(Cell[]::new);
  }
}
