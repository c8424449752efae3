package dev.pgquiver.core.session;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Signal;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.OwnStatement;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.math.BigInteger;
import org.jspecify.annotations.Nullable;

/**
 * Makes pg_cancel_backend and pg_terminate_backend work with a session's pid. The server checks the
 * permission and runs the call, which finds no such process; the pooler then does what was asked,
 * and corrects the answer.
 */
final class Signals {
  private final Transaction transaction;
  private final PoolView pool;
  private final PoolCommands commands;

  /** The pid for which the other appliances have been asked, and their answer once it has come. */
  private int sought;

  private PoolAnswer.@Nullable Session found;

  Signals(Transaction transaction, PoolView pool, PoolCommands commands) {
    this.transaction = transaction;
    this.pool = pool;
    this.commands = commands;
  }

  /** The pid that a text gives to such a call as a constant, or 0. */
  static int literalPid(Sql sql) {
    return sql.signal() == null ? 0 : sql.signal().literal();
  }

  /** Whether a call with this pid must wait until the other appliances have been asked for it. */
  boolean holdsBack(int pid) {
    if (pid == 0 || !pool.mayBeElsewhere(pid)) {
      return false;
    }
    if (sought != pid) {
      sought = pid;
      found = null;
      commands.add(new PoolCommand.FindSession(transaction.server.shard(), pid));
    }
    return found == null;
  }

  void found(PoolAnswer.Session answer) {
    found = answer.pid() == sought ? answer : found;
  }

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
  int target(Sql sql, int given, boolean simple) {
    int pid = given == 0 ? 0 : pool.sessionOf(given, transaction.server.shard());
    String login =
        pid == 0
            ? null
            : found != null && pid == sought
                ? found.login()
                : pool.loginOf(pid, transaction.server.shard());
    sought = 0;
    found = null;
    if (login == null) {
      return 0;
    }
    checkPermission(requireNonNull(sql.signal()), login, simple);
    return pid;
  }

  /** Makes the server fail unless the session may signal this login's. */
  private void checkPermission(Signal signal, String login, boolean simple) {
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
