package dev.pgquiver.edge.tunnel;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.auth.EdgeIdentity;
import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.EdgeInfo;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.readcache.ReadCache;
import dev.pgquiver.core.sql.SqlCache;
import dev.pgquiver.edge.dial.ApplianceDialer;
import dev.pgquiver.edge.dial.DialCounters;
import dev.pgquiver.edge.dial.DialEvents;
import dev.pgquiver.edge.dial.TcpFallback;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import dev.pgquiver.transport.tls.ClientTls;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.handler.codec.quic.QuicSslContext;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;

/**
 * Carries Postgres clients to appliances. The edge and the JDBC socket factory are both one of
 * these.
 */
public final class Connector implements AutoCloseable {
  private static final int RESOLVE_EVERY_SECONDS = 5;
  private static final long USUAL_CACHE_SIZE = 64 << 20;

  /**
   * Where the appliances are.
   *
   * @param fallbackPort their TCP port, for when UDP is blocked; 0 for none
   * @param place what a process that takes over from this one will say too; empty if none can
   * @param name what operators see it as
   * @param cacheSize the part of the budget that cached results may take
   */
  public record Settings(
      List<HostPort> servers,
      ClientTls tls,
      int fallbackPort,
      int threads,
      long memoryBudget,
      String place,
      String name,
      long cacheSize) {
    public Settings withCacheSize(long bytes) {
      return new Settings(servers, tls, fallbackPort, threads, memoryBudget, place, name, bytes);
    }

    /** With the usual size of the cache. */
    public Settings(
        List<HostPort> servers,
        ClientTls tls,
        int fallbackPort,
        int threads,
        long memoryBudget,
        String place,
        String name) {
      this(
          servers,
          tls,
          fallbackPort,
          threads,
          memoryBudget,
          place,
          name,
          Math.min(USUAL_CACHE_SIZE, memoryBudget / 4));
    }

    public Settings(List<HostPort> servers, ClientTls tls, int fallbackPort, int threads) {
      this(servers, tls, fallbackPort, threads, MemoryBudget.defaultLimit(), "", "embedded");
    }
  }

  /** Totals for monitoring. */
  public static final class Counters {
    public final AtomicInteger sessions = new AtomicInteger();
    public final AtomicInteger fallbackSessions = new AtomicInteger();
    public final AtomicInteger connections = new AtomicInteger();
    public final LongAdder localLogins = new LongAdder();
    public final LongAdder remoteLogins = new LongAdder();
    public final LongAdder earlyBegins = new LongAdder();
    public final LongAdder earlyAnswers = new LongAdder();
    public final LongAdder moves = new LongAdder();
    public final LongAdder unreachable = new LongAdder();
  }

  public final Counters counters = new Counters();
  public final MemoryBudget budget;
  public final ReadCache readCache;
  private final Settings settings;
  private final String info;
  private final LoginCache logins = new LoginCache();
  private final ReplyCache replyCache = new ReplyCache();
  private final Map<CancelKey, TunnelDriver> tunnels = new ConcurrentHashMap<>();
  private final ScheduledExecutorService helper =
      Executors.newSingleThreadScheduledExecutor(
          new DefaultThreadFactory("pgquiver-resolver", true));
  private final Loops loops;
  private final List<ApplianceDialer> dialers = new ArrayList<>();
  private final List<TunnelContext> contexts = new ArrayList<>();
  private final Map<HostPort, List<InetSocketAddress>> resolved = new HashMap<>();
  private volatile boolean stopping;

