package dev.pgquiver.admin.sessions;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.admin.fleet.SessionLocator;
import dev.pgquiver.admin.monitoring.FleetPools;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Pager;
import dev.pgquiver.admin.web.Redirects;
import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.QuicConnections;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Spelling;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;
import org.springframework.web.util.UriUtils;

@Controller
public class SessionPages {
  private static final int CONNECTIONS_PER_PAGE = 20;
  private static final int SESSIONS_PER_PAGE = 50;
  private static final int MAX_BLOCKED = 20;

  /** Starts the name of a form's field that has an appliance's clock, and ends with its name. */
  private static final String CLOCK = "clock.";

  /** A statement on the timeline. Its place and width are percentages. */
  public record Bar(SessionSnapshot.Run run, double ms, double left, double width) {}

  private final Sessions sessions;
  private final SessionLocator locator;
  private final FleetPools pools;

  SessionPages(Sessions sessions, SessionLocator locator, FleetPools pools) {
    this.sessions = sessions;
    this.locator = locator;
    this.pools = pools;
  }

  @GetMapping("/sessions")
  String list(
      SessionFilter filter,
      @AuthenticationPrincipal Actor actor,
      @RequestParam(required = false) @Nullable Integer offset,
      Model model) {
    // First, so that its clocks are no later than what the rows show.
    Sessions.Selection selection = sessions.select(filter, actor);
    Pager.show(offset, SESSIONS_PER_PAGE, window -> sessions.find(filter, actor, window), model);
    Map<String, String> sortLinks = new HashMap<>();
    for (String key :
        List.of(
            "id", "pool", "user", "applicationName", "transport", "state", "stateMs", "queries")) {
      String first = key.equals("stateMs") || key.equals("queries") ? "-" + key : key;
      sortLinks.put(
          key,
          Pager.link(
              "sort", !first.equals(filter.sort()) ? first : first.equals(key) ? "-" + key : key));
    }
    model
        .addAttribute("list", queryOf(filter, offset))
        .addAttribute("sortLinks", sortLinks)
        .addAttribute("selection", selection)
        .addAttribute("filter", filter);
    model
        .addAttribute("poolNames", pools.names(filter.pool()))
        .addAttribute("states", ClientState.values());
    return "sessions";
  }

  @GetMapping("/sessions/{id}")
  String one(
      @PathVariable long id,
      SessionFilter filter,
      @RequestParam(required = false) @Nullable Integer offset,
      @AuthenticationPrincipal Actor actor,
      Model model) {
    model.addAttribute("id", id).addAttribute("list", queryOf(filter, offset));
    try {
      OwnSessions.Whole session = sessions.whole(id);
      model
          .addAttribute("blocked", sessions.blockedBy(session.summary(), actor, MAX_BLOCKED))
          .addAttribute("s", session.summary())
          .addAttribute("d", session.details())
          .addAttribute("bars", timeline(session.details().trail()));
    } catch (Refusal gone) {
      // Sessions end all the time, and the page of one says so.
      if (gone.kind() != Refusal.Kind.NOT_FOUND || !locator.mayHaveExisted(id)) {
        throw gone;
      }
    }
    return "session";
  }

  /** A session's page and its actions carry the place in the list that led to it. */
  private static String queryOf(SessionFilter filter, @Nullable Integer offset) {
    Map<String, String> kept = filter.conditions();
    if (offset != null && offset > 0) {
      kept.put("offset", offset.toString());
    }
    if (filter.sort() != null) {
      kept.put("sort", filter.sort());
    }
    return kept.isEmpty()
        ? ""
        : kept.entrySet().stream()
            .map(each -> each.getKey() + "=" + UriUtils.encode(each.getValue(), UTF_8))
            .collect(joining("&", "?", ""));
  }

  private static List<Bar> timeline(List<SessionSnapshot.Run> trail) {
    Instant now = Instant.now();
    ToDoubleFunction<SessionSnapshot.Run> ago =
        run -> Duration.between(run.startedAt(), now).toNanos() / 1e6;
    ToDoubleFunction<SessionSnapshot.Run> length =
        run -> requireNonNullElse(run.durationMs(), ago.applyAsDouble(run));
    double start = trail.stream().mapToDouble(ago).max().orElse(0);
    double span =
        Math.max(
            0.001,
            trail.stream()
                .mapToDouble(run -> start - ago.applyAsDouble(run) + length.applyAsDouble(run))
                .max()
                .orElse(0));
    return trail.stream()
        .map(
            run ->
                new Bar(
                    run,
                    length.applyAsDouble(run),
                    99 * (start - ago.applyAsDouble(run)) / span,
                    Math.max(1, 99 * length.applyAsDouble(run) / span)))
        .toList();
  }

