package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.session.DueReply.Origin;
import dev.pgquiver.core.state.LeftoverState;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SessionState;

/** Confirms, or takes back, what was assumed of session and server when a message was sent. */
final class ReplyOutcomes {
  private ReplyOutcomes() {}

  static void confirm(DueReply reply, SessionState session, ServerState server, PoolView pool) {
    DueReply.Subject subject = reply.subject();
    if (reply.request() == 'Q' && reply.origin() == Origin.CLIENT) {
      session.put("", null);
      server.noteUnnamed(null);
    } else if (subject instanceof DueReply.Unnamed unnamed) {
      session.put("", unnamed.statement());
      server.noteUnnamed(unnamed.statement());
    } else if (subject instanceof DueReply.SharedParse parse) {
      pool.replyCache().noteAccepted(pool.loginKey(), parse.key(), parse.key().size());
    }
  }

  /** Unless it {@code failed}, the server skipped the message unread. */
  static void undo(DueReply reply, boolean failed, SessionState session, ServerState server) {
    DueReply.Subject subject = reply.subject();
    if (subject instanceof DueReply.Unnamed && failed) {
      server.noteUnnamed(null);
      if (reply.origin() == Origin.CLIENT) {
        session.put("", null);
      }
    } else if (subject instanceof DueReply.SharedDescribe describe) {
      server.statements().forget(describe.entry());
      if (failed) {
        server.statements().garbage().add(describe.entry().name());
      }
      describe.statement().setShape(describe.before());
      if (describe.newName() != null) {
        session.put(describe.newName(), null);
      }
    } else if (subject instanceof DueReply.ForgetSequences) {
      server.noteSequences(subject);
    } else if (subject instanceof DueReply.ForgetPlans) {
      server.doubtPlans();
    } else if (subject instanceof DueReply.OwnParse parse) {
      server.forget(parse.statement());
    } else if (subject instanceof DueReply.Eviction eviction) {
      server.statements().garbage().add(eviction.serverName());
    } else if (subject instanceof DueReply.ClientClose close) {
      session.put(close.name(), close.statement());
    }
  }

  /** Learns from the error that a message got. */
  static void noteError(DueReply reply, PgError error, ServerState server, PoolView pool) {
    if (reply.subject() instanceof DueReply.SharedParse parse && error.code().startsWith("42")) {
      pool.replyCache().noteRefused(pool.loginKey(), parse.key());
    }
    if (!error.code().equals("26000")) {
      return;
    }
    if (reply.origin() == Origin.INSPECTION
        || reply.origin() == Origin.CHECK
        || reply.origin() == Origin.ASIDE) {
      server.doubtOwnStatements();
    } else if (reply.subject() instanceof DueReply.SharedBind) {
      server.note(LeftoverState.UNKNOWN_STATEMENTS);
    }
  }
}
