package dev.pgquiver.server;

import dev.pgquiver.config.Config;
import dev.pgquiver.pool.backend.Invalidation;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.transport.HostPort;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Passes what pools find out on to sessions and edges. One outage is an event in each of thousands
 * of pools, so those that come together are dealt with together.
 */
public final class Invalidations implements Consumer<Invalidation> {
  private final ClientRegistry registry;
  private Set<Invalidation> pending = new HashSet<>();

  public Invalidations(ClientRegistry registry) {
    this.registry = registry;
  }

  @Override
  public synchronized void accept(Invalidation event) {
    if (pending.isEmpty() && !registry.threads.monitorLoop().isShuttingDown()) {
      registry.threads.monitorLoop().execute(this::passOn);
    }
    pending.add(event);
  }

  private synchronized Set<Invalidation> takeAll() {
    Set<Invalidation> taken = pending;
    pending = new HashSet<>();
    return taken;
  }

  private void passOn() {
    Set<HostPort> servers = new HashSet<>();
    boolean all = false;
    Set<String> named = new HashSet<>();
    Set<String> outages = new HashSet<>();
    for (Invalidation event : takeAll()) {
      if (event instanceof Invalidation.ServerChanged changed) {
        servers.add(changed.server());
        all = true;
      } else if (event instanceof Invalidation.RolesChanged changed) {
        servers.add(changed.server());
      } else if (event instanceof Invalidation.LoginsChanged changed) {
        named.add(changed.pool());
      } else if (event instanceof Invalidation.OutageChanged changed) {
        named.add(changed.pool());
        outages.add(changed.pool());
      }
    }
    // An edge also remembers logins to pools that the wildcard has since let go.
    boolean everyEdge = all || named.contains(Config.WILDCARD);
    Set<Long> ids =
        registry.directory.pools().stream()
            .filter(pool -> named.contains(pool.name()))
            .map(pool -> pool.id)
            .collect(Collectors.toSet());
    registry.links().stream()
        .filter(link -> everyEdge || link.lease.pools.stream().anyMatch(ids::contains))
        .forEach(link -> link.tell(EdgeProtocol.FORGET_GRANTS));
    registry.endEpochs(
        registry.directory.pools().stream()
            .filter(
                pool ->
                    pool.backends.all().stream()
                        .anyMatch(on -> servers.contains(on.server().address())))
            .toList());
    if (!outages.isEmpty()) {
      registry.review(session -> session.pool() != null && outages.contains(session.pool().name()));
    }
  }
}
