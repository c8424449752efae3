package dev.pgquiver.admin.monitoring;

import dev.pgquiver.appliance.engine.BackendSnapshot;
import dev.pgquiver.appliance.engine.ClientCounts;
import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.core.config.UserConfig;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.springframework.stereotype.Service;

/** Joins each pool's snapshot with the count of its clients, on this appliance. */
@Service
public class PoolStatuses {
  /** One pool at one moment. */
  public record Counted(PoolSnapshot pool, ClientCounts clients) {

    public PoolStatus status() {
      Map<String, Integer> byState = new LinkedHashMap<>();
      for (ClientState state : ClientState.values()) {
        byState.put(Spelling.of(state), clients.count(state, false) + clients.count(state, true));
      }
      return new PoolStatus(
          pool.name(),
          pool.config().mode(),
          pool.config().size(),
          pool.paused(),
          pool.disabled(),
          byState.values().stream().mapToInt(Integer::intValue).sum(),
          byState,
          clients.longestWaitMs(),
          pool.pinned(),
          Math.max(0, pool.servers() - pool.idleServers()),
          pool.idleServers(),
          pool.maxServers(),
          isStuck(),
          clients.blockers(),
          pool.backends().stream().map(PoolStatuses::statusOf).toList(),
          pool.mirrorDrops(),
          pool.asleep(),
          pool.fromWildcard(),
          pool.config().users().stream()
              .filter(user -> user.previousPassword() != null)
              .map(UserConfig::name)
              .toList(),
          pool.cache());
    }

    /** Idle servers of another user or backend are of no use to those who have filled theirs. */
    private boolean isStuck() {
      int stuck = clients.stuck().values().stream().mapToInt(Integer::intValue).sum();
      return stuck >= pool.servers() - pool.idleServers() && stuck > 0 && pool.exhausted();
    }
  }

  private final Engine engine;

  PoolStatuses(Engine engine) {
    this.engine = engine;
  }

  public List<Counted> count() {
    Map<Long, ClientCounts> clients = engine.clientCounts();
    return engine.pools().stream()
        .map(pool -> new Counted(pool, clients.getOrDefault(pool.id(), ClientCounts.NONE)))
        .toList();
  }

  /** With a name, that pool alone, if this appliance has it. */
  public List<Counted> count(String name) {
    return name.isEmpty()
        ? count()
        : engine.findPool(name).stream()
            .map(
                pool ->
                    new Counted(
                        pool, engine.clientCounts().getOrDefault(pool.id(), ClientCounts.NONE)))
            .toList();
  }

  private static PoolStatus.BackendStatus statusOf(BackendSnapshot backend) {
    BackendConfig config = backend.config();
    return new PoolStatus.BackendStatus(
        config.name(),
        config.address(),
        config.role(),
        config.shard(),
        backend.primary(),
        backend.health(),
        backend.inRecovery(),
        backend.lagMs(),
        backend.drained(),
        backend.connections(),
        backend.problem());
  }
}
