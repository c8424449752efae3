package dev.pgquiver.core.session;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.state.SessionState;
import java.util.Queue;

/**
 * Enforces the pool's clientIdleMs, and idle_session_timeout for a session that has no server to do
 * so.
 */
final class IdleLimit {
  private static final PgError PASSED =
      PgError.fatal("57P05", "terminating connection due to idle-session timeout");

  private final SessionState session;
  private final PoolView pool;
  private long idleSince;
  private long wakeAt;
  private boolean idle;
  private boolean wakeAsked;

  IdleLimit(SessionState session, PoolView pool) {
    this.session = session;
    this.pool = pool;
  }

  boolean isSet(Policy policy) {
    return sessionLimitMs() > 0 || policy.timeouts().clientIdleMs() > 0;
  }

  private long sessionLimitMs() {
    long own = session.settings().idleLimitMs();
    return own < 0 ? pool.idleLimitMs() : own;
  }

  /** The client has been heard from. */
  void interrupt() {
    idle = false;
  }

  /** Call it whenever the session is idle. Throws once that has lasted too long. */
  void check(Policy policy, long now, Queue<Command> commands) {
    if (!isSet(policy)) {
      return;
    }
    long poolMs = policy.timeouts().clientIdleMs();
    boolean pools = poolMs > 0 && (sessionLimitMs() <= 0 || poolMs < sessionLimitMs());
    idleSince = idle ? idleSince : now;
    idle = true;
    long deadline = idleSince + MILLISECONDS.toNanos(pools ? poolMs : sessionLimitMs());
    if (now - deadline >= 0) {
      throw new PgException(
          pools
              ? PgError.fatal(
                  PASSED.code(),
                  "the session was idle for over "
                      + Timeouts.inWords(poolMs)
                      + "; connect again, or raise timeouts.clientIdleMs")
              : PASSED);
    }
    if (!wakeAsked || now - wakeAt >= 0 || wakeAt - deadline > 0) {
      wakeAsked = true;
      wakeAt = deadline;
      commands.add(new Command.Wake(NANOSECONDS.toMillis(deadline - now) + 1));
    }
  }
}
