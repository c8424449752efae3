package dev.pgquiver.edge.tunnel;

import static java.util.Objects.requireNonNullElse;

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
import dev.pgquiver.core.readcache.NewsChannel;
import dev.pgquiver.core.readcache.PoolCache;
import dev.pgquiver.core.readcache.Terms;
import dev.pgquiver.core.sql.Sql;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Answers by the rules of {@link EarlyReplyPlanner}, and learns from the replies that pass. What it
 * has answered goes to the appliance, which checks it before anything later runs.
 */
final class EdgeReplies {
  private static final int MAX_HELD = 8;

  private static final byte[] SYNC = {'S', 0, 0, 0, 4};
  private static final byte[] CLOSE_UNNAMED = {'C', 0, 0, 0, 6, 'S', 0};

  final SessionMirror session;
  private final Consumer<TunnelCommand> commands;

  /** Null unless its pool has a cache. */
  private @Nullable CachedReads reads;

  /** Whether the appliance has greeted it, or the edge has answered anything for it. */
  private boolean touched;

  /**
   * The Parse or Close that does to the unnamed statement what the last hit did. It is seldom
   * needed.
   */
  private byte @Nullable [] heldUnnamed;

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

  EdgeReplies(
      TunnelContext context,
      ApplianceWriter appliance,
      TransactionTracker transaction,
      Consumer<TunnelCommand> commands) {
    this.session = new SessionMirror(new NewsChannel(context.readCache()));
    this.commands = commands;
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
    session.status = holdsBegin() ? ServerMessages.IN_TRANSACTION : transaction.status();
    if (!touched && reads == null) {
      assumeTerms(now);
    }
    if (reads != null && answerFromCache(reads, in, client, now)) {
      return true;
    }
    if (isWaiting() || !UtilityPrefix.mayStart(in.bytes())) {
      return false;
    }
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
      settleUnnamed(in);
      give(answer, Wire.readBytes(in.bytes(), batch.length()), client);
    } else if (batch.fitsAnsweredBegin()) {
      settleUnnamed(in);
      giveBegin(answer, Wire.readBytes(in.bytes(), batch.length()), client);
      ServerMessages.ready(client.buffer(), answer.status());
    } else {
      return false;
    }
    return true;
  }

  private @Nullable CachedReads reads() {
    PoolCache pool = reads != null ? null : context.readCache().pool(session.database());
    if (pool != null) {
      reads = new CachedReads(context, session, pool, commands);
    }
    return reads;
  }

  private void assumeTerms(long now) {
    Terms known = context.readCache().termsOf(session.startup(), now);
    CachedReads started = known == null ? null : reads();
    if (known != null && started != null) {
      started.assume(known);
    }
  }

  /** The appliance has greeted the session. {@code terms} are null unless the pool has a cache. */
  void noteGreeted(@Nullable Terms terms, long now) {
    if (terms != null) {
      context.readCache().noteLogin(session.startup(), terms, now);
    }
    CachedReads cached = terms == null ? reads : reads();
    if (cached != null) {
      cached.noteGreeting(requireNonNullElse(terms, Terms.NONE), !touched, now);
    }
    touched = true;
  }

  private boolean answerFromCache(CachedReads cached, Inbox in, Outlet client, long now) {
    if (session.status == ServerMessages.IDLE
        && in.type() != 'Q'
        && cached.isUsable(now)
        && answerLeadingBegin(in, client, now)) {
      return true;
    }
    CacheRequest hit = cached.answer(in, client, now);
    if (hit == null) {
      return false;
    }
    if (hit.type() != 'B') {
      heldUnnamed =
          hit.type() == 'Q'
              ? CLOSE_UNNAMED
              : ByteBufUtil.getBytes(in.bytes(), in.bytes().readerIndex(), hit.valuesAt());
      cached.statements.close("");
    }
    in.bytes().skipBytes(hit.length());
    session.noteHit();
    if (session.isTimed()) {
      sendHeld();
    }
    return true;
  }

  /** Some drivers send BEGIN in the batch of the first query, which the cache may have. */
  private boolean answerLeadingBegin(Inbox in, Outlet client, long now) {
    int length = MessageBatch.leadingBegin(in.bytes(), context.sqlCache(), session);
    if (length == 0) {
      return false;
    }
    ByteBuf alone =
        Unpooled.buffer().writeBytes(in.bytes(), in.bytes().readerIndex(), length).writeBytes(SYNC);
    MessageBatch batch = MessageBatch.read(alone, context.sqlCache(), session);
    if (batch != null
        && batch.fitsAnsweredBegin()
        && EarlyReplyPlanner.of(batch, session, context.replyCache(), now)
            instanceof EarlyReply answer) {
      settleUnnamed(in);
      in.bytes().skipBytes(length);
      giveBegin(answer, ByteBufUtil.getBytes(alone), client);
      return true;
    }
    return false;
  }

  /** Whether the read at hand waits for the cache. */
  boolean isWaiting() {
    return reads != null && reads.isWaiting();
  }

  /** Returns whether a read was waiting. It then crosses. */
  boolean stopWaiting() {
    return reads != null && reads.stopWaiting();
  }

  /** Call it between two of the client's messages. */
  void reportHits(long now) {
    if (reads != null && reads.report.isDue(now) && !transaction.awaitsReply()) {
      sendHits();
    }
  }

  private void sendHits() {
    if (reads != null && session.news.serves(session.database())) {
      reads.report.send(appliance);
    } else if (reads != null) {
      reads.report.clear();
    }
  }

  /**
   * The appliance must have the unnamed statement, unless the message at hand replaces that or ends
   * the session.
   */
  private void settleUnnamed(@Nullable Inbox next) {
    byte[] message = heldUnnamed;
    heldUnnamed = null;
    if (message == null
        || (next != null
            && (next.type() == 'Q'
                || next.type() == 'X'
                || (next.type() == 'P'
                    && next.length() > 0
                    && next.has(1)
                    && next.bytes().getByte(next.bodyStart()) == 0)))) {
      return;
    }
    if (holdsBegin()) {
      sendHeld();
    }
    boolean parses = message[0] == 'P';
    ByteBuf body =
        Unpooled.buffer().writeByte((parses ? RequestKind.PREPARE : RequestKind.CLOSE).ordinal());
    body.writeInt(message.length + SYNC.length).writeBytes(message).writeBytes(SYNC);
    Wire.empty(body, parses ? '1' : '3');
    ServerMessages.ready(body, transaction.status());
    unsent.add(ByteBufUtil.getBytes(body));
  }

  private void apply(EarlyReply answer) {
    touched = true;
    if (reads != null) {
      answer.applyTo(reads.statements);
      for (Sql sql : answer.runs()) {
        reads.terms.noteAnswered(sql, session.status != ServerMessages.IDLE);
      }
    }
    session.apply(answer);
  }

  /** The session has ended. */
  void close() {
    if (reads != null) {
      reads.abandon();
    }
  }

  /** About how many bytes it keeps in memory. */
  int weight() {
    return session.weight() + (reads == null ? 0 : reads.weight());
  }

  /** It cannot fail, so the protocol carries it without the reply. */
  private void giveBegin(EarlyReply answer, byte[] messages, Outlet client) {
    client.buffer().writeBytes(answer.reply());
    context.counters().earlyBegins().increment();
    apply(answer);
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
    apply(answer);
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

  /**
   * The session is about to move, with all that it has but a BEGIN, which any appliance will take.
   */
  void prepareMove() {
    if (!holdsBegin()) {
      settleUnnamed(null);
    }
    sendAnswered();
  }

  private void sendAnswered() {
    sendHits();
    for (int i = 0; i < unsent.size(); i++) {
      appliance.message(EdgeProtocol.ANSWERED, unsent.get(i));
    }
    unsent.clear();
  }

  /** The client's message at hand is about to go to the appliance. */
  void noteCrossing(Inbox in) {
    settleUnnamed(in);
    if (reads != null && (in.type() == 'Q' || in.type() == 'P' || in.type() == 'C')) {
      reads.statements.close("");
    }
    sendHeld();
    boolean taught = recordedMessages > 0;
    recordedMessages -= taught ? 1 : 0;
    session.noteCrossing(
        taught && recorder instanceof DescriptionRecorder statement ? statement.statement() : null);
  }

  /** Reads a message that is meant for it. */
  void read(char type, ByteBuf body, long now) {
    if (type == EdgeProtocol.STATEMENT && reads != null) {
      reads.statements.close(Wire.readName(body.duplicate()));
    }
    switch (type) {
      case EdgeProtocol.MARK -> session.news.noteMark(body, now);
      case EdgeProtocol.TERMS ->
          Optional.ofNullable(reads()).ifPresent(cached -> cached.terms.noteTold(Terms.read(body)));
      case EdgeProtocol.STAMP ->
          Optional.ofNullable(reads).ifPresent(cached -> cached.noteStamp(body));
      case EdgeProtocol.SUMMARY -> session.noteSummary(SessionSummary.read(body));
      case EdgeProtocol.STATEMENT -> session.noteStatement(body);
      case EdgeProtocol.END_EPOCH -> session.epoch.end();
      default -> session.noteBeginStatement(body);
    }
  }

  /** Looks at a reply that is about to go to the client. Returns false if more of it must come. */
  boolean observe(Inbox in, long now) {
    char type = in.type();
    if (reads != null && !reads.observe(in, now)) {
      return false;
    }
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
