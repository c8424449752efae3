package dev.pgquiver.transport.quic;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.transport.QuicTuning;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.quic.QuicConnectionIdGenerator;
import io.netty.handler.codec.quic.QuicResetTokenGenerator;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Tells peers of an earlier process that their connections are gone (RFC 9000, 10.3), which Netty's
 * codec does not. A connection id is the socket's index, this process's mark and random bytes.
 */
@ChannelHandler.Sharable
final class StatelessResets extends ChannelInboundHandlerAdapter
    implements QuicResetTokenGenerator {
  static final int TOKEN_LENGTH = 16;

  /** Shorter than what provokes it, so that two endpoints cannot keep each other busy. */
  static final int RESET_LENGTH = 30;

  private static final int PROBE_LENGTH = 48;
  private static final int MAX_PER_SECOND = 1_000;

  private final byte[] key;
  private final int mark = ByteBuffer.wrap(Crypto.random(4)).getInt();
  private final AtomicInteger sent = new AtomicInteger();
  private volatile long second;

  StatelessResets(byte[] key) {
    this.key = key;
  }

  QuicConnectionIdGenerator idsOfSocket(int index) {
    return new QuicConnectionIdGenerator() {
      @Override
      public ByteBuffer newId(int length) {
        return ByteBuffer.wrap(Crypto.random(length)).putShort(0, (short) index).putInt(2, mark);
      }

      @Override
      public ByteBuffer newId(ByteBuffer input, int length) {
        return newId(length);
      }

      @Override
      public int maxConnectionIdLength() {
        return QuicTuning.ID_LENGTH;
      }

      @Override
      public boolean isIdempotent() {
        return false;
      }
    };
  }

  @Override
  public ByteBuffer newResetToken(ByteBuffer id) {
    byte[] bytes = new byte[id.remaining()];
    id.duplicate().get(bytes);
    return ByteBuffer.wrap(Arrays.copyOf(Crypto.hmac(key, bytes), TOKEN_LENGTH));
  }

  /** A short-header packet for an id of this process, followed by that id's token. */
  byte[] newProbe() {
    ByteBuffer id = idsOfSocket(0).newId(QuicTuning.ID_LENGTH);
    ByteBuffer token = newResetToken(id);
    return ByteBuffer.wrap(Crypto.random(PROBE_LENGTH + TOKEN_LENGTH))
        .put((byte) 0x40)
        .put(id)
        .position(PROBE_LENGTH)
        .put(token)
        .array();
  }

  @Override
  public void channelRead(ChannelHandlerContext ctx, Object message) {
    DatagramPacket packet = (DatagramPacket) message;
    ByteBuf bytes = packet.content();
    int at = bytes.readerIndex();
    if (bytes.readableBytes() <= QuicTuning.ID_LENGTH) {
      packet.release();
    } else if (bytes.getByte(at) < 0 || bytes.getInt(at + 3) == mark) {
      ctx.fireChannelRead(message);
    } else {
      if (bytes.readableBytes() > RESET_LENGTH && withinRate()) {
        ByteBuf reset =
            ctx.alloc()
                .ioBuffer(RESET_LENGTH)
                .writeBytes(Crypto.random(RESET_LENGTH - TOKEN_LENGTH));
        reset
            .setByte(0, 0x40 | (reset.getByte(0) & 0x3f))
            .writeBytes(newResetToken(bytes.nioBuffer(at + 1, QuicTuning.ID_LENGTH)));
        ctx.writeAndFlush(new DatagramPacket(reset, packet.sender()));
      }
      packet.release();
    }
  }

  private boolean withinRate() {
    long now = System.nanoTime() / 1_000_000_000;
    if (now != second) {
      second = now;
      sent.set(0);
    }
    return sent.incrementAndGet() <= MAX_PER_SECOND;
  }
}
