package dev.pgquiver.admin.pools;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.admin.configuration.Configuration;
import dev.pgquiver.admin.configuration.Configuration.Intent;
import dev.pgquiver.admin.configuration.DryRun;
import dev.pgquiver.admin.fleet.AwaitedControls;
import dev.pgquiver.admin.fleet.FleetControls;
import dev.pgquiver.admin.monitoring.FleetPools;
import dev.pgquiver.admin.monitoring.PoolStatus;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.engine.TrialResult;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Passwords;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.Parameter;
import io.swagger.v3.oas.annotations.media.Content;
import io.swagger.v3.oas.annotations.media.Schema;
import io.swagger.v3.oas.annotations.responses.ApiResponse;
import io.swagger.v3.oas.annotations.tags.Tag;
import java.security.Principal;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.security.core.annotation.AuthenticationPrincipal;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1/pools")
@Tag(name = "Pools")
class PoolsApi {
  private static final int MAX_WAIT_SECONDS = 3_600;

  private final Configuration configuration;
  private final FleetPools statuses;
  private final FleetControls controls;
  private final AwaitedControls awaited;

  PoolsApi(
      Configuration configuration,
      FleetPools statuses,
      FleetControls controls,
      AwaitedControls awaited) {
    this.configuration = configuration;
    this.statuses = statuses;
    this.controls = controls;
    this.awaited = awaited;
  }

  record NamedPool(String name, @JsonUnwrapped PoolConfig config, PoolStatus status) {}

  /** {@code pauseWaitsFor} counts the transactions that still run in a pause, on all appliances. */
  record LiveStatus(@JsonUnwrapped PoolStatus status, int pauseWaitsFor) {}

  @GetMapping
  @Needs(value = Role.VIEWER, filtersPools = true)
  @Operation(summary = "All pools, with their configuration and status")
  Page<NamedPool> list(
      @Parameter(description = "true: also those that the wildcard has made")
          @RequestParam(defaultValue = "false")
          boolean wildcard,
      @RequestParam(required = false) @Nullable String appliance,
      @AuthenticationPrincipal Actor actor) {
    Config config = Passwords.hidden(configuration.current());
    List<NamedPool> all =
        statuses.pools(appliance).stream()
            .filter(status -> (wildcard || !status.fromWildcard()) && actor.reaches(status.name()))
            .flatMap(
                status ->
                    Stream.ofNullable(config.serving(status.name()))
                        .map(pool -> new NamedPool(status.name(), pool, status)))
            .toList();
    return new Page<>(all, all.size());
  }

  @GetMapping("/{name}")
  @Operation(summary = "A pool's configuration, without passwords")
  ResponseEntity<PoolConfig> get(@PathVariable String name) {
    return reply(HttpStatus.OK, configuration.current(), name);
  }

  @PutMapping("/{name}")
  @Needs(value = Role.ADMIN, action = "pool.put")
  @Operation(
      summary = "Create or replace a pool",
      description =
          "A user sent without a password keeps the one it has. If-None-Match: * only creates.")
  @ApiResponse(
      responseCode = "200",
      description = "The pool or, with dryRun, the differences",
      content = @Content(schema = @Schema(oneOf = {PoolConfig.class, DryRun.class})))
  ResponseEntity<?> put(
      @PathVariable String name,
      @RequestBody PoolConfig pool,
      @RequestHeader(name = "If-Match", required = false) @Nullable String ifMatch,
      @RequestHeader(name = "If-None-Match", required = false) @Nullable String ifNoneMatch,
      @Parameter(description = DryRun.HELP) @RequestParam(required = false) @Nullable String dryRun,
      Principal author) {
    if (DryRun.isAsked(dryRun)) {
      return DryRun.reply(configuration.tryPool(name, pool, ifMatch, "*".equals(ifNoneMatch)));
    }
    HttpStatus status =
        configuration.current().pools().containsKey(name) ? HttpStatus.OK : HttpStatus.CREATED;
    return reply(
        status,
        "*".equals(ifNoneMatch)
            ? configuration.createPool(name, pool, author.getName())
            : configuration.putPool(name, pool, new Intent(author.getName(), ifMatch)),
        name);
  }

  private ResponseEntity<PoolConfig> reply(HttpStatus status, Config config, String name) {
    return ResponseEntity.status(status)
        .eTag(configuration.etag(Configuration.poolOf(config, name)))
        .body(Configuration.poolOf(Passwords.hidden(config), name));
  }

