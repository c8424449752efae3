package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.Health;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.config.BackendConfig;
import org.jspecify.annotations.Nullable;

/**
 * One backend of a pool.
 *
 * @param primary whether it takes writes now, whatever its configured role
 * @param checked whether any check has been tried
 */
public record BackendSnapshot(
    BackendConfig config,
    String database,
    boolean primary,
    boolean drained,
    State health,
    boolean checked,
    boolean inRecovery,
    boolean readOnly,
    long lagMs,
    @Nullable String problem,
    int connections) {
  /** {@code UNKNOWN} means that it has not been checked, or that the check could not log in. */
  public enum State {
    UNKNOWN,
    UP,
    DOWN
  }

  static BackendSnapshot of(Pool pool, BackendDatabase backend) {
    Health health = backend.health();
    return new BackendSnapshot(
        backend.config(),
        backend.database(),
        backend.isPrimary(),
        backend.isDrained(),
        switch (health.state()) {
          case UNKNOWN -> State.UNKNOWN;
          case UP -> State.UP;
          case DOWN -> State.DOWN;
        },
        health.isChecked(),
        health.inRecovery(),
        health.readOnly(),
        health.lagMs(),
        health.problem(),
        pool.serverPools()
            .filter(each -> each.backend() == backend)
            .mapToInt(each -> each.servers().size())
            .sum());
  }
}
