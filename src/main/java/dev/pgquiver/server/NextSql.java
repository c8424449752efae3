package dev.pgquiver.server;

import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.Effect;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.SqlCache;
import io.netty.buffer.ByteBufUtil;
import org.jspecify.annotations.Nullable;

/** The text of the client's Query or Parse at hand, analysed once however often it is looked at. */
final class NextSql {
  final SqlCache cache;
  private final Session session;
  private @Nullable Sql sql;

  NextSql(Session session, SqlCache cache) {
    this.session = session;
    this.cache = cache;
  }

  Sql peek() {
    if (sql == null) {
      Inbox in = session.client.in;
      int from =
          in.type() == 'P'
              ? Wire.terminator(in.bytes(), in.bodyStart(), in.bodyEnd()) + 1
              : in.bodyStart();
      boolean escapes = session.carried.reported.backslashEscapes();
      sql =
          in.length() > Sql.MAX_TEXT
              ? Sql.oversized(
                  ByteBufUtil.getBytes(
                      in.bytes(), from, Math.min(Sql.MAX_TEXT, in.bodyEnd() - from)),
                  escapes)
              : cache.get(
                  in.bytes(),
                  from,
                  Wire.terminator(in.bytes(), from, in.bodyEnd()) - from,
                  escapes);
      session.activity.next = sql;
    }
    return sql;
  }

  Sql take() {
    Sql taken = peek();
    forget();
    return taken;
  }

  /** Call it whenever the message is consumed in another way. */
  void forget() {
    sql = null;
  }

  boolean has(Effect effect) {
    return sql != null && sql.has(effect);
  }
}
