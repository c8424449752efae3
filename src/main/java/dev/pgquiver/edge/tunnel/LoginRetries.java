package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.SqlCache;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Decides when a login that has failed at one appliance is tried on another. */
final class LoginRetries {
  /** These come before anything has run, and say nothing against the client. */
  private static final Set<String> CANNOT_SERVE =
      Set.of(
          PgError.UNKNOWN_DATABASE,
          PgError.CANNOT_CONNECT,
          PgError.CANNOT_CONNECT_NOW,
          PgError.ADMIN_SHUTDOWN,
          PgError.TOO_MANY_CONNECTIONS,
          PgError.OUT_OF_MEMORY);

  private LoginRetries() {}

  static boolean cannotServe(PgError refusal) {
    return CANNOT_SERVE.contains(refusal.code());
  }

  /** Of two appliances' errors, the one that tells the client more. */
  static PgError better(@Nullable PgError earlier, PgError later) {
    return earlier == null
            || (earlier.code().equals(PgError.UNKNOWN_DATABASE)
                && !later.code().equals(PgError.WRONG_PASSWORD))
        ? later
        : earlier;
  }

  /**
   * Whether these messages may be sent again though they may have run, because they name no table
   * or function. What a driver or a pool sends first usually does not.
   */
  static boolean areHarmless(byte[] messages, SqlCache cache, Dialect dialect) {
    ByteBuf in = Unpooled.wrappedBuffer(messages);
    while (in.readableBytes() >= Wire.HEADER) {
      char type = (char) in.readByte();
      int length = in.readInt() - Integer.BYTES;
      if (length < 0 || length > in.readableBytes()) {
        return false;
      }
      ByteBuf body = in.readSlice(length);
      int text = type == 'P' ? body.bytesBefore((byte) 0) + 1 : 0;
      boolean harmless =
          type == 'Q' || type == 'P'
              ? isHarmless(
                  cache.get(body, text, Wire.terminator(body, text, length) - text, dialect))
              // Only a Parse above can have made what these use.
              : "BDECSH".indexOf(type) >= 0
                  || type == EdgeProtocol.ANSWERED_BEGIN
                  || type == EdgeProtocol.HITS
                  || (type == EdgeProtocol.ANSWERED
                      && body.getByte(0) != RequestKind.PREPARE.ordinal());
      if (!harmless) {
        return false;
      }
    }
    return !in.isReadable();
  }

  private static boolean isHarmless(Sql sql) {
    return sql.isBegin()
        || sql.utilities() != null
        || (sql.reads() && sql.runs().mentions().length == 0 && sql.runs().effects().isEmpty());
  }
}
