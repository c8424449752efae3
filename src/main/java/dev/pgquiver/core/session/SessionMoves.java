package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.state.SessionState;

/** Ends a session between transactions, or has its edge move it to another appliance. */
final class SessionMoves {
  private static final PgError SHUTTING_DOWN =
      PgError.fatal(PgError.ADMIN_SHUTDOWN, "pgquiver is shutting down; connect again");

  private SessionMoves() {}

  /** Asks the edge to move a session that should leave. Throws if it must leave and cannot move. */
  static void arrange(Policy policy, ClientStream client, SessionState session) {
    if (policy.dismissal() == null
        && policy.departure() != Policy.Departure.NONE
        && client.edge != null
        && canMove(session)) {
      client.edge.askToMove(client.out);
    } else {
      requireWelcome(policy, true);
    }
  }

  /**
   * Throws unless the session may start a transaction. One that is not {@code free} to go may
   * finish.
   */
  static void requireWelcome(Policy policy, boolean free) {
    if (policy.dismissal() != null) {
      throw new PgException(PgError.ADMIN_SHUTDOWN, policy.dismissal());
    }
    if (free && policy.departure() == Policy.Departure.REQUIRED) {
      throw new PgException(SHUTTING_DOWN);
    }
  }

  /** A listener would miss what is sent while it is on its way. */
  private static boolean canMove(SessionState session) {
    return !session.isPinned() && session.channels().isEmpty();
  }

  /** Answers the edge's Move. Returns whether the session has gone with it. */
  static boolean move(ClientStream client, SessionState session, Routing routing, boolean idle) {
    client.consume();
    if (!canMove(session) || !idle) {
      requireNonNull(client.edge).refuseMove(client.out);
      return false;
    }
    client.catchUp(true);
    Handover.write(client.out.buffer(), session, routing);
    return true;
  }

  /** Takes the edge's Restore. */
  static void arrive(
      ClientStream client, SessionState session, Routing routing, boolean hasServer) {
    if (hasServer) {
      throw PgException.protocol("a session can be restored only before its first statement");
    }
    if (!Handover.read(client.in.take(), session, routing).isEmpty()) {
      throw new PgException(Listening.LOST);
    }
  }

  /** The error for a pinned session whose backend has been drained, removed or replaced. */
  static PgError stranded(SessionState session, BorrowedServer kept) {
    return PgError.fatal(
        PgError.ADMIN_SHUTDOWN,
        "this session "
            + session.pins().iterator().next().reason()
            + " on backend \""
            + kept.backend()
            + "\", which no longer serves it; connect again");
  }
}
