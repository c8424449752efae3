package dev.pgquiver.admin.sessions;

import static java.util.Objects.requireNonNull;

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
import java.util.Optional;
import java.util.Set;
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

  /** {@code ids} is text from {@link IdRanges}. */
  record Counted(String ids, int count) {}

  /** Without {@code ids}, it strikes all that match. */
  record Strike(Search search, @Nullable String ids, boolean ends) {}

  record Struck(int count, Set<String> pools) {}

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
  static final Call<Long, Engine.Cancellation> CANCEL_AND_WATCH =
      Call.of("cancel-and-watch", Long.class, Engine.Cancellation.class);
  static final Call<Long, Boolean> END = Call.of("end-session", Long.class, Boolean.class);
  static final Call<Boolean, QuicConnections.Snapshot[]> CONNECTIONS =
      Call.of("connections", Boolean.class, QuicConnections.Snapshot[].class);
  static final Call<long[], Cell[]> CELLS = Call.of("cells", long[].class, Cell[].class);

  private final Engine engine;

  OwnSessions(Engine engine) {
    this.engine = engine;
    Fleet fleet = engine.fleet();
    fleet.serve(RANK, this::rank);
    fleet.serve(SUMMARIES, this::summaries);
    fleet.serve(IDS, this::ids);
    fleet.serve(STRIKE, this::strike);
    fleet.serve(
        WHOLE,
        id ->
            new Whole(
                engine.summary(id).orElseThrow(() -> Refusal.noSuch("session", id)),
                engine.details(id)));
    fleet.serve(CANCEL, id -> did(() -> engine.cancel(id)));
    fleet.serve(CANCEL_AND_WATCH, engine::cancelAndWatch);
    fleet.serve(END, id -> did(() -> engine.end(id)));
    fleet.serve(CONNECTIONS, any -> engine.connections().toArray(QuicConnections.Snapshot[]::new));
    fleet.serve(CELLS, this::cells);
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
    SessionOrder order = SessionOrder.of(search.filter.sort());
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
    long[] ids = matching(search).mapToLong(SessionSnapshot::id).sorted().toArray();
    return new Counted(IdRanges.write(ids), ids.length);
  }

  private Struck strike(Strike strike) {
    LongPredicate among = strike.ids == null ? id -> true : IdRanges.read(strike.ids);
    List<SessionSnapshot> found =
        matching(strike.search).filter(session -> among.test(session.id())).toList();
    List<Long> ids = found.stream().map(SessionSnapshot::id).toList();
    return new Struck(
        strike.ends ? engine.end(ids) : engine.cancel(ids),
        found.stream().map(SessionSnapshot::database).collect(Collectors.toSet()));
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
