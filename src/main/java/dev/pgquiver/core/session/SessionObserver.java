package dev.pgquiver.core.session;

import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.sql.Sql;
import org.jspecify.annotations.Nullable;

/** Takes note of what a session does, for operators. It has no say in it, and never calls back. */
public interface SessionObserver {
  enum Count {
    CLIENT_PARSE,
    SERVER_PARSE,
    BIND,
    SERVER_ERROR,
    POOLER_ERROR
  }

  void count(Count what);

  /** This statement is next, and may have to wait for a server. */
  void announced(Sql sql);

  /** The statement is sent to PostgreSQL, behind this many unanswered batches. */
  void started(Sql sql, int ahead, long now);

  /** The same for more rows of a statement that has started before. */
  void resumed(Sql sql, int ahead, long now);

  /**
   * A server has answered a batch, and with it every statement that was in it. The {@code last}
   * leaves it no work.
   */
  void finished(long nanos, @Nullable String errorCode, boolean last, long now);

  /** The next statement got no server. */
  void refused(String errorCode);

  /** A statement needed no server. */
  void answered(Sql sql, long now);

  /** The edge has answered this read from its cache, so many times. */
  void hits(Sql sql, int count, long now);

  void transactionEnded(long nanos);

  /** The client has waited for the appliance or, if that was {@code saved}, only for its edge. */
  void roundTrip(RequestKind kind, boolean saved);
}
