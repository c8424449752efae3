package dev.pgquiver.core.session;

import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import org.jspecify.annotations.Nullable;

/** The time limits on a transaction that holds a server. */
final class Deadlines {
  /** A query that ignores its cancel for so long loses its connection. */
  private static final long CANCEL_GRACE_MS = 5_000;

  private static final long OWN_QUERY_MS = 30_000;

  private Deadlines() {}

  /** The limit that has passed, if one has. A fatal error ends the session, any other the query. */
  static @Nullable PgError check(
      Transaction transaction, boolean midMessage, Timeouts limits, long now) {
    long busy = now - transaction.clock.busySince();
    // After a failed COPY, it is the client that is waited for until its message is whole.
    if (transaction.runsOnlyOwnQueries() && (transaction.isBusy() || !midMessage)) {
      return transaction.isBusy() && Timeouts.passed(OWN_QUERY_MS, busy)
          ? PgError.fatal(
              PgError.CONNECTION_FAILURE,
              "backend \""
                  + transaction.server.backend()
                  + "\" has not answered pgquiver for "
                  + Timeouts.inWords(OWN_QUERY_MS)
                  + "; reconnect, and check that backend")
          : null;
    }
    if (Timeouts.passed(limits.transactionMs(), now - transaction.clock.beganAt())) {
      return PgError.fatal(
          "25P04",
          "the transaction ran for over "
              + Timeouts.inWords(limits.transactionMs())
              + " and was rolled back; shorten it or raise timeouts.transactionMs");
    }
    if (!transaction.isBusy()) {
      return Timeouts.passed(limits.idleInTransactionMs(), now - transaction.clock.quietSince())
          ? PgError.fatal(
              "25P03",
              "the session was idle in a transaction for over "
                  + Timeouts.inWords(limits.idleInTransactionMs())
                  + " and was rolled back; commit sooner or raise timeouts.idleInTransactionMs")
          : null;
    }
    long running = now - transaction.clock.statementSince();
    long queryMs = limits.queryMs() * transaction.clock.unseenStatements();
    if (transaction.timeout() != null) {
      return Timeouts.passed(queryMs + CANCEL_GRACE_MS, running)
          ? transaction.timeout().asFatal()
          : null;
    }
    return Timeouts.passed(queryMs, running)
        ? PgError.error(
            PgError.CANCELED,
            "the query ran for over "
                + Timeouts.inWords(limits.queryMs())
                + " and was canceled; speed it up or raise timeouts.queryMs")
        : null;
  }
}
