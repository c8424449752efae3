package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Sql;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Keeps a session to its pool's rules. */
record RuleGuard(ClientStream client, PoolView pool) {
  private static final PgError ABORTED =
      PgError.error(
          "25P02",
          "current transaction is aborted, commands ignored until end of transaction block");

  /** The error for a statement that must not run in a transaction with this status. */
  @Nullable PgError denial(Sql sql, char status) {
    PgError denial = pool.rules().denial(sql);
    return denial != null && status == ServerMessages.FAILED && sql.ending() == Sql.Ending.NONE
        ? ABORTED
        : denial;
  }

  /** The same for the message at hand, so that a denied statement does not queue for a server. */
  @Nullable PgError denialOfFirst(Sql sql, char status) {
    if (pool.rules() == RuleAccess.NONE || (client.in.type() == 'P' && !bindsAtOnce(sql))) {
      return null;
    }
    return denial(sql, status);
  }

  private boolean bindsAtOnce(Sql parsed) {
    // A named statement must be there for later, when the rule may have gone.
    if (client.onlyParses() || !Wire.readName(client.in.body()).isEmpty()) {
      return false;
    }
    List<Sql> ahead = statementsAhead();
    return !ahead.isEmpty() && ahead.get(0) == parsed;
  }

  /** Whether the messages at hand must wait for a turn before they get a server. */
  boolean holdsBackTransaction() {
    return pool.rules() != RuleAccess.NONE && pool.rules().holdsBackTransaction(statementsAhead());
  }

  /**
   * The same for a statement of a transaction that has its server. It stands in line only once the
   * server is quiet, as an error before it could still skip it.
   */
  boolean holdsBack(Sql sql, Transaction transaction) {
    if (!pool.rules().holdsBack(sql, !transaction.isBusy())) {
      return false;
    }
    transaction.hold();
    transaction.clock.noteClientActive();
    return true;
  }

  private List<Sql> statementsAhead() {
    try {
      return client.lookAhead().statements();
    } catch (PgException malformed) {
      // It is refused when its turn comes.
      return List.of();
    }
  }
}
