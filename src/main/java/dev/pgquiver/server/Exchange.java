package dev.pgquiver.server;

import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.state.Reported;
import io.netty.buffer.ByteBuf;
import org.jspecify.annotations.Nullable;

/** What a session and its server owe each other, from a transaction's first message to its end. */
final class Exchange {
  final Session session;
  final ServerConnection server;
  final ReplyQueue due = new ReplyQueue();
  final long startedAt;
  final Reported reportedAtStart;

  /** As the last ReadyForQuery gave it. */
  char status = Backend.IDLE;

  /** When the server last went from owing nothing to owing a reply, or back. */
  long changedAt;

  long transactionSince;

  /** Nothing more is sent until every due reply has come. */
  boolean holding;

  /** The open batch has changed which statements exist, so the next must wait for its outcome. */
  boolean unsettled;

  boolean copying;

  /** DISCARD ALL has run inside a batch that may go on. */
  boolean lostStartupSettings;

  /** A ReadyForQuery has come. Before that, a fresh exchange only looks as if it were over. */
  boolean answered;

  /** Takes the place of the server's "canceled" when the pooler asked. */
  @Nullable PgError timeout;

  @Nullable String errorCode;
  @Nullable Footprint footprint;

  Exchange(Session session, ServerConnection server, long now) {
    this.session = session;
    this.server = server;
    this.startedAt = now;
    this.changedAt = now;
    this.transactionSince = now;
    this.reportedAtStart = server.reported;
  }

  Footprint footprint() {
    if (footprint == null) {
      footprint = new Footprint();
    }
    return footprint;
  }

  void expect(Expected expected) {
    if (due.isEmpty()) {
      changedAt = session.now;
    }
    due.add(expected);
  }

  /** Where to write a message of the pooler's own, whose reply is then expected. */
  ByteBuf send(Expected expected) {
    expect(expected);
    return server.out.buffer();
  }

  void hold() {
    if (due.isEmpty()) {
      return;
    }
    holding = true;
    if (due.isBatchOpen()) {
      Frontend.flush(server.out.buffer());
    }
  }

  boolean needsInspection() {
    return (footprint != null && footprint.needsInspection())
        || session.carried.pins.contains(Pin.UNREAD);
  }

  /** Whether the server is between transactions, with nothing due. */
  boolean isOver() {
    return isQuiet() && status == Backend.IDLE;
  }

  /** Whether the server has work, as opposed to waiting for the client's next message. */
  boolean isBusy() {
    return !due.isEmpty();
  }

  boolean isQuiet() {
    return due.isEmpty() && !due.isBatchOpen();
  }
}
