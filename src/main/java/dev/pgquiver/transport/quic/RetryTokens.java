package dev.pgquiver.transport.quic;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.auth.Crypto;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.handler.codec.quic.QuicTokenHandler;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.function.BooleanSupplier;

/**
 * Address validation: under a flood, a peer must echo a signed token before it costs a handshake.
 */
final class RetryTokens implements QuicTokenHandler {
  private static final int SIGNATURE = 16;
  private static final int PREFIX = Long.BYTES + SIGNATURE;
  private static final long LIFETIME_NANOS = SECONDS.toNanos(10);

  private final byte[] key = Crypto.random(32);
  private final BooleanSupplier flooded;

  RetryTokens(BooleanSupplier flooded) {
    this.flooded = flooded;
  }

  @Override
  public boolean writeToken(ByteBuf out, ByteBuf originalId, InetSocketAddress peer) {
    if (!flooded.getAsBoolean()) {
      return false;
    }
    long now = System.nanoTime();
    byte[] id = ByteBufUtil.getBytes(originalId);
    out.writeLong(now).writeBytes(sign(now, id, peer)).writeBytes(id);
    return true;
  }

  @Override
  public int validateToken(ByteBuf token, InetSocketAddress peer) {
    if (token.readableBytes() < PREFIX) {
      return -1;
    }
    int at = token.readerIndex();
    long made = token.getLong(at);
    byte[] expected =
        sign(made, ByteBufUtil.getBytes(token, at + PREFIX, token.readableBytes() - PREFIX), peer);
    boolean genuine =
        MessageDigest.isEqual(expected, ByteBufUtil.getBytes(token, at + Long.BYTES, SIGNATURE));
    return genuine && System.nanoTime() - made < LIFETIME_NANOS ? PREFIX : -1;
  }

  private byte[] sign(long made, byte[] id, InetSocketAddress peer) {
    return Arrays.copyOf(
        Crypto.hmac(
            key,
            made + " " + HexFormat.of().formatHex(id) + " " + NetUtil.toSocketAddressString(peer)),
        SIGNATURE);
  }

  @Override
  public int maxTokenLength() {
    return PREFIX + 20;
  }
}
