package dev.pgquiver.admin.fleet;

import dev.pgquiver.admin.audit.AuditEntry;
import dev.pgquiver.admin.audit.EventLog;
import dev.pgquiver.core.config.Spelling;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.springframework.stereotype.Component;

/**
 * The controls that are in force at once, and then wait for their effect. Their event is written
 * before that wait: clients feel them from then on, and they stay in force if it runs out.
 */
@Component
public class AwaitedControls {
  private final FleetControls controls;
  private final EventLog events;

  AwaitedControls(FleetControls controls, EventLog events) {
    this.controls = controls;
    this.events = events;
  }

  /** Holds new transactions back, and waits for the running ones. */
  public void pause(List<String> pools, Duration limit) {
    controls.pause(pools);
    Map<String, Integer> running = controls.pausing();
    AuditEntry.current()
        .ifPresent(
            entry -> {
              if (pools.stream().anyMatch(running::containsKey)) {
                entry.also("in force").inEach(waits(pools, running));
              }
              entry.record(events);
            });
    controls.awaitPaused(pools, limit);
  }

  private static Map<String, String> waits(List<String> pools, Map<String, Integer> running) {
    return pools.stream()
        .filter(running::containsKey)
        .collect(
            Collectors.toMap(
                pool -> pool,
                pool ->
                    "it waits for "
                        + Spelling.some(running.getOrDefault(pool, 0), "running transaction")));
  }

  /** Takes a backend out of service, and waits for its connections to close. */
  public void drain(String pool, String backend, Duration limit) {
    controls.setDrained(pool, backend, true);
    AuditEntry.current().ifPresent(entry -> entry.record(events));
    controls.awaitClosed(List.of(pool), limit);
  }
}
