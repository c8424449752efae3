package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.PoolConfig.ServerRole;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.routing.Destination;
import dev.pgquiver.core.routing.Lookahead;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.state.SessionState;
import org.jspecify.annotations.Nullable;

/** Chooses the shard and the role for a session's next transaction. */
record Placement(ClientStream client, SessionState session, Routing routing, PoolView pool) {
  /** Throws if the messages at hand can go nowhere. */
  Destination destination(Policy policy, @Nullable HeldBegin held) {
    if (!policy.routes() && !routing.hasRole()) {
      return Destination.PRIMARY;
    }
    Lookahead batch = client.lookAhead();
    Destination chosen =
        routing.destination(
            policy.config(),
            policy.mode(),
            session.settings(),
            held == null ? null : held.sql(),
            batch,
            pool::catalog);
    // Only the primary's rows are known to be new enough to keep.
    return chosen.role() != ServerRole.PRIMARY
            && routing.fixedRole(policy.config()) == null
            && batch.statements().stream()
                .anyMatch(sql -> pool.readCache().verdictOn(sql).isCacheable())
        ? new Destination(chosen.shard(), ServerRole.PRIMARY, chosen.mayWrite())
        : chosen;
  }

  /**
   * Whether the session's kept connection suits the transaction. Throws if it does not, and the
   * session cannot leave it.
   */
  boolean suits(BorrowedServer kept, Destination destination, Policy policy) {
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
