package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Signal;
import dev.pgquiver.core.state.OwnStatement;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.math.BigInteger;

/**
 * Makes pg_cancel_backend and pg_terminate_backend work with a session's pid. The server checks the
 * permission and runs the call, which finds no such process; the pooler then does what was asked,
 * and corrects the answer.
 */
final class Signals {
  private Signals() {}

  /** The pid that a Bind gives as this parameter, or 0. The reader index is after the two names. */
  static int boundPid(int parameter, ByteBuf values) {
    int formats = Wire.readShort(values);
    ByteBuf codes = Unpooled.wrappedBuffer(Wire.readBytes(values, 2 * formats));
    byte[] value = {};
    if (Wire.readShort(values) < parameter || (formats > 1 && formats < parameter)) {
      return 0;
    }
    for (int number = 1; number <= parameter; number++) {
      value = Wire.readBytes(values, Math.max(0, Wire.readInt(values)));
    }
    boolean binary = formats > 0 && codes.getShort(formats == 1 ? 0 : 2 * (parameter - 1)) == 1;
    String text = new String(value, US_ASCII).strip();
    if (binary && (value.length == Integer.BYTES || value.length == Long.BYTES)) {
      return new BigInteger(value).intValue();
    }
    return text.matches("\\d{1,10}") ? (int) Long.parseLong(text) : 0;
  }

  /**
   * The pid of the session that a call such as pg_cancel_backend names, or 0. It also sends the
   * permission check.
   */
  static int target(
      Transaction transaction, PoolView pool, Signal signal, int given, boolean simple) {
    int pid = pool.sessionOf(given, transaction.server.shard());
    String login = pid == 0 ? null : pool.loginOf(pid, transaction.server.shard());
    if (login == null) {
      return 0;
    }
    checkPermission(transaction, signal, login, simple);
    return pid;
  }

  /** Makes the server fail unless the session may signal this login's. */
  private static void checkPermission(
      Transaction transaction, Signal signal, String login, boolean simple) {
    String what = signal.terminates() ? "terminate process" : "cancel query";
    PgError denied =
        PgError.error(
            "42501",
            "permission denied to "
                + what
                + "; that takes the privileges of its role or of pg_signal_backend, and a superuser"
                + " for a superuser's");
    transaction.runAside(
        OwnStatement.MAY_SIGNAL,
        new DueReply.Permission(denied, simple ? signal.column() : null),
        login);
  }

  /**
   * Writes the call's row, with true for false. Returns whether the server had found the process.
   */
  static boolean writeSuccess(ByteBuf row, ByteBuf out) {
    byte[] body = ByteBufUtil.getBytes(row);
    byte result = body[body.length - 1];
    body[body.length - 1] = (byte) (result == 'f' || result == 't' ? 't' : 1);
    Wire.message(out, 'D', body);
    return result == body[body.length - 1];
  }
}
