package dev.pgquiver.admin.pools;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.fleet.AwaitedControls;
import dev.pgquiver.admin.fleet.FleetControls;
import dev.pgquiver.admin.monitoring.FleetPools;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.appliance.engine.BudgetSnapshot;
import dev.pgquiver.core.config.Role;
import io.swagger.v3.oas.annotations.Operation;
import io.swagger.v3.oas.annotations.tags.Tag;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springdoc.core.annotations.ParameterObject;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
@RequestMapping("/api/v1/servers")
@Tag(name = "Pools")
class ServersApi {
  /** The pools that have a backend on the server. */
  record Pools(List<String> pools) {}

  private final FleetPools statuses;
  private final FleetControls controls;
  private final AwaitedControls awaited;

  ServersApi(FleetPools statuses, FleetControls controls, AwaitedControls awaited) {
    this.statuses = statuses;
    this.controls = controls;
    this.awaited = awaited;
  }

  @GetMapping
  @Operation(
      summary = "Each database server, with its budget and the connections of all pools to it")
  Page<BudgetSnapshot> servers(
      @RequestParam(required = false) @Nullable String appliance,
      @ParameterObject Page.Window window) {
    return window.of(statuses.servers(appliance));
  }

  @PostMapping("/{address}/pause")
  @Needs(value = Role.OPERATOR, action = "pool.pause")
  @Operation(
      summary = "Pause all pools of a server; returns once their running transactions have ended")
  Pools pause(@PathVariable String address, @RequestParam(defaultValue = "60") int timeoutSeconds) {
    List<String> pools = audited(controls.poolsOn(address));
    awaited.pause(pools, PoolsApi.limit(timeoutSeconds));
    return new Pools(pools);
  }

  @PostMapping("/{address}/resume")
  @Needs(value = Role.OPERATOR, action = "pool.resume")
  @Operation(summary = "Resume all pools of a server")
  Pools resume(@PathVariable String address) {
    List<String> pools = audited(controls.poolsOn(address));
    controls.resume(pools);
    return new Pools(pools);
  }

  /** Each pool gets an event of its own. */
  static List<String> audited(List<String> pools) {
    AuditEntry.current().ifPresent(entry -> entry.in(pools));
    return pools;
  }
}
