package dev.pgquiver.engine;

import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.ServerPool;
import java.util.List;

/**
 * One live pool. Taking it visits no session.
 *
 * @param id differs from that of an earlier pool of the same name, whose counters were its own
 * @param servers the open server connections, idle ones included
 */
public record PoolSnapshot(
    long id,
    String name,
    PoolConfig config,
    boolean paused,
    boolean disabled,
    int clients,
    int pinned,
    int servers,
    int idleServers,
    long mirrorDrops,
    List<BackendSnapshot> backends,
    TrafficTotals traffic) {

  static PoolSnapshot of(Pool pool) {
    return new PoolSnapshot(
        pool.id,
        pool.name(),
        pool.config(),
        pool.isPaused(),
        pool.isDisabled(),
        pool.clients(),
        pool.stats.pinned.get(),
        pool.serverPools().mapToInt(each -> each.servers().size()).sum(),
        pool.serverPools().mapToInt(ServerPool::idle).sum(),
        pool.stats.mirrorDrops.sum(),
        pool.backends.all().stream().map(backend -> BackendSnapshot.of(pool, backend)).toList(),
        TrafficTotals.of(pool.stats));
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
