package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.frontend.SessionActivity;
import dev.pgquiver.appliance.pool.LoginPool;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.ServerPool;
import dev.pgquiver.core.session.SessionStatus;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;

/**
 * What is sampled all day long, and so must cost little for each idle pool.
 *
 * @param traffic by the id of each pool
 */
public record Load(
    Map<Long, TrafficTotals> traffic, int clients, int waiting, int busyServers, int idleServers) {
  static Load of(Collection<Pool> pools, Collection<SessionActivity> sessions) {
    Map<Long, TrafficTotals> traffic = new HashMap<>(2 * pools.size());
    int busy = 0;
    int idle = 0;
    for (Pool pool : pools) {
      traffic.put(pool.id, TrafficTotals.of(pool.stats));
      for (LoginPool login : pool.loginPools()) {
        for (ServerPool servers : login.serverPools()) {
          int free = servers.open() == 0 ? 0 : servers.idle();
          idle += free;
          busy += Math.max(0, servers.open() - servers.opening() - free);
        }
      }
    }
    int clients = 0;
    int waiting = 0;
    for (SessionActivity session : sessions) {
      clients += session.pool() == null ? 0 : 1;
      waiting += session.state() == SessionStatus.WAITING ? 1 : 0;
    }
    return new Load(traffic, clients, waiting, busy, idle);
  }
}
