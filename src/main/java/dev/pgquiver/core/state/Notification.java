package dev.pgquiver.core.state;

import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;

/** The body of a NotificationResponse, and the channel that it names. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Notification(String channel, byte[] body) {
  public static Notification read(ByteBuf body) {
    byte[] bytes = ByteBufUtil.getBytes(body);
    Wire.readInt(body);
    return new Notification(Wire.readText(body), bytes);
  }

  /** About how many bytes it keeps in memory. */
  public int weight() {
    return body.length + 64;
  }
}
