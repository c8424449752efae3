package dev.pgquiver.transport.quic;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.QuicTuning;
import dev.pgquiver.transport.tls.ServerTls;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicCodecDispatcher;
import io.netty.handler.codec.quic.QuicConnectionIdGenerator;
import io.netty.handler.codec.quic.QuicServerCodecBuilder;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;

/** The UDP port: one socket for each loop where the system can share a port, else one. */
public final class QuicListener implements AutoCloseable {
  private final List<Channel> sockets = new ArrayList<>();
  private final StatelessResets resets;

  /**
   * @param resetKey must outlive the process, so that edges recognise a restart
   * @param flooded says when new peers must prove their address first
   * @param connected takes a connection, and returns what takes its streams
   */
  public QuicListener(
      Loops loops,
      InetSocketAddress address,
      ServerTls tls,
      byte[] resetKey,
      BooleanSupplier flooded,
      MemoryBudget budget,
      Function<QuicChannel, Consumer<Duplex>> connected) {
    // A certificate that cannot be used must fail the start, not the first handshake.
    tls.quic();
    resets = new StatelessResets(resetKey);
    RetryTokens tokens = new RetryTokens(flooded);
    QuicCodecDispatcher dispatcher =
        new QuicCodecDispatcher(QuicTuning.ID_LENGTH) {
          @Override
          protected QuicConnectionIdGenerator newIdGenerator(int index) {
            return resets.idsOfSocket(index);
          }

          @Override
          protected void initChannel(Channel channel, int idLength, QuicConnectionIdGenerator ids) {
            FailedPaths failedPaths = new FailedPaths();
            StrandedPackets strandedPackets = new StrandedPackets();
            ChannelHandler setUp =
                Loops.initializer(
                    opened -> {
                      QuicChannel connection = (QuicChannel) opened;
                      connection
                          .pipeline()
                          .addLast(
                              failedPaths.newWatcher(connection),
                              strandedPackets.newWatcher(connection));
                      QuicStreams.attach(connection, budget, connected.apply(connection));
                    });
            ChannelHandler codec =
                QuicTuning.apply(new QuicServerCodecBuilder())
                    .sslEngineProvider(connection -> tls.quic().newEngine(connection.alloc()))
                    .initialMaxStreamsBidirectional(QuicTuning.MAX_STREAMS)
                    .activeConnectionIdLimit(QuicTuning.MAX_PATHS)
                    .connectionIdAddressGenerator(ids)
                    .resetTokenGenerator(resets)
                    .tokenHandler(tokens)
                    .option(ChannelOption.AUTO_READ, false)
                    .handler(setUp)
                    .build();
            channel
                .pipeline()
                .addLast(failedPaths, strandedPackets, new PacketBatcher(codec), codec);
          }
        };
    boolean shared = Loops.isNative() && loops.count() > 1;
    // Sharing would also let a second process in unnoticed, so first see that the port is free.
    InetSocketAddress port = shared ? claim(loops, address) : address;
    for (int index = 0; index < (shared ? loops.count() : 1); index++) {
      Bootstrap bootstrap =
          Loops.datagrams(loops.get(index))
              .handler(Loops.initializer(socket -> socket.pipeline().addLast(resets, dispatcher)));
      if (shared) {
        bootstrap.option(EpollChannelOption.SO_REUSEPORT, true);
      }
      sockets.add(Loops.bound(bootstrap.bind(port), "UDP", port));
    }
  }

  private static InetSocketAddress claim(Loops loops, InetSocketAddress address) {
    Channel trial =
        Loops.bound(
            Loops.datagrams(loops.get(0)).handler(new ChannelInboundHandlerAdapter()).bind(address),
            "UDP",
            address);
    int port = ((InetSocketAddress) trial.localAddress()).getPort();
    trial.close().awaitUninterruptibly();
    return new InetSocketAddress(address.getAddress(), port);
  }

  public int port() {
    return ((InetSocketAddress) sockets.get(0).localAddress()).getPort();
  }

  /** A packet that a later process on this port would answer with the token that ends it. */
  public byte[] resetProbe() {
    return resets.newProbe();
  }

  @Override
  public void close() {
    sockets.forEach(socket -> socket.close().awaitUninterruptibly());
  }
}
