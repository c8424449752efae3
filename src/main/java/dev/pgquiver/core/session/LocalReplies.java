package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.earlyreply.EarlyReply;
import dev.pgquiver.core.earlyreply.EarlyReplyPlanner;
import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Statement;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/**
 * Answers what needs no server, between transactions. That includes a BEGIN, which is held back.
 */
final class LocalReplies {
  private final ClientStream client;
  private final SessionState session;
  private final Routing routing;
  private final PoolView pool;
  private final SessionObserver observer;
  final EarlyReplies earlyReplies;
  private @Nullable HeldBegin held;

  /** A batch has been refused, and its Sync has yet to come. */
  private boolean skipping;

  LocalReplies(
      ClientStream client,
      SessionState session,
      Routing routing,
      PoolView pool,
      SessionObserver observer) {
    this.client = client;
    this.session = session;
    this.routing = routing;
    this.pool = pool;
    this.observer = observer;
    this.earlyReplies = new EarlyReplies(client, session, pool, observer);
  }

  /** Whether the client, too, believes that it is between transactions. */
  boolean isIdle() {
    return held == null && !skipping;
  }

  @Nullable HeldBegin held() {
    return held;
  }

  /** Clears the held BEGIN when a server connection takes it, or restores it if that has failed. */
  void setHeld(@Nullable HeldBegin begin) {
    held = begin;
  }

  private char status() {
    return held == null
        ? ServerMessages.IDLE
        : held.failed() ? ServerMessages.FAILED : ServerMessages.IN_TRANSACTION;
  }

  /** Deals with a message whose body does not matter. Returns whether this is one. */
  boolean answerUnread() {
    char type = client.in.type();
    if (type == 'S') {
      skipping = false;
      client.consume();
      client.ready(status());
    } else if (skipping || type == 'H' || type == 'd' || type == 'c' || type == 'f') {
      client.ignore();
    } else {
      return false;
    }
    return true;
  }

  /** Returns false if the message at hand needs a server. */
  boolean answer(Policy policy, boolean hasServer, long now) {
    client.recorder = null;
    PgError owed = client.takeOwed();
    if (owed != null) {
      held = client.commits() ? null : held;
      refuse(owed);
      return true;
    }
    if (client.in.type() == EdgeProtocol.ANSWERED) {
      earlyReplies.startCheck(status(), hasServer, true, now);
      return true;
    }
    EarlyReply answer =
        hasServer || !mayNeedNoServer() ? null : earlyReplies.answer(policy, status(), now);
    if (answer != null) {
      held = answer.status() == ServerMessages.IDLE ? null : held;
      return true;
    }
    return switch (client.in.type()) {
      case 'Q' -> query(announce(client.sql()), policy, now);
      case 'P' ->
          begin(announce(client.sql()), policy, now) || (!hasServer && prepare(client.sql()));
      case 'B' -> bind(policy, now);
      case 'C' -> !hasServer && close();
      case EdgeProtocol.ANSWERED_BEGIN -> answeredBegin(now);
      default -> false;
    };
  }

  private boolean mayNeedNoServer() {
    Inbox in = client.in;
    Sql first = client.text();
    return first != null
        && (first.utilities() != null
            || (client.onlyParses() && in.size() > Wire.HEADER + in.length()));
  }

  /** A transaction has been settled. */
  void learn(long now) {
    earlyReplies.learn(now);
  }

  private Sql announce(Sql sql) {
    observer.announced(sql);
    client.noteTrip(RequestKind.of(sql));
    return sql;
  }

  private boolean query(Sql sql, Policy policy, long now) {
    if (sql.command() != null) {
      try {
        routing.answer(sql.command(), policy.config(), client.out.buffer());
      } catch (PgException wrong) {
        refuse(wrong.error());
        return true;
      }
    } else if (held != null
        && (sql.ending() == Sql.Ending.COMMIT || sql.ending() == Sql.Ending.ROLLBACK)) {
      ServerMessages.commandComplete(
          client.out.buffer(), held.failed() ? "ROLLBACK" : sql.ending().name());
      held = null;
    } else {
      return begin(sql, policy, now);
    }
    client.consume();
    session.put("", null);
    observer.answered(sql, now);
    client.ready(status());
    return true;
  }

