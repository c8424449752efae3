package dev.pgquiver.admin.sessions;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.fleet.FleetCalls;
import dev.pgquiver.admin.fleet.SessionLocator;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.QuicConnections;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.appliance.fleet.Answers;
import dev.pgquiver.appliance.fleet.Call;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.context.annotation.DependsOn;
import org.springframework.stereotype.Service;

/** Finds, cancels and ends the sessions of all appliances. */
@Service
@DependsOn("ownSessions")
public class Sessions {
  /** All that is known of one session. */
  public record Full(
      @JsonUnwrapped SessionSnapshot.Summary summary,
      @JsonUnwrapped SessionSnapshot.Details details) {}

  private final FleetCalls calls;
  private final SessionLocator locator;

  Sessions(Engine engine, SessionLocator locator) {
    this.calls = new FleetCalls(engine.fleet());
    this.locator = locator;
  }

  /** A mistake is refused here, before any appliance is asked. */
  private static OwnSessions.Search search(SessionFilter filter, Actor actor, long limit) {
    filter.wantedState();
    return new OwnSessions.Search(filter, actor.pools(), limit);
  }

  public Page<SessionSnapshot.Summary> find(SessionFilter filter, Actor actor, Page.Window window) {
    SessionOrder order = SessionOrder.of(filter.sort());
    Answers<OwnSessions.Ranked> ranked =
        calls.ask(
            OwnSessions.RANK,
            search(filter, actor, (long) window.from() + window.size()),
            filter.appliance());
    long[] ids =
        ranked.stream()
            .flatMap(each -> each.first().stream())
            .sorted(order.comparator())
            .skip(window.from())
            .limit(window.size())
            .mapToLong(SessionOrder.Rank::id)
            .toArray();
    Map<Long, SessionSnapshot.Summary> found = new HashMap<>();
    calls
        .gather(OwnSessions.SUMMARIES, ids, filter.appliance())
        .forEach(each -> found.put(each.id(), each));
    // One that has ended since it was ranked is left out.
    return new Page<>(
        Arrays.stream(ids).boxed().flatMap(id -> Stream.ofNullable(found.get(id))).toList(),
        ranked.stream().mapToInt(OwnSessions.Ranked::total).sum());
  }

  /** Of all that match. */
  OwnSessions.Counted ids(SessionFilter filter, Actor actor) {
    Answers<OwnSessions.Counted> answers =
        calls.ask(OwnSessions.IDS, search(filter, actor, 0), filter.appliance());
    return new OwnSessions.Counted(
        answers.stream()
            .map(OwnSessions.Counted::ids)
            .filter(ids -> !ids.isEmpty())
            .collect(joining(",")),
        answers.stream().mapToInt(OwnSessions.Counted::count).sum());
  }

  /** Returns how many had a statement to cancel. With {@code ids}, only those count. */
  int cancelAll(SessionFilter filter, @Nullable String ids, Actor actor) {
    return strike(new OwnSessions.Strike(search(filter, actor, 0), ids, false));
  }

  int endAll(SessionFilter filter, @Nullable String ids, Actor actor) {
    return strike(new OwnSessions.Strike(search(filter, actor, 0), ids, true));
  }

  private int strike(OwnSessions.Strike strike) {
    SessionFilter filter = strike.search().filter();
    Answers<OwnSessions.Struck> answers = calls.ask(OwnSessions.STRIKE, strike, filter.appliance());
    int count = answers.stream().mapToInt(OwnSessions.Struck::count).sum();
    Set<String> pools =
        answers.stream()
            .flatMap(each -> each.pools().stream())
            .collect(Collectors.toCollection(TreeSet::new));
    if (pools.isEmpty() && filter.pool() != null && !filter.pool().isEmpty()) {
      pools.add(filter.pool());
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

  private <A> A askOwner(Call<Long, A> call, long id) {
    return calls.askOne(locator.applianceOf(id), call, id);
  }

  Full get(long id) {
    OwnSessions.Whole whole = askOwner(OwnSessions.WHOLE, id);
    return new Full(whole.summary(), whole.details());
  }

  void cancel(long id) {
    askOwner(OwnSessions.CANCEL, id);
  }

  Engine.Cancellation cancelAndWatch(long id) {
    return askOwner(OwnSessions.CANCEL_AND_WATCH, id);
  }

  public void end(long id) {
    askOwner(OwnSessions.END, id);
  }

  List<QuicConnections.Snapshot> connections(@Nullable String appliance) {
    return calls.gather(OwnSessions.CONNECTIONS, true, appliance).toList();
  }

  /** The sessions of these connections, by connection. */
  Map<Long, List<OwnSessions.Cell>> cellsOf(List<QuicConnections.Snapshot> connections) {
    long[] ids = connections.stream().mapToLong(QuicConnections.Snapshot::id).toArray();
    return calls
        .gather(OwnSessions.CELLS, ids, null)
        .collect(Collectors.groupingBy(OwnSessions.Cell::connectionId));
  }
}
