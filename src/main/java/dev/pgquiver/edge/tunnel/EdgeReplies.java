package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.earlyreply.DescriptionRecorder;
import dev.pgquiver.core.earlyreply.EarlyReply;
import dev.pgquiver.core.earlyreply.EarlyReplyPlanner;
import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.earlyreply.ReplyPlan;
import dev.pgquiver.core.earlyreply.ReplyRecorder;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.earlyreply.SessionSummary;
import dev.pgquiver.core.earlyreply.UtilityPrefix;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Answers by the rules of {@link EarlyReplyPlanner}, and learns from the replies that pass. What it
 * has answered goes to the appliance, which checks it before anything later runs.
 */
final class EdgeReplies {
  private static final int MAX_HELD = 8;

  final SessionMirror session = new SessionMirror();
  private final TunnelContext context;
  private final ApplianceWriter appliance;
  private final TransactionTracker transaction;

  /**
   * Batches that the edge has answered, as bodies of Answered messages. They are sent with the next
   * message that needs the appliance.
   */
  private final List<byte[]> unsent = new ArrayList<>(0);

  /** A BEGIN that the edge has answered. It travels with the client's next message. */
  private byte @Nullable [] heldBegin;

  private @Nullable ReplyRecorder recorder;

  /**
   * How many messages of the batch that is being recorded have yet to be sent, if it prepares a
   * statement.
   */
  private int recordedMessages;

  EdgeReplies(TunnelContext context, ApplianceWriter appliance, TransactionTracker transaction) {
    this.context = context;
    this.appliance = appliance;
    this.transaction = transaction;
  }

  boolean holdsBegin() {
    return heldBegin != null;
  }

  /** Returns whether it has consumed and answered the messages at hand. */
  boolean answer(Inbox in, Outlet client, long now) {
    if (transaction.awaitsReply()) {
      return false;
    }
    recorder = null;
    recordedMessages = 0;
    if (!UtilityPrefix.mayStart(in.bytes())) {
      return false;
    }
    session.status = holdsBegin() ? ServerMessages.IN_TRANSACTION : transaction.status();
    session.leased = session.epoch.isLeased(now);
    MessageBatch batch = MessageBatch.read(in.bytes(), context.sqlCache(), session);
    ReplyPlan plan =
        batch == null ? null : EarlyReplyPlanner.of(batch, session, context.replyCache(), now);
    if (batch == null || !(plan instanceof EarlyReply answer)) {
      recorder = plan instanceof ReplyRecorder taught ? taught : null;
      recordedMessages = batch == null ? 0 : batch.messages();
      return false;
    }
    if (answer.rule() != RequestKind.BEGIN) {
      give(answer, Wire.readBytes(in.bytes(), batch.length()), client);
    } else if (batch.fitsAnsweredBegin()) {
      giveBegin(answer, Wire.readBytes(in.bytes(), batch.length()), client);
    } else {
      return false;
    }
    return true;
  }

  /** It cannot fail, so the protocol carries it without the reply. */
  private void giveBegin(EarlyReply answer, byte[] messages, Outlet client) {
    ServerMessages.ready(client.buffer().writeBytes(answer.reply()), answer.status());
    context.counters().earlyBegins().increment();
    session.apply(answer);
    heldBegin = messages;
    if (session.isTimed()) {
      sendHeld();
    }
  }

  private void give(EarlyReply answer, byte[] messages, Outlet client) {
    ByteBuf body = Unpooled.buffer(messages.length + answer.reply().length + 16);
    Wire.writeBlob(body.writeByte(answer.rule().ordinal()), messages);
    int replyStart = body.writerIndex();
    body.writeBytes(answer.reply());
    if (answer.reported() != session.reported()) {
      ServerMessages.parameterChanges(body, session.reported(), answer.reported());
    }
    if (answer.ready()) {
      ServerMessages.ready(body, answer.status());
    }
    client.buffer().writeBytes(body, replyStart, body.writerIndex() - replyStart);
    context.counters().earlyAnswers().increment();
    session.apply(answer);
    if (holdsBegin()) {
      sendHeld();
    }
    transaction.answered(answer.status());
    unsent.add(ByteBufUtil.getBytes(body));
    // Nobody can tell that a Parse or Close has yet to arrive, unless a clock is running.
    boolean mayWait = answer.rule() == RequestKind.PREPARE || answer.rule() == RequestKind.CLOSE;
    if (!mayWait
        || transaction.isInTransaction()
        || session.isTimed()
        || unsent.size() >= MAX_HELD) {
      sendHeld();
    }
  }

  /** Sends all that has been answered. */
  void sendHeld() {
    sendAnswered();
    if (heldBegin != null) {
      appliance.message(EdgeProtocol.ANSWERED_BEGIN, heldBegin);
      transaction.answered(ServerMessages.IN_TRANSACTION);
      heldBegin = null;
    }
  }

  /** The same but for a BEGIN, which any appliance will take. */
  void sendAnswered() {
    for (int i = 0; i < unsent.size(); i++) {
      appliance.message(EdgeProtocol.ANSWERED, unsent.get(i));
    }
    unsent.clear();
  }

  /** The client's message at hand is about to go to the appliance. */
  void noteCrossing() {
    sendHeld();
    boolean taught = recordedMessages > 0;
    recordedMessages -= taught ? 1 : 0;
    session.noteCrossing(
        taught && recorder instanceof DescriptionRecorder statement ? statement.statement() : null);
  }

  /** Reads a message that is meant for it. */
  void read(char type, ByteBuf body) {
    switch (type) {
      case EdgeProtocol.SUMMARY -> session.noteSummary(SessionSummary.read(body));
      case EdgeProtocol.STATEMENT -> session.noteStatement(body);
      case EdgeProtocol.END_EPOCH -> session.epoch.end();
      default -> session.noteBeginStatement(body);
    }
  }

  /** Looks at a reply that is about to go to the client. Returns false if more of it must come. */
  boolean observe(Inbox in, long now) {
    char type = in.type();
    if (type == 'E') {
      session.noteCrossing(null);
    }
    if (recorder == null && type != 'S' && !(type == 'C' && session.hasSavepoints())) {
      return true;
    }
    if (type != 'S' && in.length() > ReplyRecorder.MAX_MESSAGE) {
      recorder = null;
      return true;
    }
    if (!in.isWhole(EdgeProtocol.MAX_STATE)) {
      return false;
    }
    ByteBuf body = in.body();
    if (type == 'S') {
      session.noteReported(Wire.readText(body), Wire.readText(body));
    } else if (type == 'C') {
      session.noteTag(Wire.readText(body));
    } else if (recorder != null && type == 'Z') {
      if (session.status != ServerMessages.IDLE || session.parseScope() != null) {
        recorder.finish(session, now);
      }
      recorder = null;
    } else if (recorder != null) {
      recorder.observe(type, body);
    }
    return true;
  }
}
