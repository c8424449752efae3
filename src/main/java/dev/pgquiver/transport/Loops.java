package dev.pgquiver.transport;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.protocol.PgException;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.FixedRecvByteBufAllocator;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollDatagramChannel;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioDatagramChannel;
import io.netty.channel.socket.nio.NioServerDomainSocketChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.channel.unix.DomainSocketAddress;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.UnixDomainSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** The event loops, numbered so that per-loop state can live in arrays. Uses epoll where it can. */
public final class Loops implements AutoCloseable {
  private static final boolean EPOLL = Epoll.isAvailable();

  private final EventLoopGroup group;
  private final List<EventLoop> loops = new ArrayList<>();

  public Loops(String name, int count) {
    group =
        new MultiThreadIoEventLoopGroup(
            count,
            new DefaultThreadFactory(name, true),
            EPOLL ? EpollIoHandler.newFactory() : NioIoHandler.newFactory());
    group.forEach(loop -> loops.add((EventLoop) loop));
  }

  public static boolean isNative() {
    return EPOLL;
  }

  public int count() {
    return loops.size();
  }

  public EventLoop get(int index) {
    return loops.get(index);
  }

  public int indexOf(EventLoop loop) {
    return loops.indexOf(loop);
  }

  /** Listens for TCP connections, which are spread over the loops. */
  public Channel listen(InetSocketAddress address, Consumer<Channel> accepted) {
    ServerBootstrap bootstrap =
        new ServerBootstrap()
            .group(group)
            .channelFactory(EPOLL ? EpollServerSocketChannel::new : NioServerSocketChannel::new)
            .option(ChannelOption.SO_BACKLOG, 4096)
            .childHandler(
                initializer(
                    channel -> {
                      keepAlive(channel);
                      // The kernel's buffers count towards a container's limit too.
                      channel.config().setOption(EpollChannelOption.TCP_NOTSENT_LOWAT, 128L * 1024);
                      accepted.accept(channel);
                    }));
    return bound(bootstrap.bind(address), "TCP", address);
  }

  /** Listens on a Unix socket. */
  public Channel listen(Path socket, Consumer<Channel> accepted) {
    ServerBootstrap bootstrap =
        new ServerBootstrap()
            .group(group)
            .channelFactory(
                EPOLL ? EpollServerDomainSocketChannel::new : NioServerDomainSocketChannel::new)
            .childHandler(initializer(accepted));
    SocketAddress address =
        EPOLL ? new DomainSocketAddress(socket.toString()) : UnixDomainSocketAddress.of(socket);
    return bound(bootstrap.bind(address), "the socket", socket);
  }

  /** Connects to a resolved address. */
  public static ChannelFuture connect(EventLoop loop, InetSocketAddress address, long timeoutMs) {
    return new Bootstrap()
        .group(loop)
        .channelFactory(EPOLL ? EpollSocketChannel::new : NioSocketChannel::new)
        .disableResolver()
        .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, (int) timeoutMs)
        .handler(initializer(Loops::keepAlive))
        .connect(address);
  }

  public static Bootstrap datagrams(EventLoop loop) {
    Bootstrap bootstrap =
        new Bootstrap()
            .group(loop)
            .channelFactory(EPOLL ? EpollDatagramChannel::new : NioDatagramChannel::new)
            .option(ChannelOption.SO_RCVBUF, 4 << 20)
            .option(ChannelOption.SO_SNDBUF, 4 << 20)
            .option(
                ChannelOption.WRITE_BUFFER_WATER_MARK, new WriteBufferWaterMark(2 << 20, 4 << 20));
    if (EPOLL) {
      // One recvmmsg a turn takes up to 32 packets, and none is spent to learn that no more wait.
      bootstrap
          .option(EpollChannelOption.MAX_DATAGRAM_PAYLOAD_SIZE, QuicTuning.MAX_RECEIVED)
          .option(
              ChannelOption.RECVBUF_ALLOCATOR,
              new FixedRecvByteBufAllocator(32 * QuicTuning.MAX_RECEIVED).maxMessagesPerRead(1));
    }
    return bootstrap;
  }

  /** A peer that vanishes without a word is noticed within about a minute. */
  private static void keepAlive(Channel channel) {
    channel.config().setOption(ChannelOption.SO_KEEPALIVE, true);
    if (EPOLL) {
      channel.config().setOption(EpollChannelOption.TCP_KEEPIDLE, 30);
      channel.config().setOption(EpollChannelOption.TCP_KEEPINTVL, 10);
      channel.config().setOption(EpollChannelOption.TCP_KEEPCNT, 3);
    }
  }

  public static Channel bound(ChannelFuture binding, String kind, Object address) {
    if (binding.awaitUninterruptibly().isSuccess()) {
      return binding.channel();
    }
    String where =
        address instanceof InetSocketAddress inet
            ? NetUtil.toSocketAddressString(inet)
            : address.toString();
    throw new SetupException(
        "cannot listen on "
            + kind
            + " "
            + where
            + " ("
            + PgException.errorOf(binding.cause()).message()
            + "); stop what uses it or choose another");
  }

  public static ChannelInitializer<Channel> initializer(Consumer<Channel> setUp) {
    return new ChannelInitializer<>() {
      @Override
      protected void initChannel(Channel channel) {
        setUp.accept(channel);
      }
    };
  }

  @Override
  public void close() {
    group.shutdownGracefully(50, 2_000, MILLISECONDS).awaitUninterruptibly();
  }
}
