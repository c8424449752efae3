package dev.pgquiver.admin.monitoring;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.admin.store.EventStore;
import dev.pgquiver.admin.store.Found;
import dev.pgquiver.admin.store.Sample;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.core.config.Role;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.tags.Tag;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springdoc.core.annotations.ParameterObject;
import org.springframework.http.HttpStatus;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1")
@Tag(name = "Monitoring")
class MonitoringApi {
  private final FleetPools pools;
  private final Appliances appliances;
  private final EventLog events;
  private final Usage usage;
  private final Charts charts;
  private final CacheAdvice advice;

  MonitoringApi(
      FleetPools pools,
      Appliances appliances,
      EventLog events,
      Usage usage,
      Charts charts,
      CacheAdvice advice) {
    this.advice = advice;
    this.pools = pools;
    this.appliances = appliances;
    this.events = events;
    this.usage = usage;
    this.charts = charts;
  }

  @GetMapping("/appliances")
  @Operation(summary = "The appliances of the fleet, with the version, state and load of each")
  Page<Appliances.Shown> appliances(@ParameterObject Page.Window window) {
    return window.of(appliances.list());
  }

  @DeleteMapping("/appliances/{name}")
  @Needs(value = Role.ADMIN, action = "appliance.remove")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Stop expecting an appliance that is silent")
  void remove(@PathVariable String name) {
    appliances.remove(name);
  }

  @GetMapping("/problems")
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(summary = "What the overview warns of, the gravest first")
  Page<Problem> problems(
      @RequestParam(required = false) @Nullable String appliance,
      @AuthenticationPrincipal Actor actor,
      @ParameterObject Page.Window window) {
    return window.of(
        pools.problems("", appliance).stream()
            .filter(
                problem ->
                    problem.kind() == Problem.Kind.APPLIANCE_SILENT
                        || actor.reaches(requireNonNullElse(problem.pool(), "")))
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
    Found<EventStore.Entry> found =
        events.find(filter, actor.pools(), window.from(), window.size());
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

  @GetMapping("/usage/tables")
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(summary = "The tables whose caching would save the most round trips")
  Page<CacheAdvice.Table> tables(
      @ParameterObject Usage.Query query, @AuthenticationPrincipal Actor actor) {
    List<CacheAdvice.Table> tables = advice.find(query, actor);
    return new Page<>(tables, tables.size());
  }

  @GetMapping("/slow")
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(summary = "The slow log, newest first")
  Page<Usage.Slow> slow(
      @RequestParam(required = false) @Nullable String pool,
      @RequestParam(required = false) @Nullable String appliance,
      @AuthenticationPrincipal Actor actor,
      @ParameterObject Page.Window window) {
    return window.of(usage.slow(pool, appliance, actor));
  }

  @GetMapping("/samples")
  @Operation(summary = "The overview's charts, oldest first", description = "window is 1h or 24h.")
  Page<Sample> samples(
      @RequestParam(defaultValue = "1h") String window,
      @RequestParam(required = false) @Nullable String appliance) {
    List<Sample> all = charts.over(window, 0, appliance);
    return new Page<>(all, all.size());
  }
}
