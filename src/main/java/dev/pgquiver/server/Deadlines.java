package dev.pgquiver.server;

import dev.pgquiver.config.Timeouts;
import dev.pgquiver.protocol.PgError;

/** The time limits on a transaction that holds a server. */
final class Deadlines {
  /** A query that ignores its cancel for so long loses its connection. */
  private static final long CANCEL_GRACE_MS = 5_000;

  private Deadlines() {}

  static void check(Exchange exchange, long now) {
    Session session = exchange.session;
    Timeouts limits = session.pool.config().timeouts();
    long inState = now - exchange.changedAt;
    if (Timeouts.passed(limits.transactionMs(), now - exchange.transactionSince)) {
      session.end(
          PgError.fatal(
              "25P04",
              "the transaction ran for over "
                  + Timeouts.inWords(limits.transactionMs())
                  + " and was rolled back; shorten it or raise timeouts.transactionMs"));
    } else if (!exchange.isBusy()) {
      if (Timeouts.passed(
          limits.idleInTransactionMs(), now - Math.max(exchange.changedAt, session.now))) {
        session.end(
            PgError.fatal(
                "25P03",
                "the session was idle in a transaction for over "
                    + Timeouts.inWords(limits.idleInTransactionMs())
                    + " and was rolled back; commit sooner or raise timeouts.idleInTransactionMs"));
      }
    } else if (exchange.timeout != null) {
      if (Timeouts.passed(limits.queryMs() + CANCEL_GRACE_MS, inState)) {
        session.end(exchange.timeout);
      }
    } else if (Timeouts.passed(limits.queryMs(), inState)) {
      exchange.timeout =
          PgError.error(
              PgError.CANCELED,
              "the query ran for over "
                  + Timeouts.inWords(limits.queryMs())
                  + " and was canceled; speed it up or raise timeouts.queryMs");
      session.cancel();
    }
  }
}
