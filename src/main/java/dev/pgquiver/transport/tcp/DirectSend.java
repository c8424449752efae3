package dev.pgquiver.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.epoll.AbstractEpollStreamChannel;
import io.netty.channel.unix.Socket;
import java.io.IOException;

/**
 * Gives bytes straight to the kernel. Most queries and replies are one short run, which has no need
 * of Netty's pipeline and queue.
 */
final class DirectSend {
  private DirectSend() {}

  /** Whether no handler ahead of {@code last}, such as that of TLS, has to see the data. */
  static boolean suits(Channel channel, ChannelHandler last, ByteBuf data) {
    return channel instanceof AbstractEpollStreamChannel
        && channel.pipeline().first() == last
        && data.hasMemoryAddress();
  }

  /** Skips what the kernel has taken, and returns whether that is all. */
  static boolean send(Channel channel, ByteBuf data) {
    ChannelOutboundBuffer earlier = channel.unsafe().outboundBuffer();
    if (earlier == null || earlier.totalPendingWriteBytes() > 0 || !channel.isActive()) {
      return false;
    }
    Socket socket = (Socket) ((AbstractEpollStreamChannel) channel).fd();
    try {
      int sent = socket.sendAddress(data.memoryAddress(), data.readerIndex(), data.writerIndex());
      return !data.skipBytes(sent).isReadable();
    } catch (IOException broken) {
      // Netty's own attempt fails too, and closes the channel.
      return false;
    }
  }
}
