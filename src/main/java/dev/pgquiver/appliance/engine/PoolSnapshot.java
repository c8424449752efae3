package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.journal.LoginFailures;
import dev.pgquiver.appliance.pool.LoginPool;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.ServerPool;
import dev.pgquiver.core.config.PoolConfig;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One live pool. Taking it visits no session.
 *
 * @param id differs from that of an earlier pool of the same name, whose counters were its own
 * @param servers the open server connections, idle ones included
 * @param exhausted whether some user's next transaction on some backend would have to wait
 * @param maxServers how many it may have for the users and backends that have been used
 */
public record PoolSnapshot(
    long id,
    String name,
    PoolConfig config,
    boolean paused,
    boolean disabled,
    boolean asleep,
    boolean fromWildcard,
    int clients,
    int pinned,
    int servers,
    int idleServers,
    int maxServers,
    boolean exhausted,
    long mirrorDrops,
    long previousPasswordLogins,
    List<BackendSnapshot> backends,
    TrafficTotals traffic,
    Map<LoginFailures.Reason, Long> loginFailures,
    List<RefusedLogin> refusedLogins,
    @Nullable String authQueryProblem,
    @Nullable CacheStatus cache) {

  /** A server has turned this user down, and not let it in since. */
  public record RefusedLogin(String backend, String user, String reason) {}

  static PoolSnapshot of(Pool pool) {
    return new PoolSnapshot(
        pool.id,
        pool.name(),
        pool.config(),
        pool.isPaused(),
        pool.isDisabled(),
        pool.isAsleep(),
        pool.isFromWildcard(),
        pool.clients(),
        pool.stats.pinned.get(),
        pool.serverPools().mapToInt(each -> each.servers().size()).sum(),
        pool.serverPools().mapToInt(ServerPool::idle).sum(),
        maxServers(pool),
        isExhausted(pool),
        pool.stats.mirrorDrops.sum(),
        pool.stats.previousPasswordLogins.sum(),
        pool.backends.all().stream().map(backend -> BackendSnapshot.of(pool, backend)).toList(),
        TrafficTotals.of(pool.stats),
        pool.stats.loginFailures.counts(),
        refusedLogins(pool),
        pool.users.lookupProblem(),
        CacheStatus.of(pool));
  }

  private static boolean isExhausted(Pool pool) {
    return pool.serverPools().anyMatch(servers -> servers.isAtItsSize() && servers.idle() == 0)
        || pool.serverPools().mapToInt(servers -> servers.open() - servers.idle()).sum()
            >= pool.config().maxServerConnections();
  }

  private static int maxServers(Pool pool) {
    int capacity = pool.serverPools().mapToInt(ServerPool::capacity).sum();
    return Math.min(
        capacity > 0 ? capacity : pool.config().size(), pool.config().maxServerConnections());
  }

  private static List<RefusedLogin> refusedLogins(Pool pool) {
    long now = System.nanoTime();
    List<RefusedLogin> found = new ArrayList<>();
    for (LoginPool login : pool.loginPools()) {
      for (ServerPool servers : login.serverPools()) {
        String reason = servers.refusal(now);
        if (reason != null) {
          found.add(new RefusedLogin(servers.backend().name(), login.credential().user(), reason));
        }
      }
    }
    return found;
  }

  /** Whether it has no server connection, and has been refused one as each of its users. */
  public boolean isLockedOut() {
    Set<String> refused =
        refusedLogins.stream().map(RefusedLogin::user).collect(Collectors.toSet());
    return servers == 0
        && !refused.isEmpty()
        && config.users().stream()
            .allMatch(
                user ->
                    refused.contains(config.serverUserOf(user.name()))
                        || (!user.mayLogIn()
                            && (config.authQuery() == null || authQueryProblem != null)));
  }

  /** The first shard's primary if it has exactly one, or else the first backend. */
  public BackendSnapshot mainBackend() {
    List<BackendSnapshot> primaries =
        backends.stream()
            .filter(each -> each.primary() && !each.drained() && each.config().shard() == 0)
            .toList();
    return (primaries.size() == 1 ? primaries : backends).get(0);
  }
}
