package dev.pgquiver.server;

import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a session and its edge tell each other beyond the Postgres protocol. Silent without an edge.
 */
final class EdgeDialogue {
  private final Session session;
  private @Nullable Map<String, byte[]> changedBegins;
  private int noReady;
  private boolean toldEarlyBegin;
  private boolean askedToMove;

  EdgeDialogue(Session session) {
    this.session = session;
    if (session.client.edge) {
      session.carried.beginWatcher = this::noteBegin;
    }
  }

  private void noteBegin(String name, @Nullable Sql sql) {
    if (changedBegins == null) {
      changedBegins = new HashMap<>();
    }
    Statement statement = session.carried.statement(name);
    changedBegins.put(
        Sql.identifier(name),
        sql == null || statement == null || statement.types.length > 0 || sql.text().length > 400
            ? new byte[0]
            : sql.text());
  }

  /** The edge counts the ReadyForQuery that are due, and must learn of those that will not come. */
  void noteNoReady(int count) {
    noReady += count;
  }

  /** Call it between two messages to the client. */
  void update() {
    if (!session.client.edge) {
      return;
    }
    Outbox out = session.client.out;
    for (; noReady > 0; noReady--) {
      Wire.empty(out.buffer(), EdgeProtocol.NO_READY);
    }
    if (toldEarlyBegin != session.membership.answersBegin()) {
      toldEarlyBegin = !toldEarlyBegin;
      Wire.message(
          out.buffer(), EdgeProtocol.OPTIONS, new byte[] {(byte) (toldEarlyBegin ? 1 : 0)});
    }
    if (changedBegins != null) {
      changedBegins.forEach(
          (name, text) -> {
            ByteBuf message = out.buffer();
            int start = Wire.begin(message, EdgeProtocol.BEGIN_STATEMENT);
            Wire.writeName(message, name);
            Wire.end(message.writeBytes(text), start);
          });
      changedBegins = null;
    }
  }

  /** Returns false if the session cannot move, because it has no edge or is pinned. */
  boolean askToMove() {
    if (!session.client.edge || !session.carried.pins.isEmpty()) {
      return false;
    }
    if (!askedToMove) {
      Wire.empty(session.client.out.buffer(), EdgeProtocol.PLEASE_MOVE);
    }
    askedToMove = true;
    return true;
  }

  boolean accept(char type, ByteBuf body) {
    if (type == EdgeProtocol.RESTORE) {
      restore(body);
    } else if (session.carried.pins.isEmpty() && session.local.isIdle()) {
      session.listening.deliver();
      Handover.write(session.client.out.buffer(), session);
      session.end(null);
    } else {
      askedToMove = false;
      Wire.empty(session.client.out.buffer(), EdgeProtocol.STATE);
    }
    return true;
  }

  private void restore(ByteBuf state) {
    if (session.hasServer()) {
      throw PgException.protocol("a session can be restored only before its first statement");
    }
    Set<String> channels = Handover.read(state, session);
    if (channels.isEmpty()) {
      return;
    }
    new PgError(
            "WARNING",
            "01000",
            "this session moved to another appliance; notifications sent meanwhile were missed")
        .write(session.client.out.buffer());
    session
        .listening
        .add(channels)
        .thenAccept(
            served -> {
              if (!served) {
                session.listening.interrupted();
              }
            });
  }
}
