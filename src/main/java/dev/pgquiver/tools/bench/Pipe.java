package dev.pgquiver.tools.bench;

import dev.pgquiver.transport.tcp.SocketlessChannel;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.EventLoop;
import java.util.function.Consumer;

/** One of two channels on the same loop, each of which reads what the other writes. */
final class Pipe extends SocketlessChannel {
  private Pipe peer = this;

  private Pipe() {}

  /** Gives one end to {@code server}, and returns the other. Call it on the loop. */
  static Channel to(EventLoop loop, Consumer<Channel> server) {
    Pipe near = new Pipe();
    Pipe far = new Pipe();
    near.peer = far;
    far.peer = near;
    loop.register(near);
    loop.register(far);
    server.accept(far);
    return near;
  }

  @Override
  protected void doWrite(ChannelOutboundBuffer outbound) {
    for (Object message = outbound.current(); message != null; message = outbound.current()) {
      ByteBuf bytes = ((ByteBuf) message).retain();
      outbound.remove();
      eventLoop().execute(() -> peer.pipeline().fireChannelRead(bytes));
    }
  }

  /** The generator's clients wait for each reply, so nothing piles up. */
  @Override
  protected void doBeginRead() {}

  @Override
  protected void closed() {
    eventLoop().execute(peer::close);
  }
}
