package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.routing.ShardComments;
import dev.pgquiver.core.sql.RoutingCommand;
import dev.pgquiver.core.sql.Sql;

/** Keeps a transaction on its server, whatever routing commands and comments come inside it. */
record ShardGuard(
    Transaction transaction,
    ClientStream client,
    Routing routing,
    Preparer preparer,
    SessionObserver observer) {
  /**
   * Returns whether the message at hand has been answered. {@code first} says whether it begins its
   * batch.
   */
  boolean refuses(Sql sql, boolean first) {
    RoutingCommand command = sql.command();
    PoolConfig config = transaction.policy.config();
    RoutingCommand hint = transaction.policy.sharded() ? ShardComments.in(sql, config) : null;
    if (command == null && hint == null) {
      return false;
    }
    int shard = transaction.server.shard();
    PgError error;
    try {
      if (command == null && Routing.shardOf(requireNonNull(hint), config) == shard) {
        return false;
      }
      if (command != null && command.value() == null && client.in.type() == 'Q' && first) {
        client.consume();
        routing.answer(command, config, client.out.buffer());
        observer.answered(sql, transaction.now());
        client.ready(transaction.status(), transaction.effectsIfAny(), 0);
        return true;
      }
      error =
          PgError.error(
              "25001",
              command != null
                  ? "routing commands work only as simple queries outside a transaction; end it"
                      + " first"
                  : "this transaction is on shard "
                      + shard
                      + " and cannot use another; end it first");
    } catch (PgException wrong) {
      error = wrong.error();
    }
    preparer.refuse(error, null);
    return true;
  }
}
