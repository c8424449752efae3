package dev.pgquiver.appliance.backend;

import dev.pgquiver.appliance.invalidation.Invalidations;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.transport.HostPort;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/** The servers behind all pools, each with its budget and its health. Any thread may use it. */
public final class DatabaseServers {
  public final Invalidations invalidations = new Invalidations();

  public final FleetLease lease = new FleetLease();

  /** Decides how much of a server's budget this appliance may use. */
  public interface Sharing {
    /** Without a budget, that is {@link Integer#MAX_VALUE}. */
    void configure(DatabaseServer server, int budget);
  }

  private volatile Sharing sharing =
      (server, budget) -> server.budget().setLimit(budget, budget, 1);
  private final Threads threads;
  private final Map<HostPort, DatabaseServer> servers = new ConcurrentHashMap<>();

  /** By what its members have in common. Confined to the monitor loop. */
  private final Map<Object, SharedHealth> healths = new HashMap<>();

  public DatabaseServers(Threads threads) {
    this.threads = threads;
  }

  public DatabaseServer of(String host, int port) {
    return servers.computeIfAbsent(
        addressOf(host, port),
        address -> new DatabaseServer(address, threads, invalidations::publish));
  }

  private static HostPort addressOf(String host, int port) {
    return new HostPort(host.toLowerCase(Locale.ROOT), port);
  }

  public void shareWith(Sharing fleet) {
    sharing = fleet;
  }

  public Collection<DatabaseServer> all() {
    return servers.values();
  }

  /** Call it before the pools follow a configuration, so that they start within its budgets. */
  public void configure(Config config) {
    Map<DatabaseServer, Integer> limits = new HashMap<>();
    config
        .servers()
        .forEach(server -> limits.put(of(server.host(), server.port()), server.maxConnections()));
    all()
        .forEach(
            server -> sharing.configure(server, limits.getOrDefault(server, Integer.MAX_VALUE)));
    Set<HostPort> named =
        config
            .allBackends()
            .map(backend -> addressOf(backend.host(), backend.port()))
            .collect(Collectors.toSet());
    all()
        .removeIf(
            server ->
                !named.contains(server.address())
                    && !limits.containsKey(server)
                    && server.budget().quota().used() == 0);
  }

  /** Has a backend checked with the others on its server, and at once if it never was. */
  void enrol(HealthCheck check, long now) {
    assert threads.monitorLoop().inEventLoop();
    Object key = check.sharingKey();
    SharedHealth health =
        healths.computeIfAbsent(key, same -> new SharedHealth(check.backend.server(), now));
    if (!key.equals(check.enrolledAs)) {
      Optional.ofNullable(healths.get(check.enrolledAs)).ifPresent(former -> former.remove(check));
      check.enrolledAs = key;
      health.add(check);
    }
    health.hurry(check, now);
  }

  /** Call it ten times a second on the monitor loop. */
  public void tick(long now) {
    assert threads.monitorLoop().inEventLoop();
    for (DatabaseServer server : servers.values()) {
      server.addresses.tick(now);
      server.budget().tick(now);
      server.watch.tick(now);
    }
    healths.values().removeIf(SharedHealth::isEmpty);
    List.copyOf(healths.values()).forEach(health -> health.tick(now));
  }
}
