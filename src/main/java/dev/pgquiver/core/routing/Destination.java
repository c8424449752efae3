package dev.pgquiver.core.routing;

import dev.pgquiver.core.config.PoolConfig.ServerRole;

/** The kind of backend that a transaction needs. */
public record Destination(int shard, ServerRole role, boolean mayWrite) {
  /** Where everything goes in a pool that does not route. */
  public static final Destination PRIMARY = new Destination(0, ServerRole.PRIMARY, true);
}
