package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.tls.Handshake;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.concurrent.Future;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Carries a cancel to a server, over TLS if the connection that it concerns has it. */
final class CancelRequest extends SimpleChannelInboundHandler<ByteBuf> {
  private static final long LIMIT_MS = 5_000;

  private final CancelKey key;
  private @Nullable Supplier<SslHandler> encryption;

  private CancelRequest(CancelKey key, @Nullable Supplier<SslHandler> encryption) {
    this.key = key;
    this.encryption = encryption;
  }

  /**
   * Completes on that loop: with true once the request can no longer strike, with false if that is
   * not known.
   */
  static CompletableFuture<Boolean> send(
      EventLoop loop,
      InetSocketAddress address,
      CancelKey key,
      @Nullable Supplier<SslHandler> encryption) {
    return Handshake.of(Loops.connect(loop, address, LIMIT_MS))
        .thenCompose(new CancelRequest(key, encryption)::start)
        .exceptionally(unsent -> true);
  }

  private CompletableFuture<Boolean> start(Channel channel) {
    CompletableFuture<Boolean> settled = new CompletableFuture<>();
    Future<?> limit =
        channel
            .eventLoop()
            .schedule(
                () -> {
                  settled.complete(false);
                  channel.close();
                },
                LIMIT_MS,
                MILLISECONDS);
    // The server hangs up after it has sent the signal.
    channel
        .closeFuture()
        .addListener(
            closed -> {
              limit.cancel(false);
              settled.complete(true);
            });
    channel.pipeline().addLast(this);
    if (encryption == null) {
      writeKey(channel);
    } else {
      channel.writeAndFlush(channel.alloc().ioBuffer().writeInt(8).writeInt(Opening.SSL));
    }
    return settled;
  }

  private void writeKey(Channel channel) {
    ByteBuf request = channel.alloc().ioBuffer();
    key.writeRequest(request);
    channel.writeAndFlush(request);
  }

  @Override
  protected void channelRead0(ChannelHandlerContext ctx, ByteBuf answer) {
    Supplier<SslHandler> asked = encryption;
    encryption = null;
    if (asked != null && answer.readableBytes() == 1 && answer.readByte() == 'S') {
      ctx.pipeline().addFirst(asked.get());
      writeKey(ctx.channel());
    } else if (asked != null) {
      ctx.close();
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
    ctx.close();
  }
}
