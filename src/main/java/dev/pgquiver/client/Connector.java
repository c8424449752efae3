package dev.pgquiver.client;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.protocol.CancelKey;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.transport.ClientTls;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.SetupException;
import io.netty.channel.Channel;
import io.netty.handler.codec.quic.QuicSslContext;
import io.netty.handler.ssl.SslContext;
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
import org.jspecify.annotations.Nullable;

/**
 * Carries Postgres clients to appliances. The edge and the JDBC socket factory are both one of
 * these.
 */
public final class Connector implements AutoCloseable {
  private static final int RESOLVE_EVERY_SECONDS = 5;

  /**
   * Where the appliances are.
   *
   * @param fallbackPort their TCP port, for when UDP is blocked; 0 for none
   */
  public record Settings(List<HostPort> servers, ClientTls tls, int fallbackPort, int threads) {}

  /** Totals for monitoring. */
  public static final class Counters {
    public final AtomicInteger sessions = new AtomicInteger();
    public final AtomicInteger fallbackSessions = new AtomicInteger();
    public final AtomicInteger connections = new AtomicInteger();
    public final LongAdder localLogins = new LongAdder();
    public final LongAdder remoteLogins = new LongAdder();
    public final LongAdder earlyBegins = new LongAdder();
    public final LongAdder moves = new LongAdder();
    public final LongAdder unreachable = new LongAdder();
  }

  public final Counters counters = new Counters();
  final Settings settings;
  final Consumer<String> notices;
  final Memory memory = new Memory();
  final Map<CancelKey, Tunnel> tunnels = new ConcurrentHashMap<>();
  final ScheduledExecutorService helper =
      Executors.newSingleThreadScheduledExecutor(
          new DefaultThreadFactory("pgquiver-resolver", true));
  private final Loops loops;
  private final List<Uplink> uplinks = new ArrayList<>();
  private final Map<HostPort, List<InetSocketAddress>> resolved = new HashMap<>();
  private @Nullable SslContext fallbackTls;

  /** {@code notices} gets a line whenever an appliance comes, goes or is reached another way. */
  public Connector(Settings settings, Consumer<String> notices) {
    this.settings = settings;
    this.notices = notices;
    QuicSslContext tls = settings.tls.quic(EdgeProtocol.ALPN);
    loops = new Loops("pgquiver-link", settings.threads);
    for (int index = 0; index < loops.count(); index++) {
      uplinks.add(new Uplink(this, loops.get(index), tls));
    }
    helper.scheduleWithFixedDelay(this::resolve, 0, RESOLVE_EVERY_SECONDS, SECONDS);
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
    for (Uplink uplink : uplinks) {
      uplink.useAddresses(addresses, problem);
    }
  }

  synchronized SslContext fallbackTls() {
    if (fallbackTls == null) {
      fallbackTls = settings.tls.tcp(EdgeProtocol.ALPN);
    }
    return fallbackTls;
  }

  public Loops loops() {
    return loops;
  }

  /** Serves a client's channel, which must be on one of {@link #loops}. Call it there. */
  public void accept(Channel client) {
    new Tunnel(this, uplinks.get(loops.indexOf(client)), client);
  }

  /** Whether any client is in a transaction. The answer may be a moment old. */
  public boolean isBusy() {
    return tunnels.values().stream().anyMatch(tunnel -> !tunnel.relay.isAtRest());
  }

  /** Whether an appliance answers now, or does within a few seconds. Blocks. */
  public boolean isReady() {
    return uplinks.get(0).probe().join();
  }

  @Override
  public void close() {
    if (helper.isShutdown()) {
      return;
    }
    helper.shutdownNow();
    uplinks.forEach(Uplink::close);
    loops.close();
  }
}
