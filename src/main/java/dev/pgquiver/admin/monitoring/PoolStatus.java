package dev.pgquiver.admin.monitoring;

import dev.pgquiver.appliance.engine.BackendSnapshot;
import dev.pgquiver.appliance.engine.CacheStatus;
import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Spelling;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * How a pool is doing now.
 *
 * @param clients how many are in each state, by the state's name
 * @param stuck whether every server that it may have has been in one statement, or idle in a
 *     transaction, for seconds
 * @param blockers the applications that are idle in a transaction and hold servers, with how many
 */
public record PoolStatus(
    String name,
    PoolConfig.Mode mode,
    int size,
    boolean paused,
    boolean disabled,
    int totalClients,
    Map<String, Integer> clients,
    long longestWaitMs,
    int pinned,
    int busyServers,
    int idleServers,
    int maxServers,
    boolean stuck,
    Map<String, Integer> blockers,
    List<BackendStatus> backends,
    long mirrorDrops,
    boolean asleep,
    boolean fromWildcard,
    List<String> usersWithPreviousPassword,
    @Nullable CacheStatus cache) {
  private static final long NOTICEABLE_WAIT_MS = 250;

  /** {@code primary} says whether it takes writes now, whatever its configured role. */
  public record BackendStatus(
      String name,
      String address,
      BackendConfig.Role role,
      int shard,
      boolean primary,
      BackendSnapshot.State health,
      boolean inRecovery,
      long lagMs,
      boolean drained,
      int connections,
      @Nullable String problem) {
    /** As two appliances see it. It is down if either finds it so. */
    BackendStatus plus(BackendStatus other) {
      BackendStatus worse = other.health.compareTo(health) > 0 ? other : this;
      return new BackendStatus(
          name,
          address,
          role,
          shard,
          worse.primary,
          worse.health,
          worse.inRecovery,
          Math.max(lagMs, other.lagMs),
          drained && other.drained,
          connections + other.connections,
          worse.problem);
    }

    /** What keeps it from serving, in words. */
    public @Nullable String obstacle() {
      return drained
          ? "it is drained"
          : switch (health) {
            case DOWN -> "it is down";
            case UNKNOWN -> "its state is unknown";
            case UP -> null;
          };
    }

    public @Nullable String obstacleToWrites() {
      return obstacle() == null && inRecovery
          ? "it is still a replica, until you promote it in PostgreSQL"
          : obstacle();
    }
  }

  /** The pool on two appliances together. It is paused only if it is so on both. */
  PoolStatus plus(PoolStatus other) {
    return new PoolStatus(
        name,
        mode,
        size,
        paused && other.paused,
        disabled && other.disabled,
        totalClients + other.totalClients,
        sum(clients, other.clients),
        Math.max(longestWaitMs, other.longestWaitMs),
        pinned + other.pinned,
        busyServers + other.busyServers,
        idleServers + other.idleServers,
        maxServers + other.maxServers,
        stuck || other.stuck,
        sum(blockers, other.blockers),
        backends.stream()
            .map(
                mine ->
                    other.backends.stream()
                        .filter(theirs -> theirs.name.equals(mine.name))
                        .reduce(mine, BackendStatus::plus))
            .toList(),
        mirrorDrops + other.mirrorDrops,
        asleep && other.asleep,
        fromWildcard,
        usersWithPreviousPassword,
        cache == null || other.cache == null ? cache : cache.plus(other.cache));
  }

  private static Map<String, Integer> sum(Map<String, Integer> one, Map<String, Integer> other) {
    Map<String, Integer> both = new LinkedHashMap<>(one);
    other.forEach((key, count) -> both.merge(key, count, Integer::sum));
    return both;
  }

  public int count(ClientState state) {
    return clients.getOrDefault(Spelling.of(state), 0);
  }

  /** Whether a client has waited for a server long enough to notice. */
  public boolean keepsClientsWaiting() {
    return !paused && longestWaitMs >= NOTICEABLE_WAIT_MS;
  }

  public int waiting() {
    return count(ClientState.WAITING);
  }

  /** The shards that have nowhere to write. */
  public List<Integer> shardsWithoutPrimary() {
    return backends.stream()
        .map(BackendStatus::shard)
        .distinct()
        .filter(
            shard ->
                backends.stream()
                        .filter(
                            b ->
                                b.shard == shard
                                    && b.primary
                                    && !b.drained
                                    && b.health != BackendSnapshot.State.DOWN)
                        .count()
                    != 1)
        .toList();
  }
}
