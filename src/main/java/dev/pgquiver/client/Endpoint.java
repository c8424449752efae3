package dev.pgquiver.client;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.transport.Handshake;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import io.netty.channel.ConnectTimeoutException;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** One address of an appliance, and the QUIC connections to it. */
final class Endpoint {
  /** The codec visits every stream of a connection for each packet, so connections stay small. */
  private static final int STREAMS_PER_LINK = 64;

  /** A client takes a fuller connection rather than wait for a handshake. */
  private static final int MAX_STREAMS_PER_LINK = 4 * STREAMS_PER_LINK;

  private static final int SPARE_STREAMS = 8;
  private static final int MAX_HANDSHAKES = 16;
  private static final int MAX_TICKETS = 64;
  private static final long REDIAL_NANOS = SECONDS.toNanos(1);
  private static final long UNUSED_NANOS = SECONDS.toNanos(20);

  final Uplink uplink;
  final HostPort server;
  final InetSocketAddress address;
  private final List<Link> links = new ArrayList<>();
  private final Deque<byte[]> tickets = new ArrayDeque<>();
  private long dialedAt = System.nanoTime();
  private long tcpFailedAt = dialedAt - REDIAL_NANOS;
  private String lastNotice = "";
  private int streams;
  boolean listed = true;
  boolean udpBlocked;
  boolean distrusted;
  boolean wasDraining;

  Endpoint(Uplink uplink, HostPort server, InetSocketAddress address) {
    this.uplink = uplink;
    this.server = server;
    this.address = address;
    dial();
  }

  int sessions() {
    return streams;
  }

  boolean takesSessions() {
    return listed && (links.isEmpty() || !links.stream().allMatch(link -> link.draining));
  }

  boolean isAnswering() {
    return links.stream().anyMatch(link -> link.isUsable() && !link.draining);
  }

  boolean isObsolete() {
    return !listed && links.isEmpty();
  }

  /** Opens a stream if a connection has room, and dials ahead so that the next one will too. */
  @Nullable Route openStream(int othersWaiting, boolean evenIfDraining) {
    Link best = null;
    int room = 0;
    int handshakes = 0;
    for (Link link : links) {
      if (link.isConnecting()) {
        handshakes++;
        room += STREAMS_PER_LINK;
      } else if (link.isUsable() && (evenIfDraining || !link.draining)) {
        room += Math.max(0, STREAMS_PER_LINK - link.streams);
        if (best == null || (best.streams >= STREAMS_PER_LINK && link.streams < best.streams)) {
          best = link;
        }
      }
    }
    for (;
        best != null
            && !best.draining
            && room < othersWaiting + SPARE_STREAMS
            && handshakes < MAX_HANDSHAKES;
        handshakes++) {
      dial();
      room += STREAMS_PER_LINK;
    }
    return best == null || best.streams >= MAX_STREAMS_PER_LINK ? null : route(best, null);
  }

  @Nullable Route openEarlyStream() {
    Link link = links.stream().filter(Link::takesEarlyData).findFirst().orElse(null);
    return link == null || tickets.isEmpty() ? null : route(link, tickets.removeLast());
  }

  private @Nullable Route route(Link link, byte @Nullable [] ticket) {
    Channel stream = link.openStream();
    if (stream == null) {
      return null;
    }
    streams++;
    stream.closeFuture().addListener(closed -> streams--);
    return new Route(stream, this, link, ticket);
  }

  boolean mayDialTcp(long now) {
    return uplink.connector.settings.fallbackPort() != 0
        && !distrusted
        && now - tcpFailedAt >= REDIAL_NANOS;
  }

