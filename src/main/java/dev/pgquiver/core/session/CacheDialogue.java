package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.readcache.Stamp;
import dev.pgquiver.core.readcache.Terms;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Settings;
import dev.pgquiver.core.state.Shape;
import dev.pgquiver.core.state.Statement;
import io.netty.buffer.ByteBuf;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What a session tells its edge for the sake of the read cache. */
final class CacheDialogue {
  /** What {@link Terms} were last made of. */
  private record Basis(String defaults, Settings settings, int defined) {}

  final CacheAccess access;
  private @Nullable Basis told;
  private boolean everTold;
  private boolean toldUsable;
  private @Nullable Stamp stamp;
  private String stampedName = "";

  CacheDialogue(CacheAccess access) {
    this.access = access;
  }

  /**
   * Call it before a statement is sent, if its reply is the next that is due. {@code name} is that
   * of a prepared one.
   */
  void noteRun(Sql sql, String name, ServerState server, long now) {
    stamp = access.stamp(sql, server, now);
    stampedName = name;
  }

  /** The edge has answered a batch, and may have lost track of the settings. */
  void noteAnswered() {
    told = null;
  }

  /**
   * A session that has moved here is not as its login left it, so its terms are told again later.
   */
  void greet(Outlet out, SessionState session) {
    if (access.isOn()) {
      access.mark(out, false);
      // The edge assumes a greeting's terms for the like sessions that it greets by itself.
      tellTerms(out, session, access.barsLikeSessions());
      told = null;
    }
  }

  /** Stops the edge's hits if a rule has come for the session. Call it between two messages. */
  void followRules(Outlet out, SessionState session) {
    if (toldUsable && access.isBarred()) {
      tellTerms(out, session, true);
    }
  }

  /** Call it before a ReadyForQuery that the client is waiting for. */
  void summarize(Outlet out, SessionState session) {
    if (everTold || access.isOn()) {
      tellTerms(out, session, access.isBarred());
    }
    if (stamp != null && !session.isPinned()) {
      tellStamp(out.buffer(), stamp, session);
    }
    stamp = null;
  }

  private void tellTerms(Outlet out, SessionState session, boolean barred) {
    Basis basis =
        new Basis(
            barred || session.isPinned() ? "" : access.defaults(session.settings()),
            session.settings(),
            session.mayHaveDefined().names().size());
    if (!basis.equals(told)) {
      Map<String, String> settings = new HashMap<>(session.settings().values());
      settings.entrySet().removeAll(session.requested().values().entrySet());
      session.mayHaveDefined().names().forEach(name -> settings.put(Terms.DEFINED + name, ""));
      boolean usable = !basis.defaults.isEmpty() && Terms.charsOf(settings) <= Terms.MAX_CHARS;
      (usable ? new Terms(basis.defaults, settings) : Terms.NONE).write(out.buffer());
      told = basis;
      everTold = true;
      toldUsable = usable;
    }
  }

  private void tellStamp(ByteBuf out, Stamp given, SessionState session) {
    int start = Wire.begin(out, EdgeProtocol.STAMP);
    given.write(out);
    Statement statement = stampedName.isEmpty() ? null : session.statement(stampedName);
    Shape shape = statement == null ? null : statement.shape();
    if (statement != null && shape != null) {
      byte[] text = statement.sql().text();
      Wire.writeName(out, stampedName);
      Wire.writeBlob(
          out,
          Crypto.sha256(
              (shape.fingerprint()
                      + "\0"
                      + statement.scope()
                      + "\0"
                      + HexFormat.of().formatHex(text))
                  .getBytes(UTF_8)));
      out.writeBytes(text);
    }
    Wire.end(out, start);
  }
}
