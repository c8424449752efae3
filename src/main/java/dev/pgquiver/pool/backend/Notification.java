package dev.pgquiver.pool.backend;

import dev.pgquiver.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;

/** The body of a NotificationResponse, and the channel that it names. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Notification(String channel, byte[] body) {
  static Notification read(ByteBuf body) {
    byte[] bytes = ByteBufUtil.getBytes(body);
    Wire.readInt(body);
    return new Notification(Wire.readText(body), bytes);
  }
}
