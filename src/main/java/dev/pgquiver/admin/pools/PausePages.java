package dev.pgquiver.admin.pools;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.fleet.AwaitedControls;
import dev.pgquiver.admin.fleet.FleetControls;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Redirects;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import java.time.Duration;
import java.util.List;
import org.springframework.stereotype.Controller;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;
import org.springframework.web.util.UriUtils;

/** The buttons that hold a pool's clients back, or let them go on. */
@Controller
public class PausePages {
  /**
   * Most transactions end in this time. After it, the pool's page shows what the pause waits for.
   */
  private static final Duration PAUSE_WATCHED = Duration.ofSeconds(3);

  private final FleetControls controls;
  private final AwaitedControls awaited;

  PausePages(FleetControls controls, AwaitedControls awaited) {
    this.controls = controls;
    this.awaited = awaited;
  }

  @PostMapping("/pools/{name}/{action:pause|resume|reconnect|enable}")
  @Needs(value = Role.OPERATOR, action = "pool.{action}")
  String act(@PathVariable String name, @PathVariable String action, RedirectAttributes flash) {
    String page = "/pools/" + UriUtils.encode(name, UTF_8);
    return switch (action) {
      case "pause" -> pause(List.of(name), "The pool is paused.", page, flash);
      case "resume" -> {
        controls.resume(List.of(name));
        yield Redirects.done(flash, "The pool is resumed.", page);
      }
      case "enable" -> {
        controls.setDisabled(name, false);
        yield Redirects.done(flash, "The pool is enabled.", page);
      }
      default -> {
        controls.reconnect(List.of(name));
        yield Redirects.done(flash, "Each server connection is replaced once it is free.", page);
      }
    };
  }

  @PostMapping("/servers/{address}/{action:pause|resume}")
  @Needs(value = Role.OPERATOR, action = "pool.{action}")
  String actOnServer(
      @PathVariable String address, @PathVariable String action, RedirectAttributes flash) {
    List<String> pools = ServersApi.audited(controls.poolsOn(address));
    if (action.equals("pause")) {
      return pause(pools, "All pools of " + address + " are paused.", "/pools", flash);
    }
    controls.resume(pools);
    return Redirects.done(flash, "All pools of " + address + " are resumed.", "/pools");
  }

  private String pause(List<String> pools, String done, String page, RedirectAttributes flash) {
    try {
      awaited.pause(pools, PAUSE_WATCHED);
    } catch (Refusal unfinished) {
      if (unfinished.kind() != Refusal.Kind.CONFLICT) {
        throw unfinished;
      }
      if (pools.stream().anyMatch(controls.pausing()::containsKey)) {
        return Redirects.warn(
            flash, "The pause is in force, but still waits for running transactions to end.", page);
      }
      if (!pools.stream().allMatch(controls::isPaused)) {
        return Redirects.warn(flash, "Somebody has lifted the pause while it waited.", page);
      }
    }
    return Redirects.done(flash, done, page);
  }
}
