package dev.pgquiver.server;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.BeginBatch;
import dev.pgquiver.sql.Sql;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/**
 * Answers what needs no server, between transactions. That includes a BEGIN, which is held back.
 */
final class LocalReplies {
  enum Outcome {
    ANSWERED,
    NEEDS_BYTES,
    NEEDS_SERVER
  }

  private final Session session;

  /** The transaction status that the client believes in. */
  char status = Backend.IDLE;

  @Nullable Sql heldBegin;
  private boolean skipping;

  LocalReplies(Session session) {
    this.session = session;
  }

  boolean isIdle() {
    return status == Backend.IDLE && !skipping;
  }

  Outcome answer(char type) {
    Inbox in = session.client.in;
    if (type == 'S') {
      skipping = false;
      in.pass(Inbox.Sink.DISCARD);
      session.ready(status);
      return Outcome.ANSWERED;
    }
    if (skipping || type == 'H' || type == 'd' || type == 'c' || type == 'f') {
      if (Frontend.endsBatch(type)) {
        session.edge.noteNoReady(1);
      }
      session.next.forget();
      in.pass(Inbox.Sink.DISCARD);
      return Outcome.ANSWERED;
    }
    boolean streams = type == 'B' || type == 'F';
    if (!in.has(
        streams
            ? Requests.BIND_HEAD
            : type == EdgeProtocol.RESTORE ? EdgeProtocol.MAX_STATE : Sql.MAX_TEXT)) {
      return Outcome.NEEDS_BYTES;
    }
    boolean answered =
        switch (type) {
          case 'Q' -> query(session.next.peek());
          case 'P' -> begin(session.next.peek()) || prepare(session.next.peek());
          case 'B' -> bind();
          case 'C' -> close();
          case EdgeProtocol.ANSWERED_BEGIN -> answeredBegin();
          case EdgeProtocol.MOVE, EdgeProtocol.RESTORE -> session.edge.accept(type, in.take());
          default -> false;
        };
    if (answered) {
      session.next.forget();
    }
    return answered ? Outcome.ANSWERED : Outcome.NEEDS_SERVER;
  }

  private boolean query(Sql sql) {
    ClientConnection client = session.client;
    if (sql.command() != null) {
      try {
        session.routing.answer(sql.command(), session.pool, client.out.buffer());
      } catch (PgException wrong) {
        refuse(wrong.error());
        return true;
      }
    } else if (status != Backend.IDLE
        && (sql.ending() == Sql.Ending.COMMIT || sql.ending() == Sql.Ending.ROLLBACK)) {
      Backend.commandComplete(
          client.out.buffer(), status == Backend.IN_TRANSACTION ? sql.ending().name() : "ROLLBACK");
      forget();
    } else {
      return begin(sql);
    }
    client.in.pass(Inbox.Sink.DISCARD);
    session.carried.unnamed = null;
    session.activity.note(sql, session.now);
    session.ready(status);
    return true;
  }

  private boolean bind() {
    ByteBuf body = session.client.in.body();
    Wire.readName(body);
    Statement statement = session.carried.statement(Wire.readName(body));
    if (statement != null) {
      session.activity.next = statement.sql;
    }
    return statement != null && begin(statement.sql);
  }

  private boolean begin(Sql first) {
    if (first.begin() == null || status != Backend.IDLE || !session.membership.answersBegin()) {
      return false;
    }
    ByteBuf bytes = session.client.in.bytes();
    BeginBatch batch = match(bytes);
    if (batch == null
        || (batch.parsed() != null
            && !isFree(batch.parsed(), statement(batch.sql(), new int[0])))) {
      return false;
    }
    bytes.skipBytes(batch.length());
    hold(batch);
    session.beforeReady(Backend.IN_TRANSACTION);
    batch.answer(session.client.out.buffer());
    return true;
  }

  /** The edge has answered already, so this is held even if the pool has stopped doing so. */
  private boolean answeredBegin() {
    BeginBatch batch = match(session.client.in.take());
    if (batch == null
        || status != Backend.IDLE
        || (batch.parsed() != null && !batch.parsed().isEmpty())) {
      throw PgException.protocol(
          "the edge answered something other than a BEGIN between transactions");
    }
    hold(batch);
    return true;
  }

  private @Nullable BeginBatch match(ByteBuf bytes) {
    return BeginBatch.match(
        bytes,
        session.next.cache,
        name -> {
          Statement statement = session.carried.statement(name);
          return statement == null || statement.types.length > 0 ? null : statement.sql;
        });
  }

  private void hold(BeginBatch batch) {
    heldBegin = batch.sql();
    status = Backend.IN_TRANSACTION;
    session.activity.note(batch.sql(), session.now);
    if (batch.parsed() != null) {
      session.carried.put(batch.parsed(), statement(batch.sql(), new int[0]));
    } else if (batch.types().equals("Q")) {
      session.carried.unnamed = null;
    }
  }

  private Statement statement(Sql sql, int[] types) {
    return new Statement(sql, types, session.carried.settings.parseScope());
  }

  private boolean isFree(String name, Statement statement) {
    Carried carried = session.carried;
    return name.isEmpty()
        || (carried.statement(name) == null
            && !carried.serverNames.contains(name)
            && carried.hasRoomFor(statement));
  }

  /**
   * A lone Parse of a statement that is known to be good does not queue for a server. Clients that
   * share a thread, as pgbench's do, would otherwise wait for each other's transactions forever.
   */
  private boolean prepare(Sql sql) {
    Inbox in = session.client.in;
    boolean alone =
        in.size() == 2 * Wire.HEADER + in.length()
            && in.length() <= Sql.MAX_TEXT
            && in.bytes().getByte(in.bodyEnd()) == 'S';
    if (!alone || status == Backend.FAILED || session.hasServer()) {
      return false;
    }
    ByteBuf body = in.body();
    String name = Wire.readName(body);
    Statement statement =
        statement(sql, Statement.readTypes(body.skipBytes(sql.text().length + 1)));
    boolean good =
        (sql.begin() != null && statement.types.length == 0)
            || (session.user.loginPool().knows(statement.key())
                && session.user.loginPool().isExhausted());
    if (!good || !isFree(name, statement)) {
      return false;
    }
    session.traffic.clientParses++;
    session.carried.put(name, statement);
    in.pass(Inbox.Sink.DISCARD);
    Wire.empty(session.client.out.buffer(), '1');
    return true;
  }

  private boolean close() {
    ByteBuf body = session.client.in.body();
    if (session.hasServer() || Wire.readByte(body) != 'S') {
      return false;
    }
    session.carried.put(Wire.readName(body), null);
    session.client.in.pass(Inbox.Sink.DISCARD);
    Wire.empty(session.client.out.buffer(), '3');
    return true;
  }

  /** Fails the batch that waited for a server, as a server would have. */
  void refuse(PgError error) {
    Inbox in = session.client.in;
    char type = in.type();
    error.asError().write(session.client.out.buffer());
    session.traffic.poolerErrors++;
    session.next.forget();
    if (status != Backend.IDLE) {
      status = Backend.FAILED;
    }
    in.pass(Inbox.Sink.DISCARD);
    skipping = !Frontend.endsBatch(type);
    if (!skipping) {
      session.ready(status);
    }
  }

  /** Brings a server to where the client believes it is. */
  void catchUp(Exchange exchange) {
    if (status == Backend.FAILED) {
      Asides.beginFailed(exchange);
    } else if (heldBegin != null) {
      Asides.begin(exchange, heldBegin);
    }
    forget();
  }

  private void forget() {
    status = Backend.IDLE;
    heldBegin = null;
  }
}
