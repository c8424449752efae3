package dev.pgquiver.session;

import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Outlet;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.state.SessionState;
import dev.pgquiver.state.Statement;
import io.netty.buffer.ByteBuf;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a session tells its edge beyond the Postgres protocol. */
final class EdgeDialogue {
  /** An edge answers no batch that is longer than 512 bytes. */
  private static final int MAX_BEGIN_TEXT = 400;

  private int noReady;
  private @Nullable Boolean toldEarlyBegin;
  private boolean askedToMove;

  /** The edge counts the ReadyForQuery that are due, and must learn of one that will not come. */
  void noteNoReady() {
    noReady++;
  }

  /** Call it between two messages to the client. */
  void update(Outlet out, boolean earlyBegin, Set<String> changedBegins, SessionState session) {
    for (; noReady > 0; noReady--) {
      Wire.empty(out.buffer(), EdgeProtocol.NO_READY);
    }
    if (toldEarlyBegin == null || toldEarlyBegin != earlyBegin) {
      toldEarlyBegin = earlyBegin;
      Wire.message(out.buffer(), EdgeProtocol.OPTIONS, new byte[] {(byte) (earlyBegin ? 1 : 0)});
    }
    for (String name : changedBegins) {
      Statement statement = session.statement(name);
      ByteBuf message = out.buffer();
      int start = Wire.begin(message, EdgeProtocol.BEGIN_STATEMENT);
      Wire.writeName(message, name);
      if (statement != null
          && statement.sql().begin() != null
          && statement.types().length == 0
          && statement.sql().text().length <= MAX_BEGIN_TEXT) {
        message.writeBytes(statement.sql().text());
      }
      Wire.end(message, start);
    }
  }

  void askToMove(Outlet out) {
    if (!askedToMove) {
      Wire.empty(out.buffer(), EdgeProtocol.PLEASE_MOVE);
    }
    askedToMove = true;
  }

  void refuseMove(Outlet out) {
    askedToMove = false;
    Wire.empty(out.buffer(), EdgeProtocol.STATE);
  }
}
