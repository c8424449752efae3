package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.sql.Sql;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the pool's rules say to one session. No method waits or calls back. */
public interface RuleAccess {
  /** For a pool without rules. */
  RuleAccess NONE = new RuleAccess() {};

  /** The error for a statement that must not run. It counts as denied. */
  default @Nullable PgError denial(Sql sql) {
    return null;
  }

  /**
   * Whether a limit holds back a transaction that opens with these. If so, the session stands in
   * line until {@link SessionMachine#turnAnswered}.
   */
  default boolean holdsBackTransaction(List<Sql> statements) {
    return false;
  }

  /**
   * The same for a statement whose transaction has its server. It stands in line only if it {@code
   * mayQueue}.
   */
  default boolean holdsBack(Sql sql, boolean mayQueue) {
    return false;
  }

  /** Returns whether the session stood in line. */
  default boolean leaveLine() {
    return false;
  }

  /** The session runs no transaction, and waits for none. */
  default void noteDone(boolean keepsServer) {}
}
