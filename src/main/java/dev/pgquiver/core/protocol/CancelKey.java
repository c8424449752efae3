package dev.pgquiver.core.protocol;

import io.netty.buffer.ByteBuf;
import java.security.SecureRandom;
import org.jspecify.annotations.Nullable;

/** What a client needs to cancel its session's query. */
public record CancelKey(int pid, int secret) {
  private static final SecureRandom RANDOM = new SecureRandom();

  /** Above every pid of Linux and macOS, and odd, which none of Windows is. */
  private static final int SESSION_BITS = (1 << 30) | 1;

  public static CancelKey random() {
    return withPid(RANDOM.nextInt(Integer.MAX_VALUE) | SESSION_BITS);
  }

  private static CancelKey withPid(int pid) {
    return new CancelKey(pid, RANDOM.nextInt());
  }

  /** From an edge's protocol options. Null without a session's pid; a missing secret is made up. */
  public static @Nullable CancelKey ofOptions(@Nullable String pid, @Nullable String secret) {
    Integer asked = number(pid);
    if (asked == null || !isSessionPid(asked)) {
      return null;
    }
    Integer given = number(secret);
    return given == null ? withPid(asked) : new CancelKey(asked, given);
  }

  private static @Nullable Integer number(@Nullable String text) {
    return text != null && text.matches("\\d{1,10}") ? (int) Long.parseLong(text) : null;
  }

  /** Whether this can be the pid of a session, and so of no process. */
  public static boolean isSessionPid(int pid) {
    return pid > 0 && (pid & SESSION_BITS) == SESSION_BITS;
  }

  public static CancelKey read(ByteBuf body) {
    return new CancelKey(Wire.readInt(body), Wire.readInt(body));
  }

  public void writeRequest(ByteBuf out) {
    out.writeInt(16).writeInt(Opening.CANCEL).writeInt(pid).writeInt(secret);
  }

  @Override
  public String toString() {
    return "CancelKey[" + pid + "]";
  }
}
