package dev.pgquiver.transport.quic;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.QuicTuning;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicClientCodecBuilder;
import io.netty.handler.codec.quic.QuicSslContext;
import io.netty.util.AttributeKey;
import io.netty.util.concurrent.Future;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** One UDP socket from which QUIC connections are opened. Use it on its loop. */
public final class QuicDialer {
  /** Netty keeps a session ticket for each host and port that it is told. */
  private record Server(String host, int ticketKey) {}

  private static final AttributeKey<Server> SERVER =
      AttributeKey.valueOf(QuicDialer.class, "server");

  private final Channel socket;
  private final MemoryBudget budget;
  private final Map<ByteBuffer, Runnable> resetTokens = new HashMap<>();

  /** Blocks until the socket is bound. It is not connected, so it follows the host's address. */
  public QuicDialer(EventLoop loop, QuicSslContext tls, MemoryBudget budget) {
    this.budget = budget;
    ChannelHandler codec =
        QuicTuning.apply(new QuicClientCodecBuilder())
            .sslEngineProvider(
                connection -> {
                  Server server = connection.attr(SERVER).get();
                  return tls.newEngine(connection.alloc(), server.host, server.ticketKey);
                })
            .build();
    InetSocketAddress any = new InetSocketAddress(0);
    socket =
        Loops.bound(
            Loops.datagrams(loop)
                .handler(
                    Loops.initializer(
                        channel ->
                            channel
                                .pipeline()
                                .addLast(new ResetWatcher(), new PacketBatcher(codec), codec)))
                .bind(any),
            "UDP",
            any);
  }

  /** The certificate must be for {@code server}'s host. */
  public Future<QuicChannel> connect(
      HostPort server, InetSocketAddress address, ChannelHandler events) {
    return connect(server, address, 0, events);
  }

  /** The attempt uses up the session ticket in this slot, and a success puts a new one there. */
  public Future<QuicChannel> connect(
      HostPort server, InetSocketAddress address, int ticketSlot, ChannelHandler events) {
    if (!socket.isActive()) {
      return socket.eventLoop().newFailedFuture(new ClosedChannelException());
    }
    return QuicChannel.newBootstrap(socket)
        .attr(SERVER, new Server(server.host(), ticketSlot << 16 | server.port()))
        .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, EdgeProtocol.HANDSHAKE_LIMIT_MS)
        .option(ChannelOption.AUTO_READ, false)
        .handler(
            Loops.initializer(
                connection -> {
                  QuicStreams.attach((QuicChannel) connection, budget, null);
                  connection.pipeline().addLast(events);
                }))
        .remoteAddress(address)
        .connect();
  }

  /** A packet that a restarted appliance answers with a stateless reset. */
  public final class Probe {
    private final byte[] packet;
    private final ByteBuffer token;

    /** Takes what {@link QuicListener#resetProbe} made. */
    public Probe(byte[] probe, Runnable restarted) {
      int split = probe.length - StatelessResets.TOKEN_LENGTH;
      packet = Arrays.copyOf(probe, split);
      token = ByteBuffer.wrap(probe, split, StatelessResets.TOKEN_LENGTH);
      resetTokens.put(token, restarted);
    }

    /** Goes around the connection, whose own packets may be held by its window or its back-off. */
    public void send(InetSocketAddress address) {
      socket.writeAndFlush(new DatagramPacket(Unpooled.wrappedBuffer(packet), address));
    }

    public void forget() {
      resetTokens.remove(token);
    }
  }

  private final class ResetWatcher extends ChannelInboundHandlerAdapter {
    @Override
    public void channelRead(ChannelHandlerContext ctx, Object message) {
      ByteBuf bytes = ((DatagramPacket) message).content();
      if (bytes.readableBytes() == StatelessResets.RESET_LENGTH) {
        Runnable restarted =
            resetTokens.remove(
                bytes.nioBuffer(
                    bytes.writerIndex() - StatelessResets.TOKEN_LENGTH,
                    StatelessResets.TOKEN_LENGTH));
        if (restarted != null) {
          restarted.run();
        }
      }
      ctx.fireChannelRead(message);
    }
  }
}
