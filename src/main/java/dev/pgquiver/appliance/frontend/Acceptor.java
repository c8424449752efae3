package dev.pgquiver.appliance.frontend;

import dev.pgquiver.core.config.AddressRange;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.haproxy.HAProxyMessage;
import io.netty.handler.codec.haproxy.HAProxyMessageDecoder;
import io.netty.handler.codec.quic.QuicChannel;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.function.Consumer;

/** Takes new TCP sockets and QUIC streams, and starts the login on each. */
public final class Acceptor {
  private static final int MAX_PROXY_HEADER = 4096;

  private final ClientRegistry registry;
  private final List<AddressRange> proxies;

  /** {@code proxies} are the load balancers that send a PROXY header. */
  public Acceptor(ClientRegistry registry, List<AddressRange> proxies) {
    this.registry = registry;
    this.proxies = proxies;
  }

  public void acceptTcp(Channel channel) {
    InetSocketAddress peer = (InetSocketAddress) channel.remoteAddress();
    boolean proxied = proxies.stream().anyMatch(range -> range.contains(peer.getAddress()));
    ChannelPipeline pipeline = channel.pipeline();
    if (proxied) {
      pipeline.addLast(new HAProxyMessageDecoder(MAX_PROXY_HEADER));
    }
    ClientConnection client =
        new ClientConnection(
            new ChannelDuplex(channel, registry.budget), loopOf(channel), peer, null);
    if (proxied) {
      pipeline.addBefore(
          pipeline.context(ChannelDuplex.class).name(),
          null,
          new SimpleChannelInboundHandler<HAProxyMessage>() {
            @Override
            protected void channelRead0(ChannelHandlerContext ctx, HAProxyMessage header) {
              client.proxied(header);
            }
          });
    }
    new StartupHandler(registry, client, proxied).open();
  }

  /** Returns what takes the connection's streams. */
  public Consumer<Duplex> acceptQuic(QuicChannel connection) {
    QuicConnection link = new QuicConnection(registry, registry.anonymous, connection);
    link.open();
    int loop = loopOf(connection);
    return stream -> {
      ClientConnection client = new ClientConnection(stream, loop, link.address(), link);
      new StartupHandler(registry, client, false).open();
    };
  }

  private int loopOf(Channel channel) {
    return registry.threads.loops().indexOf(channel.eventLoop());
  }
}
