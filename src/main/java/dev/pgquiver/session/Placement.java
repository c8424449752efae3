package dev.pgquiver.session;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.config.PoolConfig.ServerRole;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.routing.Destination;
import dev.pgquiver.routing.Routing;
import dev.pgquiver.state.SessionState;
import org.jspecify.annotations.Nullable;

/** Says where a session's next transaction must run. */
record Placement(Client client, SessionState session, Routing routing, PoolKnowledge pool) {
  /** Throws if the messages at hand can go nowhere. */
  Destination destination(Policy policy, @Nullable HeldBegin held) {
    if (!policy.routes() && !routing.hasRole()) {
      return Destination.PRIMARY;
    }
    return routing.destination(
        policy.config(),
        policy.mode(),
        session.settings(),
        held == null ? null : held.sql(),
        client.lookAhead(),
        pool::catalog);
  }

  /** Whether the server that the session kept will do. Throws if it must, and cannot. */
  boolean suits(Server kept, Destination destination, Policy policy) {
    if (kept.shard() != destination.shard() && session.isPinned()) {
      throw new PgException(
          PgError.error(
              "55000",
              "this session is pinned to shard "
                  + kept.shard()
                  + " and cannot use another; run DISCARD ALL there first"));
    }
    ServerRole wanted = requireNonNullElse(routing.fixedRole(policy.config()), ServerRole.PRIMARY);
    return session.isPinned()
        || (kept.shard() == destination.shard()
            && (wanted == ServerRole.ANY || kept.primary() == (wanted == ServerRole.PRIMARY)));
  }
}
