package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.earlyreply.ReplyRecorder;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.earlyreply.SessionSummary;
import dev.pgquiver.core.earlyreply.SessionView;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.routing.Lookahead;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.SqlCache;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Statement;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The client's end of a session: the message at hand, and what goes with each ReadyForQuery. */
final class ClientStream {
  /** While a batch that the edge has answered is checked, these are that batch's. */
  Inbox in;

  Outlet out;

  final Inbox wireIn;
  final Outlet wireOut;
  final Listening listening;

  /** Null unless the peer is an edge. */
  final @Nullable EdgeDialogue edge;

  final CacheDialogue readCache;

  /** Set while it watches the reply to the batch at hand. */
  @Nullable ReplyRecorder recorder;

  private final SessionState session;
  private final SqlCache cache;
  private @Nullable Sql sql;
  private final PoolView pool;
  final PoolCommands poolCommands = new PoolCommands();
  private final SessionObserver observer;

  private RequestKind trip = RequestKind.QUERY;

  /** Set while it is being checked. */
  @Nullable AnsweredBatch answered;

  private final OwedErrors owed = new OwedErrors();

  ClientStream(
      Inbox in,
      Outlet out,
      @Nullable EdgeDialogue edge,
      SessionState session,
      SqlCache cache,
      Listening listening,
      PoolView pool,
      SessionObserver observer) {
    this.wireIn = in;
    this.wireOut = out;
    this.pool = pool;
    this.observer = observer;
    this.in = in;
    this.out = out;
    this.edge = edge;
    this.session = session;
    this.cache = cache;
    this.listening = listening;
    this.readCache = new CacheDialogue(pool.readCache());

    listening.markWith(readCache.access);
  }

  /** Whether a message's header is at hand. Throws if it is none that a client may send. */
  boolean next() {
    if (answered != null && answered.isRead()) {
      endCheck(answered);
    }
    if (!in.next()) {
      return false;
    }
    char type = in.type();
    int limit = edge != null ? EdgeProtocol.maxLength(type) : ClientMessages.maxLength(type);
    if (in.length() > limit) {
      throw PgException.protocol(
          limit < 0
              ? "invalid frontend message type " + (int) type
              : "a message of " + in.length() + " bytes is over the limit of " + limit);
    }
    return true;
  }

  /** Takes the Answered message at hand. Its batch is then at hand, and nothing after it. */
  AnsweredBatch startCheck() {
    owed.noteCheckStarted();
    AnsweredBatch batch = new AnsweredBatch(in.take(), session.reported());
    observer.roundTrip(batch.rule, true);
    requireNonNull(edge).noteAnswered();
    readCache.noteAnswered();
    answered = batch;
    in = batch.messages;
    out = batch;
    return batch;
  }

  /**
   * The batch's reply is complete. Throws if the edge's was wrong, and the session cannot go on.
   */
  private void endCheck(AnsweredBatch batch) {
    abandonCheck();
    session.noteReported(batch.told);
    session.changedNames().clear();
    PgError error = batch.compare(out);
    if (error == null) {
      if (batch.status == ServerMessages.IDLE) {
        owed.noteTransactionEnded();
      }
      return;
    }
    // Classes 53 and 57, such as a timeout, do not show that the answer was wrong.
    if (!owed.hasFailure() && !error.code().matches("5[37].*")) {
      doubtReplies();
    }
    PgError failure = owed.noteFailed(batch.rule, error);
    // A rollback undoes it, as it would have had it succeeded.
    if (batch.status != ServerMessages.FAILED
        || batch.toldStatus != ServerMessages.IN_TRANSACTION) {
      throw new PgException(failure.asFatal());
    }
  }

  /**
   * Writes the session's last error, unless the client is in the middle of a reply.
   *
   * @param owesReady whether a transaction has ended whose ReadyForQuery was held back
   */
  void end(@Nullable PgError error, @Nullable BorrowedServer server, boolean owesReady) {
    boolean wasAnswered = answered != null;
    abandonCheck();
    if (error != null && (server == null || !server.in().isMidMessageTo(out))) {
      observer.count(SessionObserver.Count.POOLER_ERROR);
      if (owesReady && !wasAnswered) {
        ServerMessages.ready(out.buffer(), ServerMessages.IDLE);
      }
      error.asFatal().write(out.buffer());
    }
  }

  private void abandonCheck() {
    answered = null;
    in = wireIn;
    out = wireOut;
  }

