package dev.pgquiver.admin.monitoring;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.Sample;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.usage.SlowQuery;
import dev.pgquiver.core.config.Role;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.tags.Tag;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springdoc.core.annotations.ParameterObject;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1")
@Tag(name = "Monitoring")
class MonitoringApi {
  private final PoolStatuses statuses;
  private final Diagnosis diagnosis;
  private final EventLog events;
  private final Usage usage;
  private final History history;

  MonitoringApi(
      PoolStatuses statuses, Diagnosis diagnosis, EventLog events, Usage usage, History history) {
    this.statuses = statuses;
    this.diagnosis = diagnosis;
    this.events = events;
    this.usage = usage;
    this.history = history;
  }

  @GetMapping("/problems")
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(summary = "What the overview warns of, the gravest first")
  Page<Problem> problems(
      @AuthenticationPrincipal Actor actor, @ParameterObject Page.Window window) {
    return window.of(
        diagnosis.problems(statuses.count()).stream()
            .filter(problem -> actor.reaches(requireNonNullElse(problem.pool(), "")))
            .toList());
  }

  @GetMapping("/events")
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(
      summary =
          "What operators did, and what happened to logins, backends and sessions, newest first")
  Page<EventStore.Entry> events(
      @ParameterObject EventStore.Filter filter,
      @AuthenticationPrincipal Actor actor,
      @ParameterObject Page.Window window) {
    EventStore.Found found = events.find(filter, actor.pools(), window.from(), window.size());
    return new Page<>(found.entries(), found.total());
  }

  @GetMapping("/usage")
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(
      summary = "What has used the servers, the most time first",
      description = "by is statement, application or user; window is 5m, 1h or 24h.")
  Page<Usage.Line> usage(
      @ParameterObject Usage.Query query,
      @AuthenticationPrincipal Actor actor,
      @ParameterObject Page.Window window) {
    return window.of(usage.find(query, actor));
  }

  @GetMapping("/slow")
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(summary = "The slow log, newest first")
  Page<SlowQuery> slow(
      @RequestParam(required = false) @Nullable String pool,
      @AuthenticationPrincipal Actor actor,
      @ParameterObject Page.Window window) {
    return window.of(usage.slow(pool, actor));
  }

  @GetMapping("/samples")
  @Operation(summary = "The overview's charts, oldest first", description = "window is 1h or 24h.")
  Page<Sample> samples(@RequestParam(defaultValue = "1h") String window) {
    List<Sample> all = history.over(window);
    return new Page<>(all, all.size());
  }
}
