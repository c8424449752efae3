package dev.pgquiver.admin.web;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.service.Page;
import dev.pgquiver.admin.service.Sessions;
import dev.pgquiver.engine.ClientState;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.PoolSnapshot;
import dev.pgquiver.engine.QuicConnections;
import dev.pgquiver.engine.Refusal;
import dev.pgquiver.engine.SessionSnapshot;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;
import org.springframework.web.servlet.support.ServletUriComponentsBuilder;
import org.springframework.web.util.UriComponents;

@Controller
class SessionPages {
  private static final int CONNECTIONS_PER_PAGE = 20;
  private static final int SESSIONS_PER_PAGE = 50;

  /** A statement on the timeline. Its place and width are percentages. */
  public record Bar(SessionSnapshot.Run run, double left, double width) {}

  /** Links to the neighbouring pages of a list, where there are any. */
  public record Pager(
      int first, int last, int total, @Nullable String previous, @Nullable String next) {
    static Pager of(Page.Window window, Page<?> page) {
      int last = window.from() + page.items().size();
      return new Pager(
          Math.min(last, window.from() + 1),
          last,
          page.total(),
          window.from() == 0 ? null : link("offset", Math.max(0, window.from() - window.size())),
          last >= page.total() ? null : link("offset", last));
    }
  }

  private final Sessions sessions;
  private final Engine engine;

  SessionPages(Sessions sessions, Engine engine) {
    this.sessions = sessions;
    this.engine = engine;
  }

  /** This page's address with one parameter changed. */
  private static String link(String parameter, Object value) {
    UriComponents address =
        ServletUriComponentsBuilder.fromCurrentRequest()
            .replaceQueryParam("offset")
            .replaceQueryParam(parameter, value)
            .build();
    return address.getPath() + "?" + address.getQuery();
  }

  @GetMapping("/sessions")
  String list(
      Sessions.Filter filter,
      @RequestParam(required = false) @Nullable Integer offset,
      Model model) {
    Page.Window window = new Page.Window(offset, SESSIONS_PER_PAGE);
    Page<SessionSnapshot.Summary> page = sessions.find(filter, window);
    Map<String, String> sortLinks = new HashMap<>();
    for (String key :
        List.of(
            "id", "pool", "user", "applicationName", "transport", "state", "stateMs", "queries")) {
      String first = key.equals("stateMs") || key.equals("queries") ? "-" + key : key;
      sortLinks.put(
          key,
          link("sort", !first.equals(filter.sort()) ? first : first.equals(key) ? "-" + key : key));
    }
    model
        .addAttribute("sessions", page.items())
        .addAttribute("pager", Pager.of(window, page))
        .addAttribute("sortLinks", sortLinks)
        .addAttribute("filter", filter);
    model
        .addAttribute("poolNames", engine.pools().stream().map(PoolSnapshot::name).toList())
        .addAttribute("states", ClientState.values());
    return "sessions";
  }

  @GetMapping("/sessions/{id}")
  String one(
      @PathVariable long id,
      @RequestHeader(name = "HX-Request", defaultValue = "false") boolean refresh,
      Model model) {
    model.addAttribute("id", id);
    try {
      Sessions.Full session = sessions.get(id);
      model
          .addAttribute("s", session.summary())
          .addAttribute("d", session.details())
          .addAttribute("bars", timeline(session.details().trail()));
    } catch (Refusal gone) {
      // Sessions end all the time, and a page that watched one says so in place.
      if (!refresh) {
        throw gone;
      }
    }
    return "session";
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
                    99 * (start - ago.applyAsDouble(run)) / span,
                    Math.max(1, 99 * length.applyAsDouble(run) / span)))
        .toList();
  }

  @PostMapping("/sessions/{id}/cancel")
  String cancel(@PathVariable long id, RedirectAttributes flash) {
    engine.cancel(id);
    return PageAdvice.done(flash, "The cancel request was delivered.", "/sessions/" + id);
  }

  @PostMapping("/sessions/{id}/end")
  String end(@PathVariable long id, RedirectAttributes flash) {
    engine.end(id);
    return PageAdvice.done(flash, "Session " + id + " was ended.", "/sessions");
  }

  @GetMapping("/connections")
  String connections(@RequestParam(required = false) @Nullable Integer offset, Model model) {
    Page.Window window = new Page.Window(offset, CONNECTIONS_PER_PAGE);
    Page<QuicConnections.Snapshot> page = window.of(engine.connections());
    Map<Long, List<SessionSnapshot>> streams = new HashMap<>();
    page.items().forEach(connection -> streams.put(connection.id(), new ArrayList<>()));
    engine
        .sessions()
        .forEach(
            session -> {
              List<SessionSnapshot> siblings = streams.get(session.connectionId());
              if (siblings != null) {
                siblings.add(session);
              }
            });
    streams.values().forEach(cells -> cells.sort(Comparator.comparingLong(SessionSnapshot::id)));
    model
        .addAttribute("connections", page.items())
        .addAttribute("streams", streams)
        .addAttribute("pager", Pager.of(window, page))
        .addAttribute("states", ClientState.values());
    return "connections";
  }
}