  @PostMapping("/sessions/{id}/cancel")
  @Needs(value = Role.OPERATOR, action = "session.cancel")
  String cancel(
      @PathVariable long id,
      @RequestParam(required = false) @Nullable Long statementId,
      SessionFilter filter,
      @RequestParam(required = false) @Nullable Integer offset,
      RedirectAttributes flash) {
    String page = "/sessions/" + id + queryOf(filter, offset);
    return switch (sessions.cancelAndWatch(id, statementId)) {
      case STOPPED ->
          Redirects.done(Redirects.ofThePast(flash), "The query that was shown has stopped.", page);
      case NONE_RAN ->
          Redirects.warn(
              Redirects.ofThePast(flash), "No query was running, so none was cancelled.", page);
      case HAD_ENDED ->
          Redirects.warn(
              Redirects.ofThePast(flash),
              "The query that was shown had already ended, so nothing was cancelled.",
              page);
      case STILL_RUNS ->
          Redirects.warn(
              flash,
              "The query still runs: PostgreSQL has not acted on the cancel request. Check the"
                  + " backend, or end the session.",
              page);
    };
  }

  @PostMapping("/sessions/{id}/end")
  @Needs(value = Role.OPERATOR, action = "session.end")
  String end(
      @PathVariable long id,
      SessionFilter filter,
      @RequestParam(required = false) @Nullable Integer offset,
      RedirectAttributes flash) {
    sessions.end(id);
    return Redirects.done(
        flash, "Session " + id + " was ended.", "/sessions" + queryOf(filter, offset));
  }

  @PostMapping("/sessions/end")
  @Needs(value = Role.OPERATOR, action = "session.end", filtersPools = true)
  String endAll(
      SessionFilter filter,
      @RequestParam String ids,
      @RequestParam(required = false) @Nullable Integer offset,
      @AuthenticationPrincipal Actor actor,
      RedirectAttributes flash) {
    Sessions.Outcome ended = sessions.endAll(filter, ids, actor);
    String page = "/sessions" + queryOf(filter, offset);
    return ended.count() == 0
        ? Redirects.warn(Redirects.ofThePast(flash), "Those sessions had already gone.", page)
        : Redirects.done(
            flash,
            "Ended "
                + Spelling.some(ended.count(), "session")
                + " of "
                + ended.applications()
                + ".",
            page);
  }

  @PostMapping("/sessions/cancel")
  @Needs(value = Role.OPERATOR, action = "session.cancel", filtersPools = true)
  String cancelAll(
      SessionFilter filter,
      @RequestParam String ids,
      @RequestParam(required = false) @Nullable Integer offset,
      @RequestParam Map<String, String> fields,
      @AuthenticationPrincipal Actor actor,
      RedirectAttributes flash) {
    Map<String, Long> clocks = new HashMap<>();
    fields.forEach(
        (name, value) -> {
          if (name.startsWith(CLOCK) && value.matches("\\d{1,18}")) {
            clocks.put(name.substring(CLOCK.length()), Long.valueOf(value));
          }
        });
    int count = sessions.cancelAll(filter, ids, clocks.isEmpty() ? null : clocks, actor);
    String page = "/sessions" + queryOf(filter, offset);
    return count == 0
        ? Redirects.warn(
            Redirects.ofThePast(flash),
            "None of the queries that were shown was still running, so nothing was cancelled.",
            page)
        : Redirects.done(
            flash,
            "Sent a cancel request for "
                + Spelling.some(count, "running or waiting statement")
                + ".",
            page);
  }

  @GetMapping("/connections")
  String connections(
      @RequestParam(required = false) @Nullable Long id,
      @RequestParam(required = false) @Nullable String appliance,
      @RequestParam(required = false) @Nullable Integer offset,
      Model model) {
    List<QuicConnections.Snapshot> all =
        sessions.connections(appliance).stream()
            .filter(connection -> id == null || connection.id() == id)
            .toList();
    Map<Long, List<OwnSessions.Cell>> streams =
        sessions.cellsOf(Pager.show(offset, CONNECTIONS_PER_PAGE, window -> window.of(all), model));
    model
        .addAttribute("only", id)
        .addAttribute("streams", streams)
        .addAttribute("states", ClientState.values());
    return "connections";
  }
}
