package dev.pgquiver.client;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.Outlet;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.shortcut.Answer;
import dev.pgquiver.shortcut.ChorePrefix;
import dev.pgquiver.shortcut.Lesson;
import dev.pgquiver.shortcut.Rehearsal;
import dev.pgquiver.shortcut.Rule;
import dev.pgquiver.shortcut.Script;
import dev.pgquiver.shortcut.Standing;
import dev.pgquiver.shortcut.StatementLesson;
import dev.pgquiver.shortcut.Verdict;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Answers by the rules of {@link Rehearsal}, and learns from the replies that pass. What it has
 * answered goes to the appliance, which checks it before anything later runs.
 */
final class Shortcuts {
  private static final int MAX_HELD = 8;

  final SessionMirror session = new SessionMirror();
  private final TunnelContext context;
  private final ApplianceWriter appliance;
  private final TransactionTracker transaction;
  private final EarlyBegin begin;

  /** The bodies of Answered messages that wait for company. They came before a held BEGIN. */
  private final List<byte[]> held = new ArrayList<>(0);

  private boolean allowed;
  private @Nullable Lesson lesson;

  /** How many of the lesson's messages have yet to cross, if it is about a statement. */
  private int lessonMessages;

  Shortcuts(
      TunnelContext context,
      ApplianceWriter appliance,
      TransactionTracker transaction,
      EarlyBegin begin) {
    this.context = context;
    this.appliance = appliance;
    this.transaction = transaction;
    this.begin = begin;
  }

  /** Takes the bits of an Options message. */
  void allow(int options) {
    begin.allow((options & EdgeProtocol.MAY_ANSWER_BEGIN) != 0);
    allowed = (options & EdgeProtocol.MAY_ANSWER) != 0;
  }

  /** Returns whether it has consumed and answered the messages at hand. */
  boolean answer(Inbox in, Outlet client, long now) {
    if (transaction.awaitsReply()) {
      return false;
    }
    lesson = null;
    lessonMessages = 0;
    if (!ChorePrefix.mayStart(in.bytes())) {
      return false;
    }
    if (begin.answer(in, client, transaction)) {
      session.noteBegin();
      if (session.isTimed()) {
        sendHeld();
      }
      return true;
    }
    if (!allowed || !session.epoch.isOffered()) {
      return false;
    }
    session.status = begin.holdsBegin() ? Backend.IN_TRANSACTION : transaction.status();
    session.leased = session.epoch.isLeased(now);
    Script script = Script.read(in.bytes(), context.sqlCache(), session);
    Verdict verdict = script == null ? null : Rehearsal.of(script, session, context.facts(), now);
    if (script == null || !(verdict instanceof Answer answer)) {
      lesson = verdict instanceof Lesson taught ? taught : null;
      lessonMessages = script == null ? 0 : script.messages();
      return false;
    }
    give(answer, Wire.readBytes(in.bytes(), script.length()), client);
    return true;
  }

  private void give(Answer answer, byte[] messages, Outlet client) {
    ByteBuf body = Unpooled.buffer(messages.length + answer.reply().length + 16);
    Wire.writeBlob(body.writeByte(answer.rule().ordinal()), messages);
    int replyStart = body.writerIndex();
    body.writeBytes(answer.reply());
    if (answer.reported() != session.reported()) {
      Backend.parameterChanges(body, session.reported(), answer.reported());
    }
    if (answer.ready()) {
      Backend.ready(body, answer.status());
    }
    client.buffer().writeBytes(body, replyStart, body.writerIndex() - replyStart);
    context.counters().earlyAnswers().increment();
    session.apply(answer);
    if (begin.holdsBegin()) {
      sendHeld();
    }
    transaction.answered(answer.status());
    held.add(ByteBufUtil.getBytes(body));
    // Nobody can tell that a Parse or Close has yet to arrive, unless a clock is running.
    boolean mayWait = answer.rule() == Rule.PREPARE || answer.rule() == Rule.CLOSE;
    if (!mayWait || transaction.isInTransaction() || session.isTimed() || held.size() >= MAX_HELD) {
      sendHeld();
    }
  }

  /** Sends all that has been answered. */
  void sendHeld() {
    sendAnswered();
    begin.sendHeld(appliance, transaction);
  }

  /** The same but for a BEGIN, which any appliance will take. */
  void sendAnswered() {
    for (int i = 0; i < held.size(); i++) {
      appliance.message(EdgeProtocol.ANSWERED, held.get(i));
    }
    held.clear();
  }

  /** The client's message at hand is about to go to the appliance. */
  void noteCrossing() {
    sendHeld();
    boolean taught = lessonMessages > 0;
    lessonMessages -= taught ? 1 : 0;
    session.noteCrossing(
        taught && lesson instanceof StatementLesson statement ? statement.statement() : null);
  }

  /** Reads a message that is meant for it. */
  void read(char type, ByteBuf body) {
    switch (type) {
      case EdgeProtocol.STANDING -> session.noteStanding(Standing.read(body));
      case EdgeProtocol.STATEMENT -> session.noteStatement(body);
      case EdgeProtocol.END_EPOCH -> session.epoch.end();
      default -> begin.learnStatement(body);
    }
  }

  /** Looks at a reply that is about to go to the client. Returns false if more of it must come. */
  boolean observe(Inbox in, long now) {
    char type = in.type();
    if (type == 'E') {
      session.noteCrossing(null);
    }
    if (lesson == null && type != 'S' && !(type == 'C' && session.hasSavepoints())) {
      return true;
    }
    if (type != 'S' && in.length() > Lesson.MAX_MESSAGE) {
      lesson = null;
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
    } else if (lesson != null && type == 'Z') {
      if (session.status != Backend.IDLE || session.scope() != null) {
        lesson.finish(session, now);
      }
      lesson = null;
    } else if (lesson != null) {
      lesson.observe(type, body);
    }
    return true;
  }
}
