package dev.pgquiver.session;

import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Outlet;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.shortcut.Standing;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.state.SessionState;
import dev.pgquiver.state.Settings;
import dev.pgquiver.state.Statement;
import io.netty.buffer.ByteBuf;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What a session tells its edge beyond the Postgres protocol. */
final class EdgeDialogue {
  /** An edge answers no batch that is longer than 512 bytes. */
  private static final int MAX_BEGIN_TEXT = 400;

  /** Whether the edge can answer more than BEGIN. */
  final boolean answers;

  private int noReady;
  private int toldOptions = -1;

  /** Null while it is not known what the edge takes the session's standing to be. */
  private @Nullable Standing toldStanding = Standing.FRESH;

  private @Nullable Settings scopeOf;
  private Map<String, String> scope = Map.of();
  private boolean askedToMove;

  EdgeDialogue(boolean answers) {
    this.answers = answers;
  }

  /** The edge counts the ReadyForQuery that are due, and must learn of one that will not come. */
  void noteNoReady() {
    noReady++;
  }

  /** Call it between two messages to the client. */
  void update(Outlet out, int options, Set<String> changedBegins, SessionState session) {
    for (; noReady > 0; noReady--) {
      Wire.empty(out.buffer(), EdgeProtocol.NO_READY);
    }
    if (toldOptions != options) {
      toldOptions = options;
      Wire.message(out.buffer(), EdgeProtocol.OPTIONS, new byte[] {(byte) options});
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

  /** Tells the edge of the statements that have come or gone without its knowing. */
  void tellStatements(Outlet out, SessionState session) {
    if (!answers || session.changedNames().isEmpty()) {
      return;
    }
    for (String name : session.changedNames()) {
      Statement statement = session.statement(name);
      ByteBuf message = out.buffer();
      int start = Wire.begin(message, EdgeProtocol.STATEMENT);
      Wire.writeName(message, name);
      message.writeBoolean(statement != null);
      if (statement != null && statement.sql().chores() != null && statement.types().length == 0) {
        message.writeBytes(statement.sql().text());
      }
      Wire.end(message, start);
    }
    session.changedNames().clear();
  }

  /** The edge has answered something, and drawn its own conclusions. */
  void noteAnswered() {
    toldStanding = null;
  }

  /** Call it before a ReadyForQuery that the client is waiting for. */
  void vouch(Outlet out, int flags, SessionState session) {
    if (scopeOf != session.settings()) {
      scopeOf = session.settings();
      scope =
          scopeOf.values().entrySet().stream()
              .filter(
                  setting ->
                      SettingNames.isInScope(setting.getKey())
                          && !setting
                              .getValue()
                              .equals(session.requested().values().get(setting.getKey())))
              .collect(Collectors.toUnmodifiableMap(Map.Entry::getKey, Map.Entry::getValue));
    }
    if (toldStanding == null
        || toldStanding.flags() != flags
        || !toldStanding.scope().equals(scope)) {
      Standing standing = new Standing(flags, scope);
      standing.write(out.buffer());
      toldStanding = standing.with(Standing.MAY_END, false);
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
