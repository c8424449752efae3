package dev.pgquiver.core.session;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.state.LeftoverState;
import dev.pgquiver.core.state.SessionState;

/** Says whether a session keeps its server between transactions. */
final class ServerRetention {
  /**
   * How long an idle session keeps a server whose pid it has been told, if nobody else wants it.
   */
  private static final long PID_HOLD_NANOS = SECONDS.toNanos(10);

  private final SessionState session;
  private final SequenceKeeper sequences;

  /** The session has kept the connection between transactions, and may have left anything on it. */
  private boolean owned;

  private long finishedAt;

  ServerRetention(SessionState session, SequenceKeeper sequences) {
    this.session = session;
    this.sequences = sequences;
  }

  /** A transaction has been settled. */
  boolean keepsAfter(BorrowedServer server, Policy policy, long now) {
    sequences.noteEnded(now);
    finishedAt = now;
    owned = mustKeep(policy);
    if (owned) {
      server.state().note(LeftoverState.UNSEEN_STATE);
    }
    return stillKeeps(server, policy, false, now);
  }

  /** {@code wanted} says whether others wait. A server that is kept for its pid then makes room. */
  boolean stillKeeps(BorrowedServer server, Policy policy, boolean wanted, long now) {
    return mustKeep(policy)
        || (!owned
            && (sequences.needs(server.state(), now)
                || (!wanted && server.state().isPidKnown() && now - finishedAt < PID_HOLD_NANOS)));
  }

  private boolean mustKeep(Policy policy) {
    return session.isPinned() || policy.mode() == PoolConfig.Mode.SESSION;
  }

  /** The server is being given up. Returns whether it has been the session's own. */
  boolean takeOwned() {
    boolean was = owned || session.isPinned();
    owned = false;
    return was;
  }
}
