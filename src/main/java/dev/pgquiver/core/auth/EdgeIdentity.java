package dev.pgquiver.core.auth;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Lets an appliance tell that an edge has been started again.
 *
 * @param place a hash of its machine's boot id, its host's name and the address on which it listens
 * @param life differs with each start
 */
public record EdgeIdentity(long place, long life) {
  public static EdgeIdentity of(String place) {
    return new EdgeIdentity(
        ByteBuffer.wrap(Crypto.sha256(place.getBytes(UTF_8))).getLong(),
        ByteBuffer.wrap(Crypto.random(Long.BYTES)).getLong());
  }

  public static EdgeIdentity read(ByteBuf body) {
    ByteBuffer fields = ByteBuffer.wrap(Wire.readBytes(body, 2 * Long.BYTES));
    return new EdgeIdentity(fields.getLong(), fields.getLong());
  }

  public byte[] bytes() {
    return ByteBuffer.allocate(2 * Long.BYTES).putLong(place).putLong(life).array();
  }

  public boolean succeeds(@Nullable EdgeIdentity other) {
    return other != null && place == other.place && life != other.life;
  }
}
