package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.session.DueReply.Origin;
import dev.pgquiver.core.sql.Quoting;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Settings;
import dev.pgquiver.core.state.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Brings a server to where the client believes it is.
 *
 * <p>No Sync follows these messages. If one fails, the server skips the client's first batch, so
 * that batch can share their write.
 */
final class Replay {
  private Replay() {}

  /** What comes before a transaction's first message; nothing in the common case. */
  static void open(
      Transaction transaction, SessionState session, @Nullable HeldBegin begin, boolean listen) {
    // A pinned server is as the session left it, whatever we know of it.
    boolean queried = !session.isPinned() && wipe(transaction, session, session.settings());
    if (listen) {
      transaction.effects().add(PendingEffects.Flag.CHANNELS);
      transaction.query(Quoting.forEach("LISTEN", session.channels()), Origin.REPLAY);
    }
    if (!session.isPinned() && transaction.overwrite() == null) {
      settings(transaction, session, session.settings());
    }
    if (transaction.isBusy()) {
      ResendBuffer resend = transaction.keepForResend(begin);
      if (queried || listen) {
        resend.close();
      }
    }
    if (begin != null) {
      begin(transaction, begin);
    }
  }

  /** Gives the server these settings when no message of the client's is to follow. */
  static void alone(Transaction transaction, SessionState session, Settings wanted) {
    if (!session.isPinned()) {
      wipe(transaction, session, wanted);
    }
    settings(transaction, session, wanted);
    if (transaction.due.isBatchOpen()) {
      ClientMessages.sync(transaction.send('S', Origin.REPLAY));
    }
  }

  private static boolean wipe(Transaction transaction, SessionState session, Settings wanted) {
    List<String> queries = transaction.server.state().handTo(session.tenure(), wanted);
    for (String query : queries) {
      transaction.query(query, Origin.REPLAY);
    }
    return !queries.isEmpty();
  }

  /**
   * Replays settings in a transaction of their own, so that the client's rollback cannot undo them.
   */
  static void settings(Transaction transaction, SessionState session, Settings wanted) {
    ServerState server = transaction.server.state();
    List<Settings.Assignment> steps = server.changeTo(wanted, session.isElevated());
    List<String> undefined = server.define(session.defined());
    boolean stalePlans = server.takeStalePlans();
    if (steps.isEmpty() && undefined.isEmpty() && !stalePlans) {
      return;
    }
    transaction.run(OwnStatement.BEGIN, Origin.REPLAY);
    if (stalePlans) {
      transaction.run(OwnStatement.FORGET_PLANS, Origin.REPLAY);
    }
    undefined.forEach(name -> transaction.run(OwnStatement.DEFINE, Origin.REPLAY, name));
    for (Settings.Assignment step : steps) {
      if (step == Settings.RESET_ALL) {
        transaction.run(OwnStatement.RESET_ALL, Origin.REPLAY);
      } else {
        transaction.assign(step.name(), step.value());
      }
    }
    transaction.run(OwnStatement.COMMIT, Origin.REPLAY);
  }

  private static void begin(Transaction transaction, HeldBegin begin) {
    if (begin.failed()) {
      transaction.query("BEGIN;SELECT 1 OPERATOR(pg_catalog./) 0", Origin.ABORT);
      transaction.noteStatus(ServerMessages.FAILED);
      return;
    }
    ClientMessages.parse(transaction.send('P', Origin.HELD_BEGIN), "", begin.sql().text());
    ClientMessages.bind(transaction.send('B', Origin.HELD_BEGIN), "", "");
    ClientMessages.execute(transaction.send('E', Origin.HELD_BEGIN), "");
    transaction.server.state().noteUnnamed(new Statement(begin.sql(), new int[0], ""));
    transaction.noteStatus(ServerMessages.IN_TRANSACTION);
  }
}
