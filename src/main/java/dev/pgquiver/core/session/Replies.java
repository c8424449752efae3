package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.earlyreply.ReplyRecorder;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.session.DueReply.Action;
import dev.pgquiver.core.session.DueReply.Origin;
import dev.pgquiver.core.session.SessionObserver.Count;
import dev.pgquiver.core.session.Transaction.Gate;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Step;
import dev.pgquiver.core.state.LeftoverState;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Shape;
import io.netty.buffer.ByteBuf;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Passes a server's messages to the client, less those that the pooler asked for. */
final class Replies {
  /** At a statement's first use, these show that its tables have changed. */
  private static final Set<String> OUTDATED = Set.of(PgError.NOT_SUPPORTED, "42P01", "42703");

  private static final String KNOWN = "123CDEGHINSTVZcdnstA";

  private final Transaction transaction;
  private final BorrowedServer server;
  private final ClientStream client;
  private final SessionState session;
  private final EffectTracker tracker;
  private final DatabaseDrain drain;
  private final ReadOnlyCheck proof;
  private final PoolView pool;
  private final SessionObserver observer;

  /** How many statements of the first due Query have completed, or -1 after its error. */
  private int completed;

  private int deallocated;
  private int prepared;
  private boolean committed;

  /** Whether the edge has had a mark since the server's latest bytes came. */
  private boolean marked;

  private @Nullable String errorCode;

  Replies(
      Transaction transaction,
      ClientStream client,
      SessionState session,
      EffectTracker tracker,
      DatabaseDrain drain,
      ReadOnlyCheck proof,
      PoolView pool,
      SessionObserver observer) {
    this.tracker = tracker;
    this.drain = drain;
    this.proof = proof;
    this.transaction = transaction;
    this.server = transaction.server;
    this.client = client;
    this.session = session;
    this.pool = pool;
    this.observer = observer;
  }

  /** Reads what a server sends when nothing is due. An error there is the end of it. */
  static void readUnasked(@Nullable BorrowedServer server, ClientStream client) {
    if (server == null) {
      return;
    }
    Inbox in = server.in();
    while (in.next() && in.isWhole(BorrowedServer.MAX_READ)) {
      switch (in.type()) {
        case 'S' -> server.state().report(in.take());
        case 'A' -> client.listening.fromServer(in.take(), server.pid(), client.out);
        case 'N' -> in.pass(client.out);
        case 'E' -> throw new PgException(PgError.read(in.body()).asFatal());
        default -> throw server.misbehaves("sent a reply that nothing asked for");
      }
    }
  }

  /** Reads until the server's bytes run out, or a replay has failed. */
  void read() {
    Inbox in = server.in();
    marked = false;
    while (transaction.replayError() == null || transaction.resend() == null) {
      boolean atHand = in.next();
      DueReply due = transaction.due.head();
      if (due == null) {
        readUnasked(server, client);
        return;
      }
      if (due.origin().action == Action.MAKE_UP && !in.isMidMessage()) {
        Wire.empty(client.out.buffer(), '3');
        complete();
      } else if (!atHand || !readMessage(in.type(), due)) {
        return;
      }
    }
  }

  /** Each of these can tell a client of a commit. */
  private void markBefore(char type) {
    if (!marked && (type == 'C' || type == 'Z' || type == 'E' || type == 'N' || type == 's')) {
      marked = true;
      client.mark(tracker.mayCommitDdl);
    }
  }

