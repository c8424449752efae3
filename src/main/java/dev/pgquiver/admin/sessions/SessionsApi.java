package dev.pgquiver.admin.sessions;

import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.engine.QuicConnections;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.Parameter;
import io.swagger.v3.oas.annotations.tags.Tag;
import jakarta.servlet.http.HttpServletRequest;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springdoc.core.annotations.ParameterObject;
import org.springframework.http.HttpStatus;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1")
@Tag(name = "Sessions")
class SessionsApi {
  private static final String WHOLESALE =
      "Without a filter, it needs all=true. A filter that is unknown or empty is refused.";

  record Count(int count) {}

  private final Sessions sessions;

  SessionsApi(Sessions sessions) {
    this.sessions = sessions;
  }

  @GetMapping("/sessions")
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(summary = "Sessions, filtered, sorted and paged")
  Page<SessionSnapshot.Summary> sessions(
      @ParameterObject SessionFilter filter,
      @AuthenticationPrincipal Actor actor,
      @ParameterObject Page.Window window) {
    return sessions.find(filter, actor, window);
  }

  @PostMapping("/sessions/cancel")
  @Needs(value = Role.OPERATOR, action = "session.cancel", filtersPools = true)
  @Operation(
      summary = "Cancel the queries of all sessions that match a filter",
      description = WHOLESALE)
  Count cancelAll(
      @ParameterObject SessionFilter filter,
      @AuthenticationPrincipal Actor actor,
      HttpServletRequest request) {
    return new Count(sessions.cancelAll(meant(filter, request), null, null, actor));
  }

  @DeleteMapping("/sessions")
  @Needs(value = Role.OPERATOR, action = "session.end", filtersPools = true)
  @Operation(summary = "End all sessions that match a filter", description = WHOLESALE)
  Count endAll(
      @ParameterObject SessionFilter filter,
      @AuthenticationPrincipal Actor actor,
      HttpServletRequest request) {
    return new Count(sessions.endAll(meant(filter, request), null, actor).count());
  }

  /** A condition that is misspelt, or an empty variable in a script, would widen it. */
  private static SessionFilter meant(SessionFilter filter, HttpServletRequest request) {
    Set<String> given = filter.conditions().keySet();
    for (String name : request.getParameterMap().keySet()) {
      if (!given.contains(name) && !name.equals("all") && !name.equals("sort")) {
        throw new InvalidConfig(name, "is empty, or is no filter of sessions; nothing was done");
      }
    }
    if (given.isEmpty() && !"true".equals(request.getParameter("all"))) {
      throw new InvalidConfig("all", "is missing; give a filter, or all=true for every session");
    }
    return filter;
  }

  @GetMapping("/sessions/{id}")
  @Operation(summary = "One session, with its settings, statements and trail")
  Sessions.Full session(@PathVariable long id, @AuthenticationPrincipal Actor actor) {
    return sessions.get(id, actor);
  }

  @PostMapping("/sessions/{id}/cancel")
  @Needs(value = Role.OPERATOR, action = "session.cancel")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Cancel the running or waiting query")
  void cancel(
      @PathVariable long id,
      @Parameter(
              description = "As the session gave it. If that statement has ended, this gives 409.")
          @RequestParam(required = false)
          @Nullable Long statementId,
      HttpServletRequest request) {
    if (statementId == null && request.getParameter("statementId") != null) {
      throw new InvalidConfig("statementId", "is empty; nothing was done");
    }
    if (statementId == null) {
      sessions.cancel(id);
    } else if (!sessions.cancelAndWatch(id, statementId).wasSent()) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "that statement has ended, so nothing was cancelled; read the session again for its"
              + " present statementId");
    }
  }

  @DeleteMapping("/sessions/{id}")
  @Needs(value = Role.OPERATOR, action = "session.end")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "End a session with SQLSTATE 57P01")
  void end(@PathVariable long id) {
    sessions.end(id);
  }

  @GetMapping("/connections")
  @Operation(summary = "QUIC connections")
  Page<QuicConnections.Snapshot> connections(
      @RequestParam(required = false) @Nullable String appliance,
      @ParameterObject Page.Window window) {
    return window.of(sessions.connections(appliance));
  }
}
