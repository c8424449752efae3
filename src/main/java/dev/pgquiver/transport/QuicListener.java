package dev.pgquiver.transport;

import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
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

/** The UDP port: one socket for each loop where the system can share a port, else one. */
public final class QuicListener implements AutoCloseable {
  private final List<Channel> sockets = new ArrayList<>();
  private final StatelessResets resets;

  /**
   * @param resetKey must outlive the process, so that edges recognise a restart
   * @param flooded says when new peers must prove their address first
   */
  public QuicListener(
      Loops loops,
      InetSocketAddress address,
      ServerTls tls,
      byte[] resetKey,
      BooleanSupplier flooded,
      Consumer<QuicChannel> connected,
      Consumer<Channel> streamOpened) {
    QuicTuning.requireNativeLibrary();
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
            channel
                .pipeline()
                .addLast(
                    failedPaths,
                    strandedPackets,
                    new PacketBatcher(),
                    new FirstFlights(),
                    QuicTuning.apply(new QuicServerCodecBuilder())
                        .sslEngineProvider(connection -> tls.quic().newEngine(connection.alloc()))
                        .initialMaxStreamsBidirectional(QuicTuning.MAX_STREAMS)
                        // HTTP/3 libraries open three of these unasked.
                        .initialMaxStreamsUnidirectional(3)
                        .initialMaxStreamDataUnidirectional(1024)
                        .activeConnectionIdLimit(QuicTuning.MAX_PATHS)
                        .connectionIdAddressGenerator(ids)
                        .resetTokenGenerator(resets)
                        .tokenHandler(tokens)
                        .handler(
                            Loops.initializer(
                                connection -> {
                                  connection
                                      .pipeline()
                                      .addLast(
                                          failedPaths.newWatcher((QuicChannel) connection),
                                          strandedPackets.newWatcher((QuicChannel) connection));
                                  connected.accept((QuicChannel) connection);
                                }))
                        .streamOption(ChannelOption.ALLOW_HALF_CLOSURE, false)
                        .streamHandler(Loops.initializer(streamOpened))
                        .build());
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
