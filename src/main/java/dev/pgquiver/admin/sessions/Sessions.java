package dev.pgquiver.admin.sessions;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.fleet.FleetCalls;
import dev.pgquiver.admin.fleet.SessionLocator;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.engine.Cancellation;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.QuicConnections;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.appliance.fleet.Answers;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.SessionOrigin;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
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
  private static final int MAX_BLOCKED = 100;

  /**
   * All that is known of one session.
   *
   * @param blocks up to 100 sessions that wait for its locks, or in a chain that ends at it
   */
  public record Full(
      @JsonUnwrapped SessionSnapshot.Summary summary,
      @JsonUnwrapped SessionSnapshot.Details details,
      List<Long> blocks) {}

  /**
   * The sessions that match a filter, as a page tells of them and its forms name them.
   *
   * @param ids text from {@link IdRanges}
   * @param clocks each appliance's clock for statements, when it counted
   */
  public record Selection(String ids, int count, String applications, Map<String, Long> clocks) {}

  /** How many were struck, and of which applications. */
  record Outcome(int count, String applications) {}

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

  private static <Q, A> Call<Q, A> understanding(SessionFilter filter, Call<Q, A> call) {
    return filter.hasNewerConditions() ? OwnSessions.newer(call) : call;
  }

  public Page<SessionSnapshot.Summary> find(SessionFilter filter, Actor actor, Page.Window window) {
    SessionOrder order = SessionOrder.of(filter);
    Answers<OwnSessions.Ranked> ranked =
        calls.ask(
            understanding(filter, OwnSessions.RANK),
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

  Selection select(SessionFilter filter, Actor actor) {
    Answers<OwnSessions.Counted> answers =
        calls.ask(
            understanding(filter, OwnSessions.IDS), search(filter, actor, 0), filter.appliance());
    int count = answers.stream().mapToInt(OwnSessions.Counted::count).sum();
    Map<String, Long> clocks = new TreeMap<>();
    answers
        .byName()
        .forEach((name, answer) -> clocks.put(name, requireNonNullElse(answer.clock(), 0L)));
    return new Selection(
        answers.stream()
            .map(OwnSessions.Counted::ids)
            .filter(ids -> !ids.isEmpty())
            .collect(joining(",")),
        count,
        Tally.inWords(answers.stream().map(OwnSessions.Counted::applications), count),
        clocks);
  }

  /**
   * Returns how many had a statement to cancel. With the {@code ids} and {@code clocks} of a {@link
   * Selection}, only the statements that it met count.
   */
  int cancelAll(
      SessionFilter filter, @Nullable String ids, @Nullable Map<String, Long> clocks, Actor actor) {
    return strike(new OwnSessions.Strike(search(filter, actor, 0), ids, false, clocks)).count;
  }

  Outcome endAll(SessionFilter filter, @Nullable String ids, Actor actor) {
    return strike(new OwnSessions.Strike(search(filter, actor, 0), ids, true, null));
  }

  private Outcome strike(OwnSessions.Strike strike) {
    SessionFilter filter = strike.search().filter();
    Answers<OwnSessions.Struck> answers =
        calls.ask(understanding(filter, OwnSessions.STRIKE), strike, filter.appliance());
    int count = answers.stream().mapToInt(OwnSessions.Struck::count).sum();
    Set<String> pools =
        answers.stream()
            .flatMap(each -> each.pools().stream())
            .collect(Collectors.toCollection(TreeSet::new));
    if (pools.isEmpty() && filter.pool() != null && !filter.pool().isEmpty()) {
      pools.add(filter.pool());
    }
    String summary = count + " in all, matching " + filter.conditions();
    Optional<AuditEntry> entry = AuditEntry.current().map(each -> each.on("sessions"));
    if (strike.ends() && count > 0) {
      entry.ifPresent(each -> each.changed(originsByPool(answers, pools), summary));
    } else {
      entry.ifPresent(each -> each.in(pools).with(summary));
    }
    return new Outcome(
        count, Tally.inWords(answers.stream().map(OwnSessions.Struck::applications), count));
  }

  private static Map<String, String> originsByPool(
      Answers<OwnSessions.Struck> answers, Set<String> pools) {
    Map<String, String> words = new TreeMap<>();
    for (String pool : pools) {
      Stream<@Nullable Map<String, Integer>> tallies =
          answers.stream()
              .flatMap(each -> Stream.ofNullable(each.origins()))
              .map(origins -> origins.get(pool));
      words.put(
          pool,
          Tally.sum(tallies).stream()
              .map(origin -> origin.getValue() + " of " + origin.getKey())
              .collect(joining("; ")));
    }
    return words;
  }

  private <Q, A> A askOwner(long id, Call<Q, A> call, Q question) {
    return calls.askOne(locator.applianceOf(id), call, question);
  }

  OwnSessions.Whole whole(long id) {
    return askOwner(id, OwnSessions.WHOLE, id);
  }

  Full get(long id, Actor actor) {
    OwnSessions.Whole whole = whole(id);
    return new Full(
        whole.summary(),
        whole.details(),
        blockedBy(whole.summary(), actor, MAX_BLOCKED).items().stream()
            .map(SessionSnapshot.Summary::id)
            .toList());
  }

  /** A session without a server has no lock, so nobody need be asked. */
  Page<SessionSnapshot.Summary> blockedBy(SessionSnapshot.Summary holder, Actor actor, int limit) {
    return holder.serverPid() == null
        ? new Page<>(List.of(), 0)
        : find(SessionFilter.behind(holder.id()), actor, new Page.Window(0, limit));
  }

  /** Strikes whichever statement runs when it arrives. */
  void cancel(long id) {
    askOwner(id, OwnSessions.CANCEL, id);
  }

  /** With a {@code statementId}, it strikes no other statement. */
  Cancellation cancelAndWatch(long id, @Nullable Long statementId) {
    Cancellation outcome =
        statementId == null
            ? askOwner(id, OwnSessions.CANCEL_AND_WATCH, id)
            : askOwner(
                id, OwnSessions.CANCEL_STATEMENT, new OwnSessions.Statement(id, statementId));
    if (!outcome.wasSent()) {
      AuditEntry.current()
          .ifPresent(entry -> entry.fail(Event.Outcome.FAILED, "the statement had ended already"));
    }
    return outcome;
  }

  public void end(long id) {
    Optional<SessionSnapshot.Summary> ended = locator.find(id);
    askOwner(id, OwnSessions.END, id);
    ended
        .map(each -> new SessionOrigin(each.user(), each.applicationName(), each.clientAddress()))
        .ifPresent(origin -> AuditEntry.current().ifPresent(entry -> entry.also(origin.inWords())));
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
