package dev.pgquiver.protocol;

import io.netty.buffer.ByteBuf;
import java.security.SecureRandom;

/** What a client needs to cancel its session's query. */
public record CancelKey(int pid, int secret) {
  private static final SecureRandom RANDOM = new SecureRandom();

  public static CancelKey random() {
    return new CancelKey(1 + RANDOM.nextInt(Integer.MAX_VALUE - 1), RANDOM.nextInt());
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