  @DeleteMapping("/{name}")
  @Needs(value = Role.ADMIN, action = "pool.delete")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Delete a pool; its sessions end after their transactions")
  void delete(
      @PathVariable String name,
      @RequestHeader(name = "If-Match", required = false) @Nullable String ifMatch,
      Principal author) {
    configuration.deletePool(name, new Intent(author.getName(), ifMatch));
  }

  @GetMapping("/{name}/status")
  @Operation(summary = "Clients, servers and the health of backends")
  LiveStatus status(
      @PathVariable String name, @RequestParam(required = false) @Nullable String appliance) {
    return new LiveStatus(
        statuses.find(name, appliance).orElseThrow(() -> Refusal.noSuch("pool", name)).status(),
        controls.pausing().getOrDefault(name, 0));
  }

  /** Null for a pool of the wildcard's that has gone while it was paused. */
  private @Nullable PoolStatus status(String name) {
    return statuses.find(name, null).map(FleetPools.Report::status).orElse(null);
  }

  @PostMapping("/{name}/test")
  @Needs(value = Role.ADMIN, action = "pool.test")
  @Operation(summary = "Log in to the backends of the pool in the body, without saving it")
  Page<TrialResult> test(@PathVariable String name, @RequestBody PoolConfig pool) {
    List<TrialResult> trials = configuration.test(name, pool);
    return new Page<>(trials, trials.size());
  }

  @PostMapping("/{name}/pause")
  @Needs(value = Role.OPERATOR, action = "pool.pause")
  @Operation(summary = "Hold new transactions back; returns once the running ones have ended")
  @Nullable PoolStatus pause(
      @PathVariable String name, @RequestParam(defaultValue = "60") int timeoutSeconds) {
    awaited.pause(List.of(name), limit(timeoutSeconds));
    return status(name);
  }

  @PostMapping("/{name}/resume")
  @Needs(value = Role.OPERATOR, action = "pool.resume")
  @Operation(summary = "Let waiting clients go on")
  @Nullable PoolStatus resume(@PathVariable String name) {
    controls.resume(List.of(name));
    return status(name);
  }

  @PostMapping("/{name}/reconnect")
  @Needs(value = Role.OPERATOR, action = "pool.reconnect")
  @Operation(summary = "Replace each server connection as soon as it is free")
  @Nullable PoolStatus reconnect(@PathVariable String name) {
    controls.reconnect(List.of(name));
    return status(name);
  }

  @DeleteMapping("/{name}/cache")
  @Needs(value = Role.OPERATOR, action = "pool.empty_cache")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  @Operation(summary = "Have the edges drop the results that they hold")
  void emptyCache(@PathVariable String name) {
    controls.emptyCache(name);
  }

  @PostMapping("/{name}/{switch:disable|enable}")
  @Needs(value = Role.OPERATOR, action = "pool.{action}")
  @Operation(summary = "Turn new clients away, or take them again")
  @Nullable PoolStatus setDisabled(
      @PathVariable String name, @PathVariable("switch") String action) {
    controls.setDisabled(name, action.equals("disable"));
    return status(name);
  }

  @PostMapping("/{name}/backends/{backend}/drain")
  @Needs(value = Role.OPERATOR, action = "backend.drain")
  @Operation(summary = "Take a backend out of service; returns once its connections are closed")
  @Nullable PoolStatus drain(
      @PathVariable String name,
      @PathVariable String backend,
      @RequestParam(defaultValue = "60") int timeoutSeconds) {
    awaited.drain(name, backend, limit(timeoutSeconds));
    return status(name);
  }

  @PostMapping("/{name}/backends/{backend}/undrain")
  @Needs(value = Role.OPERATOR, action = "backend.undrain")
  @Operation(summary = "Put a drained backend back in service")
  @Nullable PoolStatus undrain(@PathVariable String name, @PathVariable String backend) {
    controls.setDrained(name, backend, false);
    return status(name);
  }

  static Duration limit(int seconds) {
    if (seconds < 0 || seconds > MAX_WAIT_SECONDS) {
      throw new InvalidConfig("timeoutSeconds", "must be from 0 to " + MAX_WAIT_SECONDS);
    }
    return Duration.ofSeconds(seconds);
  }
}