  /** {@code notices} gets a line whenever an appliance comes, goes or is reached another way. */
  public Connector(Settings settings, Consumer<String> notices) {
    this.settings = settings;
    this.budget = new MemoryBudget("the pgquiver edge", settings.memoryBudget);
    this.readCache = new ReadCache(settings.cacheSize, budget);
    this.info = EdgeInfo.named(settings.name).text();
    ByteBuf introduction = Unpooled.buffer();
    Wire.message(introduction, EdgeProtocol.NAME, info.getBytes(US_ASCII));
    if (!settings.place.isEmpty()) {
      Wire.message(introduction, EdgeProtocol.IDENTITY, EdgeIdentity.of(settings.place).bytes());
    }
    QuicSslContext tls = settings.tls.quic(EdgeProtocol.ALPN);
    TcpFallback fallback = new TcpFallback(settings.tls, settings.fallbackPort, helper);
    DialCounters dialCounters =
        new DialCounters(counters.connections, counters.fallbackSessions, counters.unreachable);
    TunnelCounters tunnelCounters =
        new TunnelCounters(
            counters.sessions,
            counters.localLogins,
            counters.remoteLogins,
            counters.earlyBegins,
            counters.earlyAnswers,
            counters.moves);
    DialEvents events = dialEvents(notices);
    loops = new Loops("pgquiver-link", settings.threads);
    for (int index = 0; index < loops.count(); index++) {
      dialers.add(
          new ApplianceDialer(
              loops.get(index),
              settings.servers,
              tls,
              budget,
              ByteBufUtil.getBytes(introduction),
              fallback,
              dialCounters,
              events,
              readCache));
      contexts.add(
          new TunnelContext(logins, new SqlCache(), replyCache, readCache, tunnelCounters));
    }
    dialers.forEach(ApplianceDialer::start);
    helper.scheduleWithFixedDelay(this::resolve, 0, RESOLVE_EVERY_SECONDS, SECONDS);
  }

  private DialEvents dialEvents(Consumer<String> notices) {
    return new DialEvents() {
      @Override
      public void notice(String text) {
        notices.accept(text);
      }

      @Override
      public void grantsRevoked() {
        logins.forgetAll();
      }

      @Override
      public void quicConnected() {
        if (counters.fallbackSessions.get() > 0) {
          tunnels.values().forEach(TunnelDriver::leaveFallback);
        }
      }
    };
  }

  /** A name that stops resolving keeps the addresses that it had. */
  private void resolve() {
    String problem = null;
    for (HostPort server : settings.servers) {
      try {
        resolved.put(server, server.resolveAll());
      } catch (SetupException unknown) {
        problem = unknown.getMessage();
      }
    }
    Map<InetSocketAddress, HostPort> addresses = new LinkedHashMap<>();
    resolved.forEach((server, found) -> found.forEach(address -> addresses.put(address, server)));
    for (ApplianceDialer dialer : dialers) {
      dialer.useAddresses(addresses, problem);
    }
  }

  public Loops loops() {
    return loops;
  }

  /** Serves a client's channel, which must be on one of {@link #loops}. Call it there. */
  public void accept(Channel client) {
    accept(client, 0);
  }

  /** The same for a driver with a connect timeout of its own, unless that is 0. */
  public void accept(Channel client, long connectMs) {
    // Only a batch that is read in one piece is answered here, and Netty's buffers shrink to 64
    // bytes.
    int least = MessageBatch.MAX_LENGTH;
    client
        .config()
        .setRecvByteBufAllocator(
            new AdaptiveRecvByteBufAllocator(least, least, 8 * least).maxMessagesPerRead(16));
    int loop = loops.indexOf(client.eventLoop());
    TunnelDriver tunnel =
        new TunnelDriver(
            new ChannelDuplex(client, budget),
            originOf(client),
            contexts.get(loop),
            dialers.get(loop),
            tunnels);
    tunnel.start(connectMs);
    if (stopping) {
      tunnel.stop();
    }
  }

  private Map<String, String> originOf(Channel client) {
    // A driver in this process has the connection's own address.
    if (client.parent() == null) {
      return Map.of(EdgeProtocol.EDGE_OPTION, info);
    }
    String address =
        client.remoteAddress() instanceof InetSocketAddress peer
            ? NetUtil.toSocketAddressString(peer)
            : "Unix socket";
    return Map.of(EdgeProtocol.EDGE_OPTION, info, EdgeProtocol.ADDRESS_OPTION, address);
  }

  /** Ends each session, present or to come, as soon as it is between transactions. */
  public void stop() {
    stopping = true;
    tunnels.values().forEach(TunnelDriver::stop);
  }

  /** Whether any client is still connected. The answer may be a moment old. */
  public boolean isBusy() {
    return !tunnels.isEmpty();
  }

  /** Whether an appliance answers now, or does within a few seconds. Blocks. */
  public boolean isReady() {
    return dialers.get(0).probe().join();
  }

  @Override
  public void close() {
    if (helper.isShutdown()) {
      return;
    }
    helper.shutdownNow();
    dialers.forEach(ApplianceDialer::close);
    loops.close();
  }
}
