package dev.pgquiver.server;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.auth.LoginSecret;
import dev.pgquiver.auth.LoginThrottle;
import dev.pgquiver.config.AddressRange;
import dev.pgquiver.config.Limits;
import dev.pgquiver.journal.LoginFailures;
import dev.pgquiver.memory.MemoryBudget;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.backend.Threads;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.shortcut.Facts;
import dev.pgquiver.sql.SqlCache;
import dev.pgquiver.state.SharedTexts;
import dev.pgquiver.transport.ChannelDuplex;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.ServerTls;
import dev.pgquiver.usage.UsageCollector;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.haproxy.HAProxyMessage;
import io.netty.handler.codec.haproxy.HAProxyMessageDecoder;
import io.netty.handler.codec.quic.QuicChannel;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** What all clients of one appliance share, and where their channels come in. */
public final class ClientRegistry {
  /** Of the console, and of databases that have no pool. */
  public final LoginFailures loginFailures = new LoginFailures();

  public final AtomicLong sessionIds = new AtomicLong();

  final Threads threads;
  final LoginSecret secret;
  final Directory directory;
  final ServerTls tls;
  final Limits limits;
  final MemoryBudget budget;
  final EarlyTickets tickets;
  final Facts facts = new Facts();
  final SharedTexts texts;
  final LoginThrottle brake = new LoginThrottle();
  final AddressCounter logins = new AddressCounter();
  final AddressCounter anonymousLinks = new AddressCounter();
  final AtomicInteger handshakes = new AtomicInteger();
  final Set<QuicConnection> anonymous = Collections.synchronizedSet(new LinkedHashSet<>());
  final Map<Long, QuicConnection> links = new ConcurrentHashMap<>();
  final Map<Long, Activity> sessions = new ConcurrentHashMap<>();
  final Map<Integer, Activity> byPid = new ConcurrentHashMap<>();
  private final List<AddressRange> proxies;
  private final SqlCache[] sqlCaches;
  private final UsageCollector[] usage;
  volatile Supplier<byte[]> resetProbes = () -> new byte[0];
  volatile boolean draining;

  /** {@code proxies} are the balancers that send a PROXY header. */
  public ClientRegistry(
      Threads threads,
      LoginSecret secret,
      Directory directory,
      ServerTls tls,
      Limits limits,
      List<AddressRange> proxies,
      byte[] applianceId) {
    this.threads = threads;
    this.secret = secret;
    this.directory = directory;
    this.tls = tls;
    this.limits = limits;
    this.budget = threads.budget();
    this.texts = new SharedTexts(budget);
    this.proxies = proxies;
    this.tickets = new EarlyTickets(applianceId);
    this.sqlCaches = new SqlCache[threads.loops().count()];
    Arrays.setAll(sqlCaches, loop -> new SqlCache());
    this.usage = new UsageCollector[sqlCaches.length];
    Arrays.setAll(usage, loop -> new UsageCollector());
  }

  SqlCache sqlCache(int loop) {
    return sqlCaches[loop];
  }

  /** Use it on that loop. */
  public UsageCollector usage(int loop) {
    return usage[loop];
  }

  public void acceptTcp(Channel channel) {
    InetSocketAddress peer = (InetSocketAddress) channel.remoteAddress();
    boolean proxied = proxies.stream().anyMatch(range -> range.contains(peer.getAddress()));
    if (proxied) {
      channel.pipeline().addLast(new HAProxyMessageDecoder(4096));
    }
    ClientConnection client =
        new ClientConnection(
            new ChannelDuplex(channel, budget),
            threads.loops().indexOf(channel.eventLoop()),
            peer,
            null);
    if (proxied) {
      channel
          .pipeline()
          .addBefore(
              channel.pipeline().context(ChannelDuplex.class).name(),
              null,
              new SimpleChannelInboundHandler<HAProxyMessage>() {
                @Override
                protected void channelRead0(ChannelHandlerContext ctx, HAProxyMessage header) {
                  client.proxied(header);
                }
              });
    }
    new StartupHandler(this, client, proxied).open();
  }

  /** Returns what takes the connection's streams. */
  public Consumer<Duplex> acceptQuic(QuicChannel connection) {
    QuicConnection link = new QuicConnection(this, connection);
    link.open();
    int loop = threads.loops().indexOf(connection.eventLoop());
    return stream ->
        new StartupHandler(this, new ClientConnection(stream, loop, link.address(), link), false)
            .open();
  }

  public void useResetProbes(Supplier<byte[]> probes) {
    resetProbes = probes;
  }

  public int loggingIn() {
    return logins.total();
  }

  public boolean isFlooded() {
    return handshakes.get() >= limits.handshakesBeforeRetry();
  }

  public Map<Long, Activity> sessions() {
    return Collections.unmodifiableMap(sessions);
  }

  public Collection<QuicConnection> links() {
    return links.values();
  }

  /**
   * Lets sessions act on a new configuration, and tells edges if what they were granted is stale.
   */
  public void reconfigured(Predicate<Pool> changed, boolean loginsChanged) {
    if (loginsChanged) {
      links().forEach(link -> link.tell(EdgeProtocol.FORGET_GRANTS));
    }
    endEpochs(directory.pools().stream().filter(changed).toList());
    review(session -> session.pool() == null || changed.test(session.pool()));
  }

  /**
   * Has edges stop greeting the clients of these pools by themselves, until one has logged in
   * again.
   */
  void forgetLogins(List<Pool> pools) {
    links().stream()
        .filter(link -> pools.stream().anyMatch(pool -> link.lease.pools.contains(pool.id)))
        .forEach(link -> link.tell(EdgeProtocol.FORGET_GRANTS));
    endEpochs(pools);
  }

  /** Completes, on any thread, when nobody answers from what was learnt in these pools. */
  CompletableFuture<Void> endEpochs(List<Pool> pools) {
    pools.forEach(Pool::endEpoch);
    return CompletableFuture.allOf(
        links().stream()
            .filter(link -> pools.stream().anyMatch(pool -> link.lease.pools.contains(pool.id)))
            .map(link -> link.lease.endEpoch())
            .toArray(CompletableFuture<?>[]::new));
  }

  /** Turns new clients away, and has each session end or move once its transaction has. */
  public void drain() {
    draining = true;
    links().forEach(link -> link.tell(EdgeProtocol.DRAINING));
    review(session -> true);
  }

  void review(Predicate<Activity> chosen) {
    // In batches, so that tens of thousands of sessions do not hold up a loop's traffic.
    Map<Integer, List<Activity>> byLoop =
        sessions.values().stream()
            .filter(chosen)
            .collect(Collectors.groupingBy(session -> session.client.loop));
    byLoop.forEach(
        (loop, all) -> {
          for (int from = 0; from < all.size(); from += 500) {
            List<Activity> batch = all.subList(from, Math.min(all.size(), from + 500));
            threads
                .loops()
                .get(loop)
                .schedule(
                    () -> batch.forEach(session -> session.control.review()),
                    from / 500,
                    MILLISECONDS);
          }
        });
  }
}