  /** The replies recorded so far may be wrong, as after DDL. This session's edge hears at once. */
  void doubtReplies() {
    poolCommands.add(new PoolCommand.DoubtReplies());
    if (edge != null) {
      Wire.empty(wireOut.buffer(), EdgeProtocol.END_EPOCH);
    }
  }

  /** A batch that was answered must not be canceled. Returns whether one is being checked. */
  boolean defersCancel(PgError error) {
    if (answered != null && wireIn.size() > 0) {
      owed.noteCanceled(error);
    }
    return answered != null;
  }

  /** Whether the client waits for nothing, and so cannot have waited too long. */
  boolean isAhead() {
    return answered != null && wireIn.size() == 0;
  }

  /** The message at hand has been held back, and must now be refused. */
  void owe(PgError error) {
    owed.noteCanceled(error);
  }

  boolean isOwedAnError() {
    return owed.hasFailure();
  }

  /** The error with which the message at hand must be refused, if any. */
  @Nullable PgError takeOwed() {
    if (owed.isEmpty() || answered != null || "QPBDEF".indexOf(in.type()) < 0) {
      return null;
    }
    Sql.Ending ending = ending();
    if (ending == Sql.Ending.COMMIT && (onlyParses() || in.type() == 'D')) {
      owed.noteCommitPrepared(statementName());
      return null;
    }
    PgError error = owed.take();
    return ending == Sql.Ending.ROLLBACK ? null : error;
  }

  /** Whether the message at hand runs a plain COMMIT, which ends a transaction even by failing. */
  boolean commits() {
    return ending() == Sql.Ending.COMMIT;
  }

  /** Whether the message at hand is a Parse with no Bind behind it. */
  boolean onlyParses() {
    return in.type() == 'P'
        && (in.size() <= Wire.HEADER + in.length() || in.bytes().getByte(in.bodyEnd()) != 'B');
  }

  private Sql.Ending ending() {
    String name = statementName();
    if (name != null && in.type() != 'P' && owed.isPreparedCommit(name)) {
      return Sql.Ending.COMMIT;
    }
    Sql text = name != null && in.type() == 'D' ? session.textOf(name) : text();
    return text == null ? Sql.Ending.NONE : text.ending();
  }

  /** The statement that the Parse, Describe or Bind at hand names. */
  private @Nullable String statementName() {
    ByteBuf body = in.body();
    if (in.type() == 'B') {
      Wire.readName(body);
    } else if (in.type() != 'P' && (in.type() != 'D' || Wire.readByte(body) != 'S')) {
      return null;
    }
    return Wire.readName(body);
  }

  /** What the message at hand would parse, bind or run. */
  @Nullable Sql text() {
    return in.type() == 'Q' || in.type() == 'P'
        ? sql()
        : in.type() == 'B' ? textOf(boundStatement()) : null;
  }

  /** The statement that the Bind at hand names. */
  @Nullable Statement boundStatement() {
    return session.statement(requireNonNull(statementName()));
  }

  private static @Nullable Sql textOf(@Nullable Statement statement) {
    return statement == null ? null : statement.sql();
  }

  /** Says what the client's next wait for a reply is for. */
  void noteTrip(RequestKind kind) {
    trip = kind;
  }

  private void countTrip() {
    if (answered == null && in.size() == 0) {
      observer.roundTrip(trip, false);
    }
  }

  /** Whether enough of the message at hand has arrived to decide on it. */
  boolean hasEnough(Policy policy) {
    return in.has(
        switch (in.type()) {
          // Two names and a little more; the values pass as they come.
          case 'B', 'F' -> Wire.MAX_SMALL_MESSAGE;
          case EdgeProtocol.RESTORE, EdgeProtocol.ANSWERED, EdgeProtocol.HITS ->
              EdgeProtocol.MAX_STATE;
          default -> policy.textLimit();
        });
  }

  /** The text of the Query or Parse at hand, analysed once however often it is looked at. */
  Sql sql() {
    if (sql == null) {
      Dialect dialect = session.reported().dialect();
      int from =
          in.type() == 'P'
              ? Wire.terminator(in.bytes(), in.bodyStart(), in.bodyEnd()) + 1
              : in.bodyStart();
      sql =
          in.length() > Sql.MAX_TEXT
              ? cache.read(in.body().skipBytes(from - in.bodyStart()), in.length(), dialect)
              : cache.get(
                  in.bytes(),
                  from,
                  Wire.terminator(in.bytes(), from, in.bodyEnd()) - from,
                  dialect);
    }
    return sql;
  }

