package dev.pgquiver.session;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.CancelKey;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.Outlet;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.routing.Lookahead;
import dev.pgquiver.shortcut.Lesson;
import dev.pgquiver.shortcut.Script;
import dev.pgquiver.shortcut.SessionView;
import dev.pgquiver.sql.Dialect;
import dev.pgquiver.sql.PlainBatch;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.SqlCache;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.SessionState;
import dev.pgquiver.state.Statement;
import io.netty.buffer.ByteBuf;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The client's end of a session: the message at hand, and what goes with each ReadyForQuery. */
final class Client {
  final Inbox in;
  final Outlet out;
  final Listening listening;

  /** Null unless the peer is an edge. */
  final @Nullable EdgeDialogue edge;

  /** Set while it watches the reply to the batch at hand. */
  @Nullable Lesson lesson;

  private final SessionState session;
  private final SqlCache cache;
  private @Nullable Sql sql;
  private boolean earlyBegin;

  Client(
      Inbox in,
      Outlet out,
      boolean isEdge,
      SessionState session,
      SqlCache cache,
      Listening listening) {
    this.in = in;
    this.out = out;
    this.edge = isEdge ? new EdgeDialogue() : null;
    this.session = session;
    this.cache = cache;
    this.listening = listening;
  }

  /** Whether a message's header is at hand. Throws if it is none that a client may send. */
  boolean next() {
    if (!in.next()) {
      return false;
    }
    char type = in.type();
    int limit = edge != null ? EdgeProtocol.maxLength(type) : Frontend.maxLength(type);
    if (in.length() > limit) {
      throw PgException.protocol(
          limit < 0
              ? "invalid frontend message type " + (int) type
              : "a message of " + in.length() + " bytes is over the limit of " + limit);
    }
    return true;
  }

  /** Whether enough of the message at hand has arrived to decide on it. */
  boolean hasEnough(Policy policy) {
    return in.has(
        switch (in.type()) {
          // Two names and a little more; the values pass as they come.
          case 'B', 'F' -> Wire.MAX_SMALL_MESSAGE;
          case EdgeProtocol.RESTORE -> EdgeProtocol.MAX_STATE;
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

  Lookahead lookAhead() {
    return Lookahead.of(
        in.bytes(), in.type() == 'Q' || in.type() == 'P' ? sql() : null, cache, session);
  }

  /** The messages at this buffer's reader index, if they only run a plain BEGIN. */
  @Nullable PlainBatch match(ByteBuf bytes) {
    return PlainBatch.match(
        bytes,
        cache,
        name -> {
          Statement statement = session.statement(name);
          return statement == null || statement.types().length > 0 ? null : statement.sql();
        });
  }

  @Nullable Script script(SessionView view) {
    return Script.read(in.bytes(), cache, view);
  }

  /** Passes the message at hand on. */
  void pass(Inbox.Sink sink) {
    sql = null;
    in.pass(sink);
  }

  /** The pooler deals with the message at hand itself. */
  void consume() {
    pass(Inbox.Sink.DISCARD);
  }

  /** Consumes whole messages. */
  void skip(int length) {
    sql = null;
    in.bytes().skipBytes(length);
  }

  void unread(byte[] messages) {
    sql = null;
    in.unread(messages);
  }

  /** Drops the message at hand unanswered, as a server would at this point. */
  void ignore() {
    if (Frontend.endsBatch(in.type())) {
      noteNoReady();
    }
    consume();
  }

  void noteNoReady() {
    if (edge != null) {
      edge.noteNoReady();
    }
  }

  void allowEarlyBegin(boolean allowed) {
    earlyBegin = allowed;
  }

  /** Tells the client of every reported parameter that it does not know. */
  void report(Reported current) {
    if (current != session.reported()) {
      current.forEachChangeFrom(
          session.reported(), (name, value) -> Backend.parameterStatus(out.buffer(), name, value));
      session.noteReported(current);
    }
  }

  void greet(Reported greeting, CancelKey key) {
    session.noteGreeted(greeting);
    catchUp(false);
    Backend.greeting(out.buffer(), greeting.values(), key);
  }

  /** Sends what has waited for a gap between two messages, or between two transactions. */
  void catchUp(boolean betweenTransactions) {
    Set<String> changedBegins = session.takeChangedBegins();
    if (edge != null) {
      edge.update(out, earlyBegin, changedBegins, session);
    }
    if (betweenTransactions) {
      listening.deliver(out);
    }
  }

  void ready(char status) {
    catchUp(status == Backend.IDLE);
    Backend.ready(out.buffer(), status);
  }
}