  /** Returns false if more of the message must come. */
  private boolean readMessage(char type, DueReply due) {
    Inbox in = server.in();
    Inbox.Sink sink = isSkipped(due) ? Inbox.Sink.DISCARD : client.out;
    if (sink == client.out) {
      markBefore(type);
    }
    if (client.recorder != null && sink == client.out && !teach(client.recorder)) {
      return false;
    }
    if (due.subject() instanceof DueReply.Steps steps && isCorrected(type, steps, sink)) {
      return correct(type, steps);
    }
    if (type == 'D' && due.origin() != Origin.INSPECTION && due.origin() != Origin.CHECK) {
      if (due.subject() instanceof DueReply.Proof question) {
        if (!in.isWhole(Wire.MAX_SMALL_MESSAGE)) {
          return false;
        }
        byte answer = in.bytes().getByte(in.bodyEnd() - 1);
        proof.noteConfirmed(question, answer == 1 || answer == 't');
      }
      if (transaction.overwrite() != null && sink == client.out) {
        transaction.overwrite().noteRow();
      }
      InspectionResult inspected = transaction.inspected();
      if (inspected != null && inspected.awaitsEcho() && sink == client.out) {
        inspected.echo(in.body());
      }
      in.pass(sink);
      return true;
    }
    if (KNOWN.indexOf(type) < 0) {
      throw server.misbehaves("sent a message of the unknown type " + (int) type);
    }
    Shape shape =
        due.subject() instanceof DueReply.SharedDescribe shared
            ? shared.entry().shape()
            : due.subject() instanceof DueReply.CheckedDescribe checked ? checked.shape() : null;
    boolean describes = shape != null && (type == 't' || type == 'T' || type == 'n');
    boolean tags =
        type == 'C' && transaction.effectsIfAny() != null && due.origin() == Origin.CLIENT;
    boolean readsWhole =
        describes
            || tags
            || type == 'Z'
            || type == 'S'
            || type == 'A'
            || type == 'D'
            || (type == 'E' && in.length() <= BorrowedServer.MAX_READ);
    if (readsWhole && !in.isWhole(BorrowedServer.MAX_READ)) {
      return false;
    }
    if (type == 'Z' && chainsAfterDdl()) {
      committed = false;
      transaction.noteDdl();
      return false;
    }
    switch (type) {
      case 'S' -> server.state().report(in.take());
      case 'A' -> client.listening.fromServer(in.take(), server.pid(), client.out);
      case 'D' -> {
        InspectionResult inspected = requireNonNull(transaction.inspected());
        if (due.subject() instanceof DueReply.Marks) {
          inspected.addMarks(in.take());
        } else {
          inspected.add(in.take());
        }
      }
      case 'E' -> error(due, readsWhole ? PgError.read(in.body()) : PgError.error("XX000", ""));
      case 'Z' -> ready(due);
      default -> {
        if (describes && shape != null) {
          shape.describe(type, in.body());
        } else if (tags) {
          noteTag(Wire.readText(in.body()), due);
        } else if (type == 'G') {
          transaction.noteCopyIn();
        }
        if (type == 'C' || type == 's') {
          transaction.noteStatementEnded();
        }
        in.pass(sink);
        if (due.isEndedBy(type)) {
          complete();
        }
      }
    }
    return true;
  }

  /** Whether DDL has been committed, and the ReadyForQuery at hand is that of a new transaction. */
  private boolean chainsAfterDdl() {
    return committed
        && transaction.effects().has(PendingEffects.Flag.ENDS_EPOCH)
        && server.in().length() == 1
        && server.in().body().getByte(0) != ServerMessages.IDLE;
  }

  /** Returns false if more of the message must come. */
  private boolean teach(ReplyRecorder recorder) {
    Inbox in = server.in();
    if (in.length() > ReplyRecorder.MAX_MESSAGE) {
      client.recorder = null;
    } else if (in.has(ReplyRecorder.MAX_MESSAGE)) {
      recorder.observe(in.type(), in.body());
    } else {
      return false;
    }
    return true;
  }

  private boolean isCorrected(char type, DueReply.Steps steps, Inbox.Sink sink) {
    return sink == client.out
        && ((type == 'N' && (steps.rewrite() != null || steps.signalled() != 0))
            || (type == 'D' && steps.signalled() != 0));
  }

  /**
   * Passes on a notice or row that would show the pooler's part. Returns false if more must come.
   */
  private boolean correct(char type, DueReply.Steps steps) {
    if (!server.in().isWhole(BorrowedServer.MAX_READ)) {
      return false;
    }
    ByteBuf body = server.in().take();
    if (steps.rewrite() != null) {
      steps.rewrite().writeWithOwnPosition(type, body, client.out.buffer());
    } else if (type == 'D' && !Signals.writeSuccess(body, client.out.buffer())) {
      client.poolCommands.add(
          new PoolCommand.SignalSession(
              steps.signalled(), requireNonNull(steps.sql().signal()).terminates()));
    }
    return true;
  }

  private boolean isSkipped(DueReply due) {
    return due.origin().action != Action.FORWARD
        || (due.subject() instanceof DueReply.Steps steps
            && steps.rewrite() != null
            && steps.rewrite().statements().contains(completed));
  }

  private void complete() {
    DueReply done = transaction.due.remove();
    ReplyOutcomes.confirm(done, session, server.state(), pool);
    completed = 0;
    deallocated = 0;
    prepared = 0;
    DueReply next = transaction.due.head();
    if (done.origin() == Origin.REPLAY && (next == null || next.origin() != Origin.REPLAY)) {
      transaction.noteReplayConfirmed();
    }
    transaction.noteReplied();
  }