  /** The weight of the message at hand as text, if it has been read. */
  int textWeight() {
    return sql == null ? 0 : sql.weight();
  }

  Lookahead lookAhead() {
    return Lookahead.of(
        in.bytes(), in.type() == 'Q' || in.type() == 'P' ? sql() : null, cache, session);
  }

  /** The batch at hand, if it runs this statement and nothing else. */
  @Nullable MessageBatch runOf(Sql text) {
    return MessageBatch.readRunOf(
        text,
        in.bytes(),
        cache,
        session.reported().dialect(),
        name -> textOf(session.statement(name)));
  }

  @Nullable MessageBatch batch(ByteBuf messages, SessionView view) {
    return MessageBatch.read(messages, cache, view);
  }

  /** Passes the message at hand on. */
  void pass(Inbox.Sink sink) {
    boolean waits = ClientMessages.endsBatch(in.type()) || in.type() == 'H';
    sql = null;
    in.pass(sink);
    if (waits) {
      countTrip();
    }
  }

  /** The pooler deals with the message at hand itself. */
  void consume() {
    pass(Inbox.Sink.DISCARD);
  }

  /** Consumes whole messages. */
  void skip(int length) {
    sql = null;
    in.bytes().skipBytes(length);
    countTrip();
  }

  void unread(byte[] messages) {
    sql = null;
    in.unread(messages);
  }

  /** Drops the message at hand unanswered, as a server would at this point. */
  void ignore() {
    if (ClientMessages.endsBatch(in.type())) {
      noteNoReady();
    }
    consume();
  }

  void noteNoReady() {
    if (edge != null) {
      edge.noteNoReady();
    }
  }

  void allowEarlyAnswers(Policy policy, boolean hasIdleLimit) {
    if (edge != null) {
      edge.allowEarlyAnswers(policy, hasIdleLimit, pool.isDown());
    }
  }

  boolean edgeAnswers() {
    return edge != null && edge.mayAnswer();
  }

  /**
   * Call it before a ReadyForQuery.
   *
   * @param effects those of the transaction, if it goes on
   */
  void summarize(@Nullable PendingEffects effects, int proven) {
    if (edge != null && answered == null) {
      edge.summarize(wireOut, session, effects, proven);
      readCache.summarize(wireOut, session);
    }
  }

  /** Call it before the client is given something that may show it a commit. */
  void mark(boolean ofDdl) {
    if (answered == null) {
      readCache.access.mark(wireOut, ofDdl);
    }
  }

  /** The message at hand runs this, and no reply is due before its own. */
  void noteFirstRun(Sql sql, String name, ServerState server, long now) {
    if (answered == null) {
      readCache.noteRun(sql, name, server, now);
    }
  }

  /** Takes the edge's Hits message. */
  void takeHits(long now) {
    ByteBuf body = in.take();
    while (body.isReadable()) {
      int count = Wire.readInt(body);
      ByteBuf text = Unpooled.wrappedBuffer(Wire.readBlob(body));
      observer.hits(
          cache.get(text, 0, text.readableBytes(), session.reported().dialect()),
          Math.max(0, count),
          now);
    }
  }

  /** Tells the client of every reported parameter that it does not know. */
  void report(Reported current) {
    if (current != session.reported()) {
      ServerMessages.parameterChanges(out.buffer(), session.reported().values(), current.values());
      session.noteReported(current);
    }
  }

  void greet(Reported greeting, CancelKey key) {
    session.noteGreeted(greeting);
    catchUp(false);
    readCache.greet(wireOut, session);
    ServerMessages.greeting(out.buffer(), greeting.values(), key);
  }

  /** Sends what has waited for a gap between two messages, or between two transactions. */
  void catchUp(boolean betweenTransactions) {
    Set<String> changedBegins = session.takeChangedBegins();
    if (edge != null) {
      edge.update(wireOut, changedBegins, session);
      readCache.followRules(wireOut, session);
      if (answered == null) {
        edge.tellStatements(wireOut, session);
      }
    }
    if (betweenTransactions) {
      listening.deliverBeforeReady(wireOut);
    }
  }

  /** For a session that has no transaction on a server. */
  void ready(char status) {
    ready(status, null, status == ServerMessages.IN_TRANSACTION ? SessionSummary.MAY_END : 0);
  }

  void ready(char status, @Nullable PendingEffects effects, int proven) {
    catchUp(status == ServerMessages.IDLE);
    summarize(effects, proven);
    ServerMessages.ready(out.buffer(), status);
  }
}