  private boolean bind(Policy policy, long now) {
    Sql sql = client.bound();
    return sql != null && begin(announce(sql), policy, now);
  }

  private boolean begin(Sql first, Policy policy, long now) {
    if (first.begin() == null || held != null || !policy.answersBegin()) {
      return false;
    }
    MessageBatch batch = client.beginBatch(client.in.bytes(), earlyReplies);
    if (batch == null
        || (batch.parsedName() != null
            && !isFree(batch.parsedName(), statement(first, new int[0])))) {
      return false;
    }
    earlyReplies.give(batch, hold(batch), now);
    return true;
  }

  /** The edge has answered already, so this is held even if the pool has stopped doing so. */
  private boolean answeredBegin(long now) {
    MessageBatch batch = client.beginBatch(client.in.take(), earlyReplies);
    if (batch == null
        || held != null
        || (batch.parsedName() != null && !batch.parsedName().isEmpty())) {
      throw PgException.protocol(
          "the edge answered something other than a BEGIN between transactions");
    }
    observer.roundTrip(RequestKind.BEGIN, true);
    requireNonNull(client.edge).noteAnswered();
    earlyReplies.apply(hold(batch), now);
    return true;
  }

  private EarlyReply hold(MessageBatch begin) {
    EarlyReply answer = EarlyReplyPlanner.begin(begin, earlyReplies);
    held = new HeldBegin(answer.runs().get(0), false);
    return answer;
  }

  private Statement statement(Sql sql, int[] types) {
    return new Statement(sql, types, session.settings().parseScope());
  }

  private boolean isFree(String name, Statement statement) {
    return name.isEmpty() || (session.textOf(name) == null && session.hasRoomFor(statement));
  }

  /**
   * A lone Parse of a statement that is known to be good does not queue for a server. Clients that
   * share a thread, as pgbench's do, would otherwise wait for each other's transactions forever.
   */
  private boolean prepare(Sql sql) {
    Inbox in = client.in;
    boolean alone =
        in.size() == 2 * Wire.HEADER + in.length()
            && in.length() <= Sql.MAX_TEXT
            && in.bytes().getByte(in.bodyEnd()) == 'S';
    if (!alone || status() == ServerMessages.FAILED) {
      return false;
    }
    ByteBuf body = in.body();
    String name = Wire.readName(body);
    Statement statement = statement(sql, Wire.readTypes(body.skipBytes(sql.text().length + 1)));
    boolean good =
        (sql.begin() != null && statement.types().length == 0)
            || (pool.knows(statement.key()) && pool.isExhausted());
    if (!good || !isFree(name, statement)) {
      return false;
    }
    observer.count(SessionObserver.Count.CLIENT_PARSE);
    session.put(name, statement);
    client.consume();
    Wire.empty(client.out.buffer(), '1');
    return true;
  }

  private boolean close() {
    ByteBuf body = client.in.body();
    if (Wire.readByte(body) != 'S') {
      return false;
    }
    session.put(Wire.readName(body), null);
    client.consume();
    Wire.empty(client.out.buffer(), '3');
    return true;
  }

  /** Fails the batch that waited for a server, as a server would have. */
  void refuse(PgError error) {
    char type = client.in.type();
    error.asError().write(client.out.buffer());
    observer.refused(error.code());
    if (held != null) {
      held = new HeldBegin(held.sql(), true);
    }
    if (type == 'Q' || (type == 'P' && Wire.readName(client.in.body()).isEmpty())) {
      session.put("", null);
    }
    client.consume();
    skipping = !ClientMessages.endsBatch(type);
    if (!skipping) {
      client.ready(status());
    }
  }
}
