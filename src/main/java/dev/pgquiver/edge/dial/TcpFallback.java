package dev.pgquiver.edge.dial;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.tls.ClientTls;
import dev.pgquiver.transport.tls.Handshake;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import io.netty.channel.EventLoop;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslHandler;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** Opens TLS connections to the appliances' TCP port, for when UDP is blocked. */
public final class TcpFallback {
  private final ClientTls tls;
  private final int port;
  private final Executor helper;
  private @Nullable SslContext context;

  /**
   * @param port 0 for no fallback
   * @param helper reads the certificates, which a loop must not wait for
   */
  public TcpFallback(ClientTls tls, int port, Executor helper) {
    this.tls = tls;
    this.port = port;
    this.helper = helper;
  }

  int port() {
    return port;
  }

  /** The certificate must be for {@code host}. */
  CompletableFuture<Channel> connect(EventLoop loop, String host, InetAddress address) {
    InetSocketAddress target = new InetSocketAddress(address, port);
    return CompletableFuture.supplyAsync(this::context, helper)
        .thenComposeAsync(
            context ->
                Handshake.of(Loops.connect(loop, target, EdgeProtocol.HANDSHAKE_LIMIT_MS))
                    .thenCompose(
                        channel ->
                            secure(channel, context.newHandler(channel.alloc(), host, port))),
            loop);
  }

  private synchronized SslContext context() {
    if (context == null) {
      context = tls.tcp(EdgeProtocol.ALPN);
    }
    return context;
  }

  private static CompletableFuture<Channel> secure(Channel channel, SslHandler handler) {
    ChannelPromise secured = channel.newPromise();
    channel.pipeline().addLast(handler, new QuietHandler());
    handler
        .handshakeFuture()
        .addListener(
            done -> {
              if (done.isSuccess()) {
                channel.pipeline().remove(QuietHandler.class);
                secured.setSuccess();
              } else {
                secured.setFailure(done.cause());
              }
            });
    return Handshake.of(secured);
  }

  /** A failed handshake is reported by its future. */
  private static final class QuietHandler extends ChannelInboundHandlerAdapter {
    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
      ctx.close();
    }
  }
}