  private void noteTag(String tag, DueReply due) {
    completed++;
    transaction.effects().noteCompleted(tag);
    switch (tag) {
      case "DEALLOCATE" -> {
        if (due.subject() instanceof DueReply.Steps steps) {
          nameOf(steps, Step.Kind.DEALLOCATE, deallocated++)
              .ifPresent(
                  name -> {
                    session.put(name, null);
                    session.putOnServer(name, null);
                  });
        }
      }
      case "PREPARE" -> {
        // A DEALLOCATE earlier in the same text has undone what was noted on sending it.
        if (due.subject() instanceof DueReply.Steps steps) {
          nameOf(steps, Step.Kind.PREPARE, prepared++)
              .filter(name -> session.textOf(name) == null)
              .ifPresent(name -> session.putOnServer(name, steps.sql()));
        }
      }
      case "DROP DATABASE", "ALTER DATABASE" -> {
        drain.noteDone(due);
      }
      case "COMMIT" -> committed = true;
      case "DEALLOCATE ALL" -> {
        session.removeNamedStatements();
        server.state().noteStatementsDropped();
      }
      case "DISCARD ALL" -> {
        session.discardAll();
        client.listening.remove(session.channels());
        server.state().noteDiscarded();
        tracker.conclude();
        transaction.noteDiscardAll();
      }
      default -> {}
    }
  }

  /** The name in the n-th named step of this kind, counting from 0. */
  private static Optional<String> nameOf(DueReply.Steps steps, Step.Kind kind, int earlier) {
    return steps.sql().steps().stream()
        .filter(step -> step.kind() == kind && !step.name().isEmpty())
        .map(Step::name)
        .skip(earlier)
        .findFirst();
  }

  private void error(DueReply due, PgError error) {
    if (due.origin() == Origin.REPLAY && (transaction.resend() != null || !error.isFatal())) {
      if (due.subject() instanceof DueReply.CustomSetting) {
        transaction.noteCustomSettingRefused();
      }
      failReplay(error);
      return;
    }
    if (error.isFatal()) {
      throw new PgException(error);
    }
    ReplyOutcomes.noteError(due, error, server.state(), pool);
    switch (due.origin()) {
      case HELD_BEGIN ->
          throw new PgException(
              error.code(),
              "BEGIN, which was answered early, failed on the server ("
                  + error.message()
                  + "); reconnect and try again");
      case INSPECTION -> requireNonNull(transaction.inspected()).fail();
      case UPKEEP -> server.state().note(LeftoverState.FAILED_UPKEEP);
      case ABORT -> {}
      case PROOF -> {
        if (errorCode == null) {
          tell(due, error);
          skipRestOfBatch();
          return;
        }
      }
      default -> {
        tell(due, error);
        skipRestOfBatch();
        return;
      }
    }
    server.in().pass(Inbox.Sink.DISCARD);
    skipRestOfBatch();
  }

  private void failReplay(PgError error) {
    transaction.noteReplayFailed(error);
    server.state().note(LeftoverState.UNSEEN_STATE);
    server.in().pass(Inbox.Sink.DISCARD);
    if (transaction.resend() == null && transaction.gate() != Gate.SHUT) {
      throw new PgException(error.asFatal());
    }
    if (transaction.resend() == null) {
      skipRestOfBatch();
    }
  }

  private void tell(DueReply due, PgError error) {
    client.recorder = null;
    errorCode = error.code();
    completed = -1;
    transaction.noteError();
    String code =
        due.subject() instanceof DueReply.Refusal refused ? refused.error().code() : error.code();
    if (transaction.usesVouched()
        && (due.request() == 'P'
            ? due.origin() == Origin.ASIDE && code.startsWith("42")
            : OUTDATED.contains(code))) {
      client.doubtReplies();
    }
    if (due.subject() instanceof DueReply.Refusal refusal) {
      errorCode = refusal.error().code();
      refusal.error().asError().write(client.out.buffer(), refusal.routine());
    } else if (due.subject() instanceof DueReply.Permission permission
        && error.code().equals("22012")) {
      errorCode = permission.denied().code();
      if (permission.column() != null) {
        ServerMessages.rowDescription(
            client.out.buffer(),
            List.of(new ServerMessages.Column(permission.column(), ServerMessages.Column.BOOL)));
      }
      permission.denied().write(client.out.buffer());
    } else if (transaction.timeout() != null && error.code().equals(PgError.CANCELED)) {
      transaction.timeout().write(client.out.buffer());
    } else {
      observer.count(Count.SERVER_ERROR);
      if (due.subject() instanceof DueReply.Steps steps
          && steps.rewrite() != null
          && server.in().length() <= BorrowedServer.MAX_READ) {
        steps.rewrite().writeWithOwnPosition('E', server.in().take(), client.out.buffer());
      } else {
        server.in().pass(client.out);
      }
      return;
    }
    observer.count(Count.POOLER_ERROR);
    server.in().pass(Inbox.Sink.DISCARD);
  }

