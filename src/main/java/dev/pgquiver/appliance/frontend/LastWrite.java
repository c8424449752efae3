package dev.pgquiver.appliance.frontend;

import dev.pgquiver.core.config.PoolConfig.ServerRole;
import org.jspecify.annotations.Nullable;

/**
 * When a session last ended a transaction that may have written. Replicas without that are passed
 * over.
 */
final class LastWrite {
  /** Whether the running transaction may write. */
  boolean pending;

  private boolean any;
  private long at;

  void note() {
    any = true;
    at = System.nanoTime();
  }

  /** Null if any server in this role will do. */
  @Nullable Long neededBy(ServerRole role) {
    return any && role != ServerRole.PRIMARY ? Long.valueOf(at) : null;
  }
}
