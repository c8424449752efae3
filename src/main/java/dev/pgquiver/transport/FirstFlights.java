package dev.pgquiver.transport;

import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.DatagramPacket;

/**
 * Has an Initial packet answered before the early data behind it is read. This handler sits between
 * {@link PacketBatcher} and the codec.
 *
 * <p>quiche derives the keys for early data only as it answers. What came before then it decrypts
 * unnoticed by the codec, which leaves it unread until the peer's next packet, a round trip later.
 */
final class FirstFlights extends ChannelInboundHandlerAdapter {
  private static final int FORM_AND_TYPE = 0xb0;
  private static final int INITIAL = 0x80;

  @Override
  public void channelRead(ChannelHandlerContext ctx, Object message) {
    ByteBuf packet = ((DatagramPacket) message).content();
    boolean initial =
        packet.isReadable() && (packet.getByte(packet.readerIndex()) & FORM_AND_TYPE) == INITIAL;
    ctx.fireChannelRead(message);
    if (initial) {
      ctx.fireChannelReadComplete();
    }
  }
}