  private void skipRestOfBatch() {
    List<DueReply> lost = transaction.due.fail();
    // Had the client's Query not followed our messages, it would have failed in their place.
    boolean owesReady =
        !lost.isEmpty()
            && lost.get(0).subject() instanceof DueReply.Steps steps
            && steps.afterAsides()
            && lost.stream().skip(1).allMatch(reply -> reply.origin() == Origin.ASIDE);
    for (int i = 0; i < lost.size(); i++) {
      DueReply reply = lost.get(i);
      ReplyOutcomes.undo(reply, i == lost.size() - 1, session, server.state());
      if (ClientMessages.endsBatch(reply.request()) && !owesReady) {
        client.noteNoReady();
      }
      completed = 0;
    }
    if (owesReady) {
      session.put("", null);
      ClientMessages.sync(transaction.send('S', Origin.CLIENT));
    }
    transaction.noteReplied();
  }

  private void ready(DueReply due) {
    Inbox in = server.in();
    char status = in.length() == 1 ? (char) in.bytes().getByte(in.bodyStart()) : '?';
    if (status != ServerMessages.IDLE
        && status != ServerMessages.IN_TRANSACTION
        && status != ServerMessages.FAILED) {
      throw server.misbehaves("sent an unknown transaction status");
    }
    if (!due.isEndedBy('Z')) {
      throw server.misbehaves("sent ReadyForQuery out of turn");
    }
    complete();
    if (due.origin() != Origin.CLIENT || due.subject() instanceof DueReply.Questioned) {
      in.pass(Inbox.Sink.DISCARD);
      noteOwnReady(due, status);
      return;
    }
    transaction.noteStatus(status);
    count();
    if (status != ServerMessages.IDLE && !transaction.allowsBlocks) {
      in.pass(Inbox.Sink.DISCARD);
      throw PgException.protocol(
          "transaction blocks are not allowed in statement mode; use autocommit, or a pool in"
              + " transaction mode");
    }
    boolean over =
        status == ServerMessages.IDLE && (transaction.isQuiet() || transaction.inspected() != null);
    // DDL has been committed, and more batches are on their way.
    if (!over && committed && transaction.effects().has(PendingEffects.Flag.ENDS_EPOCH)) {
      client.doubtReplies();
    }
    committed = false;
    if (over) {
      transaction.shut();
      conclude();
    }
    if (over && (transaction.hasEffects() || transaction.discarded())) {
      in.pass(Inbox.Sink.DISCARD);
      transaction.withholdReady();
    } else {
      client.report(server.state().reported());
      client.catchUp(over);
      client.summarize(
          over ? null : transaction.effectsIfAny(),
          status == ServerMessages.IN_TRANSACTION
              ? proof.flags(server.state().reported() == transaction.expected())
              : 0);
      in.pass(client.out);
    }
  }

  private void noteOwnReady(DueReply due, char status) {
    if (transaction.gate() == Gate.SHUT) {
      transaction.noteStatus(status);
    } else if (due.origin() == Origin.INSPECTION) {
      // The transaction did not end after all.
      transaction.dropInspection();
      transaction.noteStatus(status);
    }
  }

  private void conclude() {
    tracker.conclude();
    Reported reported = server.state().reported();
    if (reported == transaction.expected() || transaction.discarded()) {
      return;
    }
    reported.forEachChangeFrom(
        transaction.expected(),
        (name, value) -> {
          if (SettingNames.isSettable(name)) {
            transaction.effects().noteReported(name);
          }
        });
  }

  private void count() {
    observer.finished(transaction.endBatch(), errorCode, !transaction.isBusy(), transaction.now());
    errorCode = null;
    if (transaction.status() == ServerMessages.IDLE) {
      observer.transactionEnded(transaction.clock.endTransaction());
    }
  }
}
