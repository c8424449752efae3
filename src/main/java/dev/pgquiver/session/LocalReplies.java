package dev.pgquiver.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.routing.Routing;
import dev.pgquiver.shortcut.Answer;
import dev.pgquiver.shortcut.Rule;
import dev.pgquiver.sql.PlainBatch;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.state.SessionState;
import dev.pgquiver.state.Statement;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/**
 * Answers what needs no server, between transactions. That includes a BEGIN, which is held back.
 */
final class LocalReplies {
  private final Client client;
  private final SessionState session;
  private final Routing routing;
  private final PoolKnowledge pool;
  private final SessionObserver observer;
  final Shortcuts shortcuts;
  private @Nullable HeldBegin held;

  /** A batch has been refused, and its Sync has yet to come. */
  private boolean skipping;

  LocalReplies(
      Client client,
      SessionState session,
      Routing routing,
      PoolKnowledge pool,
      SessionObserver observer) {
    this.client = client;
    this.session = session;
    this.routing = routing;
    this.pool = pool;
    this.observer = observer;
    this.shortcuts = new Shortcuts(client, session, pool, observer);
  }

  /** Whether the client, too, believes that it is between transactions. */
  boolean isIdle() {
    return held == null && !skipping;
  }

  @Nullable HeldBegin held() {
    return held;
  }

  /** A server takes the transaction over or, having failed to, hands it back. */
  void setHeld(@Nullable HeldBegin begin) {
    held = begin;
  }

  private char status() {
    return held == null ? Backend.IDLE : held.failed() ? Backend.FAILED : Backend.IN_TRANSACTION;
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
    client.lesson = null;
    PgError owed = client.takeOwed();
    if (owed != null) {
      held = client.commits() ? null : held;
      refuse(owed);
      return true;
    }
    if (client.in.type() == EdgeProtocol.ANSWERED) {
      shortcuts.startCheck(status(), hasServer, true, now);
      return true;
    }
    Answer answer =
        hasServer || !mayNeedNoServer() ? null : shortcuts.answer(policy, status(), now);
    if (answer != null) {
      held = answer.status() == Backend.IDLE ? null : held;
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
        && (first.chores() != null
            || (client.onlyParses() && in.size() > Wire.HEADER + in.length()));
  }

  /** A transaction has been settled. */
  void learn(long now) {
    shortcuts.learn(now);
  }

  private Sql announce(Sql sql) {
    observer.announced(sql);
    client.noteTrip(Rule.of(sql));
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
      Backend.commandComplete(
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
    PlainBatch batch = client.match(client.in.bytes(), shortcuts);
    if (batch == null
        || (batch.parsed() != null
            && !isFree(batch.parsed(), statement(batch.sql(), new int[0])))) {
      return false;
    }
    client.noteTrip(Rule.BEGIN);
    client.skip(batch.length());
    hold(batch, now);
    client.catchUp(false);
    client.vouch(null, true);
    batch.answerBegin(client.out.buffer());
    return true;
  }

  /** The edge has answered already, so this is held even if the pool has stopped doing so. */
  private boolean answeredBegin(long now) {
    PlainBatch batch = client.match(client.in.take(), shortcuts);
    if (batch == null || held != null || (batch.parsed() != null && !batch.parsed().isEmpty())) {
      throw PgException.protocol(
          "the edge answered something other than a BEGIN between transactions");
    }
    observer.roundTrip(Rule.BEGIN, true);
    requireNonNull(client.edge).noteAnswered();
    hold(batch, now);
    return true;
  }

  private void hold(PlainBatch batch, long now) {
    held = new HeldBegin(batch.sql(), false);
    noteAnswered(batch, now);
  }

  private void noteAnswered(PlainBatch batch, long now) {
    observer.answered(batch.sql(), now);
    if (batch.parsed() != null) {
      session.put(batch.parsed(), statement(batch.sql(), new int[0]));
    } else if (batch.types().equals("Q")) {
      session.put("", null);
    }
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
    if (!alone || status() == Backend.FAILED) {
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
    skipping = !Frontend.endsBatch(type);
    if (!skipping) {
      client.ready(status());
    }
  }
}
