package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.core.state.Shape;
import dev.pgquiver.core.state.Statement;
import dev.pgquiver.core.state.StatementCache;
import org.jspecify.annotations.Nullable;

/**
 * The reply that one message will get.
 *
 * @param request the type of that message
 * @param subject what was assumed in sending it, to be confirmed or taken back
 */
record DueReply(char request, Origin origin, @Nullable Subject subject) {
  enum Action {
    FORWARD,
    SKIP,
    MAKE_UP
  }

  /** Whose message it is, which says what becomes of its reply and of an error. */
  enum Origin {
    CLIENT(Action.FORWARD),
    /** A client's message that is answered without being sent to PostgreSQL. */
    ANSWERED(Action.MAKE_UP),
    /**
     * The pooler's message inside the client's batch. An error fails that batch, so the client gets
     * it.
     */
    ASIDE(Action.SKIP),
    /**
     * Ours, to give the server the session's state. After an error, nothing of the client's runs.
     */
    REPLAY(Action.SKIP),
    /** A BEGIN that the client was told has succeeded. An error ends the session. */
    HELD_BEGIN(Action.SKIP),
    /** The pooler's query that fails on purpose, because the client's transaction has failed. */
    ABORT(Action.SKIP),
    /**
     * The pooler's query for the state that the transaction has left, such as settings and locks.
     */
    INSPECTION(Action.SKIP),
    /** The same inside the client's batch. An error fails that batch, so the client gets it. */
    CHECK(Action.SKIP),
    /**
     * The pooler's check that a transaction has only read. An error fails the transaction, so the
     * client gets it.
     */
    PROOF(Action.SKIP),
    /** The pooler's clean-up after the transaction. An error only closes the server connection. */
    UPKEEP(Action.SKIP);

    final Action action;

    Origin(Action action) {
      this.action = action;
    }
  }

  sealed interface Subject {}

  /**
   * A Query or Execute with steps, whose command tags say which succeeded.
   *
   * @param rewrite set if the pooler has put statements into the text
   * @param afterAsides whether only the pooler's messages opened the batch that this Query ends
   * @param signalled the pid of the session that its call cancels or ends, or 0
   */
  record Steps(Sql sql, @Nullable Rewrite rewrite, boolean afterAsides, int signalled)
      implements Subject {}

  /** A division by zero means this error. A Query would have described this column before it. */
  record Permission(PgError denied, @Nullable String column) implements Subject {}

  /** Replaces or, with null, closes the unnamed statement. */
  record Unnamed(@Nullable Statement statement) implements Subject {}

  record SharedParse(StatementCache.Key key) implements Subject {}

  /**
   * The Describe after a shared statement's Parse, which is skipped if that fails.
   *
   * @param newName the name that the client has just given it, if it is new
   * @param before what the client had been told of it, if it is not
   */
  record SharedDescribe(
      StatementCache.Entry entry,
      Statement statement,
      @Nullable String newName,
      @Nullable Shape before)
      implements Subject {}

  /** A row shows that the transaction had only read after so many steps. */
  record Proof(int steps) implements Subject {}

  /** A Query whose ReadyForQuery is dropped for that of a Sync behind the pooler's question. */
  record Questioned() implements Subject {}

  /** Describes the unnamed statement, which the client has had described without a server. */
  record CheckedDescribe(Shape shape) implements Subject {}

  record SharedBind() implements Subject {}

  record ForgetSequences() implements Subject {}

  /** The rows give the versions of the functions and tables that a transaction has used. */
  record Marks() implements Subject {}

  record ForgetPlans() implements Subject {}

  /** Gives a server the session's value of a custom setting. */
  record CustomSetting() implements Subject {}

  record OwnParse(OwnStatement statement) implements Subject {}

  /** Closes a shared statement that was displaced. */
  record Eviction(String serverName) implements Subject {}

  record ClientClose(String name, Statement statement) implements Subject {}

  /** The server is made to fail, and the client gets this error instead. */
  record Refusal(PgError error, @Nullable String routine) implements Subject {}

  private static final DueReply[][] PLAIN = new DueReply[Origin.values().length]['Z'];

  static {
    for (Origin origin : Origin.values()) {
      for (char request : "PBDECSQF".toCharArray()) {
        PLAIN[origin.ordinal()][request] = new DueReply(request, origin, null);
      }
    }
  }

  static DueReply of(char request, Origin origin) {
    return PLAIN[origin.ordinal()][request];
  }

  boolean isEndedBy(char reply) {
    return switch (request) {
      case 'P' -> reply == '1';
      case 'B' -> reply == '2';
      case 'C' -> reply == '3';
      case 'D' -> reply == 'T' || reply == 'n';
      case 'E' -> reply == 'C' || reply == 'I' || reply == 's';
      default -> reply == 'Z';
    };
  }
}
