package dev.pgquiver.admin.api;

import dev.pgquiver.admin.service.Page;
import dev.pgquiver.admin.service.Sessions;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.QuicConnections;
import dev.pgquiver.engine.SessionSnapshot;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.tags.Tag;
import org.springdoc.core.annotations.ParameterObject;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1")
@Tag(name = "Sessions")
class SessionsApi {
  private final Sessions sessions;
  private final Engine engine;

  SessionsApi(Sessions sessions, Engine engine) {
    this.sessions = sessions;
    this.engine = engine;
  }

  @GetMapping("/sessions")
  @Operation(summary = "Sessions, filtered, sorted and paged")
  Page<SessionSnapshot.Summary> sessions(
      @ParameterObject Sessions.Filter filter, @ParameterObject Page.Window window) {
    return sessions.find(filter, window);
  }

  @GetMapping("/sessions/{id}")
  @Operation(summary = "One session, with its settings, statements and trail")
  Sessions.Full session(@PathVariable long id) {
    return sessions.get(id);
  }

  @PostMapping("/sessions/{id}/cancel")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Cancel the running or waiting query")
  void cancel(@PathVariable long id) {
    engine.cancel(id);
  }

  @DeleteMapping("/sessions/{id}")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "End a session with SQLSTATE 57P01")
  void end(@PathVariable long id) {
    engine.end(id);
  }

  @GetMapping("/connections")
  @Operation(summary = "QUIC connections")
  Page<QuicConnections.Snapshot> connections(@ParameterObject Page.Window window) {
    return window.of(engine.connections());
  }
}
