package dev.pgquiver.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.epoll.AbstractEpollStreamChannel;
import io.netty.channel.unix.Socket;
import java.io.IOException;

/**
 * Gives a short run of bytes straight to the kernel. Most queries and replies are one, and have no
 * need of Netty's pipeline and queue.
 */
final class DirectSend {
  private DirectSend() {}

  /** Whether no other handler, such as that of TLS, has to see the data. */
  static boolean suits(Channel channel, ChannelHandler last, ByteBuf data) {
    return channel instanceof AbstractEpollStreamChannel
        && channel.pipeline().first() == last
        && data.hasMemoryAddress()
        && channel.isActive();
  }

  /** Returns false if some of the data is left, which the caller then still owns. */
  static boolean send(Channel channel, ByteBuf data) {
    ChannelOutboundBuffer earlier = channel.unsafe().outboundBuffer();
    if (earlier == null || earlier.totalPendingWriteBytes() > 0 || !channel.isActive()) {
      return false;
    }
    Socket socket = (Socket) ((AbstractEpollStreamChannel) channel).fd();
    try {
      data.skipBytes(
          socket.sendAddress(data.memoryAddress(), data.readerIndex(), data.writerIndex()));
    } catch (IOException broken) {
      // Netty's own attempt fails too, and closes the channel.
      return false;
    }
    if (data.isReadable()) {
      return false;
    }
    data.release();
    return true;
  }
}
