package dev.pgquiver.protocol;

import io.netty.buffer.ByteBuf;
import java.security.SecureRandom;

/** What a client needs to cancel its session's query. */
public record CancelKey(int pid, int secret) {
  private static final SecureRandom RANDOM = new SecureRandom();

  /** Above every pid of Linux and macOS, and odd, which none of Windows is. */
  private static final int SESSION_BITS = (1 << 30) | 1;

  public static CancelKey random() {
    return withPid(RANDOM.nextInt(Integer.MAX_VALUE) | SESSION_BITS);
  }

  public static CancelKey withPid(int pid) {
    return new CancelKey(pid, RANDOM.nextInt());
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
