package dev.pgquiver.admin.service;

import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.config.Spelling;
import dev.pgquiver.engine.Engine;
import dev.pgquiver.engine.Refusal;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.ServerPool;
import dev.pgquiver.pool.backend.Health;
import dev.pgquiver.server.Activity;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.springframework.stereotype.Service;

/** Counts clients and servers. */
@Service
public class Census {
  private final Engine engine;

  Census(Engine engine) {
    this.engine = engine;
  }

  /** The clients of one pool, counted in one pass. */
  public static final class Tally {
    private final int[] counts = new int[2 * Activity.State.values().length];
    private final Map<String, Integer> blockers = new TreeMap<>();
    private long longestWaitNanos;

    void add(Activity session, long now) {
      Activity.State state = session.state();
      counts[2 * state.ordinal() + (session.transport().equals("quic") ? 1 : 0)]++;
      if (state == Activity.State.WAITING) {
        longestWaitNanos = Math.max(longestWaitNanos, now - session.stateSince());
      }
      if (state == Activity.State.IDLE_IN_TRANSACTION && session.server() != null) {
        blockers.merge(
            session.applicationName().isEmpty() ? session.user() : session.applicationName(),
            1,
            Integer::sum);
      }
    }

    public int count(Activity.State state, boolean quic) {
      return counts[2 * state.ordinal() + (quic ? 1 : 0)];
    }
  }

  public Map<Pool, Tally> tallies() {
    Map<Pool, Tally> tallies = new LinkedHashMap<>();
    engine.pools().forEach(pool -> tallies.put(pool, new Tally()));
    long now = System.nanoTime();
    for (Activity session : engine.sessions()) {
      Tally tally = tallies.get(session.pool());
      if (tally != null) {
        tally.add(session, now);
      }
    }
    return tallies;
  }

  public List<PoolStatus> pools() {
    return tallies().entrySet().stream()
        .map(entry -> status(entry.getKey(), entry.getValue()))
        .toList();
  }

  public PoolStatus pool(String name) {
    return pools().stream()
        .filter(pool -> pool.name().equals(name))
        .findFirst()
        .orElseThrow(() -> Refusal.noSuch("pool", name));
  }

  public static PoolStatus status(Pool pool, Tally tally) {
    Map<String, Integer> clients = new LinkedHashMap<>();
    for (Activity.State state : Activity.State.values()) {
      clients.put(Spelling.of(state), tally.count(state, false) + tally.count(state, true));
    }
    List<ServerPool> servers =
        pool.loginPools().stream().flatMap(account -> account.serverPools().stream()).toList();
    int idle = servers.stream().mapToInt(ServerPool::idle).sum();
    int open = servers.stream().mapToInt(each -> each.servers().size()).sum();
    List<PoolStatus.BackendStatus> backends =
        pool.backends.all().stream()
            .map(
                target -> {
                  BackendConfig config = target.config();
                  Health health = target.health();
                  return new PoolStatus.BackendStatus(
                      config.name(),
                      config.address(),
                      config.role(),
                      config.shard(),
                      target.isPrimary(),
                      health.state(),
                      health.inRecovery(),
                      health.lagMs(),
                      target.isDrained(),
                      servers.stream()
                          .filter(each -> each.backend() == target)
                          .mapToInt(each -> each.servers().size())
                          .sum(),
                      health.problem());
                })
            .toList();
    return new PoolStatus(
        pool.name(),
        pool.config().mode(),
        pool.config().size(),
        pool.isPaused(),
        pool.isDisabled(),
        Arrays.stream(tally.counts).sum(),
        clients,
        tally.longestWaitNanos / 1_000_000,
        pool.stats.pinned.get(),
        Math.max(0, open - idle),
        idle,
        tally.blockers,
        backends,
        pool.stats.mirrorDrops.sum());
  }
}