  CompletableFuture<Route> dialTcp() {
    Connector connector = uplink.connector;
    InetSocketAddress target =
        new InetSocketAddress(address.getAddress(), connector.settings.fallbackPort());
    return CompletableFuture.supplyAsync(connector::fallbackTls, connector.helper)
        .thenComposeAsync(
            tls ->
                Handshake.of(Loops.connect(uplink.loop, target, EdgeProtocol.HANDSHAKE_LIMIT_MS))
                    .thenCompose(
                        channel -> {
                          SslHandler handler =
                              tls.newHandler(channel.alloc(), server.host(), target.getPort());
                          ChannelPromise secured = channel.newPromise();
                          channel.pipeline().addLast(handler, new QuietHandler());
                          handler
                              .handshakeFuture()
                              .addListener(
                                  done -> {
                                    if (done.isSuccess()) {
                                      secured.setSuccess();
                                    } else {
                                      secured.setFailure(done.cause());
                                    }
                                  });
                          return Handshake.of(secured);
                        }),
            uplink.loop)
        .handleAsync(
            (channel, failure) -> {
              udpBlocked = failure == null && !isAnswering();
              if (failure != null) {
                tcpFailedAt = System.nanoTime();
                throw new CompletionException(failure);
              }
              channel.pipeline().remove(QuietHandler.class);
              if (udpBlocked) {
                notice(
                    "QUIC gets no answer from "
                        + this
                        + ", so sessions use TLS over TCP port "
                        + target.getPort()
                        + " until it does");
              }
              connector.counters.fallbackSessions.incrementAndGet();
              channel
                  .closeFuture()
                  .addListener(closed -> connector.counters.fallbackSessions.decrementAndGet());
              return new Route(channel, this, null, null);
            },
            uplink.loop);
  }

  /** A failed handshake is reported by its future. */
  private static final class QuietHandler extends ChannelInboundHandlerAdapter {
    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
      ctx.close();
    }
  }

  /** A client is waiting, so the next attempt is made at once. */
  void hurry() {
    if (takesSessions()
        && !udpBlocked
        && !wasDraining
        && (links.stream().noneMatch(Link::isConnecting)
            || System.nanoTime() - dialedAt > REDIAL_NANOS / 2)) {
      dial();
    }
  }

  private void dial() {
    dialedAt = System.nanoTime();
    Link link = new Link(this);
    links.add(link);
    link.connect();
  }

  void established() {
    distrusted = false;
    udpBlocked = false;
    notice("connected to " + this + " over QUIC");
    // If the appliance has restarted, older connections learn it now.
    List.copyOf(links).forEach(Link::sendProbe);
    if (uplink.connector.counters.fallbackSessions.get() > 0) {
      uplink.connector.tunnels.values().forEach(Tunnel::leaveFallback);
    }
    uplink.serveWaiting();
  }

  void failed(Throwable cause) {
    distrusted = cause instanceof SSLException;
    String reason =
        cause instanceof ConnectTimeoutException
            ? "no answer"
            : distrusted
                ? "TLS failed: "
                    + PgException.errorOf(cause).message()
                    + "; check the CA certificate, and that the appliance's certificate names "
                    + server.host()
                : "the handshake was refused; if the appliance requires a client certificate, give"
                    + " one";
    if (!isAnswering() && !udpBlocked) {
      notice("cannot reach " + this + ": " + reason);
    }
    uplink.failed(reason, distrusted);
  }

  void returned() {
    wasDraining = false;
    uplink.serveWaiting();
  }

  void restarted() {
    tickets.clear();
    notice(this + " has restarted");
    List.copyOf(links).forEach(Link::sendProbe);
  }

  void closed(Link link) {
    links.remove(link);
  }

  void addTicket(byte[] ticket) {
    if (tickets.size() == MAX_TICKETS) {
      tickets.removeFirst();
    }
    tickets.addLast(ticket);
  }

  void notice(String text) {
    if (!text.equals(lastNotice)) {
      uplink.connector.notices.accept(text);
    }
    lastNotice = text;
  }

  void tick(long now, boolean wanted) {
    boolean doubtful = links.stream().anyMatch(link -> link.isLate(now));
    boolean first = true;
    for (Link link : List.copyOf(links)) {
      if (link.isConnecting()) {
        continue;
      }
      boolean kept = first && listed && link.isUsable() && !link.draining;
      if (link.streams == 0
          && !kept
          && (link.draining || link.isSpent() || now - link.usedAt > UNUSED_NANOS)) {
        link.close();
      } else {
        link.tick(now, kept || doubtful);
      }
      first &= !kept;
    }
    if (first && listed && wanted && takesSessions() && now - dialedAt > REDIAL_NANOS) {
      dial();
    }
  }

  void close() {
    listed = false;
    List.copyOf(links).forEach(Link::close);
  }

  @Override
  public String toString() {
    String numeric =
        NetUtil.toSocketAddressString(address.getAddress().getHostAddress(), address.getPort());
    return numeric.equals(server.toString()) ? numeric : server + " (" + numeric + ")";
  }
}
