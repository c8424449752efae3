package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.frontend.SessionActivity;
import dev.pgquiver.appliance.pool.LoginPool;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.ServerPool;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.session.SessionStatus;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;

/** The clients and connections of one server login in one pool, which PgBouncer calls a pool. */
public record LoginSnapshot(
    String pool,
    PoolConfig.Mode mode,
    String user,
    int clients,
    long waiting,
    long longestWaitMicros,
    long cancelling,
    int servers,
    int idleServers,
    int openingServers) {

  static List<LoginSnapshot> all(List<Pool> pools, Collection<SessionActivity> sessions) {
    Map<LoginPool, List<SessionActivity>> clients = new HashMap<>();
    for (SessionActivity session : sessions) {
      LoginPool login = session.details().loginPool();
      if (login != null) {
        clients.computeIfAbsent(login, key -> new ArrayList<>()).add(session);
      }
    }
    List<LoginSnapshot> all = new ArrayList<>();
    for (Pool pool : pools) {
      pool.loginPools()
          .forEach(login -> all.add(of(pool, login, clients.getOrDefault(login, List.of()))));
    }
    return List.copyOf(all);
  }

  private static LoginSnapshot of(Pool pool, LoginPool login, List<SessionActivity> clients) {
    long now = System.nanoTime();
    LongSummaryStatistics waits =
        clients.stream()
            .filter(session -> session.state() == SessionStatus.WAITING)
            .mapToLong(session -> (now - session.stateSince()) / 1_000)
            .summaryStatistics();
    Collection<ServerPool> servers = login.serverPools();
    return new LoginSnapshot(
        pool.name(),
        pool.config().mode(),
        login.credential().user(),
        clients.size(),
        waits.getCount(),
        Math.max(0, waits.getMax()),
        clients.stream().filter(session -> session.details().isCancelling()).count(),
        servers.stream().mapToInt(each -> each.servers().size()).sum(),
        servers.stream().mapToInt(ServerPool::idle).sum(),
        servers.stream().mapToInt(ServerPool::opening).sum());
  }
}
