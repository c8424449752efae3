package dev.pgquiver.appliance.frontend;

import static java.util.Objects.requireNonNullElseGet;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.EdgeInfo;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelPipeline;
import io.netty.handler.codec.haproxy.HAProxyMessageDecoder;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.concurrent.Future;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A client's first packets: encryption, cancel requests, and the StartupMessage. */
final class StartupHandler implements ClientConnection.Listener {
  private static final int TLS_HANDSHAKE = 0x16;

  private final ClientRegistry host;
  private final ClientConnection client;
  private final boolean proxied;
  private @Nullable InetAddress countedAs;
  private @Nullable Future<?> deadline;
  private @Nullable SslHandler tls;
  private Opening.@Nullable ProvenLogin proven;
  private @Nullable Authentication authentication;
  private @Nullable Opening deferred;

  /** Set for another appliance, whose first bytes over TLS run it. */
  private @Nullable Runnable afterHandshake;

  private boolean ticketSpent;
  private boolean done;
  private int packets;

  StartupHandler(ClientRegistry host, ClientConnection client, boolean proxied) {
    this.host = host;
    this.client = client;
    this.proxied = proxied;
  }

  void open() {
    client.listen(this);
    Duration limit = host.limits.loginTimeout();
    deadline =
        client
            .channel
            .eventLoop()
            .schedule(
                () ->
                    failed(
                        PgError.fatal(
                            PgError.CANCELED,
                            "no login within "
                                + Timeouts.inWords(limit.toMillis())
                                + "; connect again"),
                        client.out),
                limit.toMillis(),
                MILLISECONDS);
    if (!proxied) {
      client.guard(() -> proxied(client.address));
    }
  }

  @Override
  public void proxied(InetSocketAddress source) {
    client.address = source;
    if (!host.logins.take(
        source.getAddress(), host.limits.loginsPerAddress(), host.limits.logins())) {
      throw new PgException(
          PgError.TOO_MANY_CONNECTIONS,
          "too many clients are logging in at once; try again shortly");
    }
    countedAs = source.getAddress();
  }

  @Override
  public void clientSpoke() {
    if (afterHandshake != null) {
      afterHandshake.run();
      return;
    }
    while (authentication == null && deferred == null && !done && client.in.size() > 0) {
      ByteBuf bytes = client.in.bytes();
      if (!client.encrypted
          && packets == 0
          && bytes.getByte(bytes.readerIndex()) == TLS_HANDSHAKE) {
        ByteBuf hello = bytes.retain();
        client.in.clear();
        startTls();
        ChannelHandlerContext proxyHeader = client.pipeline().context(HAProxyMessageDecoder.class);
        if (proxyHeader == null) {
          client.pipeline().fireChannelRead(hello);
        } else {
          proxyHeader.fireChannelRead(hello);
        }
        return;
      }
      Opening opening = Opening.read(bytes);
      if (opening == null) {
        return;
      }
      if (++packets > 4) {
        throw PgException.protocol("too many packets before the StartupMessage");
      }
      accept(opening);
    }
    if (authentication != null) {
      authentication.clientSpoke();
    } else {
      client.setBlocked(true);
    }
  }

  private void accept(Opening opening) {
    QuicConnection link = client.link;
    if (opening instanceof Opening.ProvenLogin login && proven == null) {
      proven = login;
      redeem(login);
    } else if (link != null && !link.isEstablished() && !ticketSpent) {
      // Early data may be a replay, which can never finish the handshake.
      deferred = opening;
      link.whenEstablished(
          () ->
              client.guard(
                  () -> {
                    deferred = null;
                    if (!client.channel.isActive()) {
                      return;
                    }
                    accept(opening);
                    if (!done) {
                      clientSpoke();
                    }
                  }));
    } else if (opening instanceof Opening.Startup startup) {
      logIn(startup);
    } else if (opening instanceof Opening.Cancel cancel) {
      done = true;

      // Hanging up tells the client that the request can no longer strike its next query.
      CompletableFuture<?> settled =
          requireNonNullElseGet(
              host.local.cancel(cancel.key()), () -> host.others.cancel(cancel.key()));
      client.then(settled, ignored -> client.out.flushAndClose());
    } else if (opening instanceof Opening.Control && link != null && isEdge()) {
      leave();
      Runnable read = link.attachControl(client.channel, client.in, client.out);
      client.listen(read::run);
      read.run();
    } else if (opening instanceof Opening.SslRequest && !client.encrypted) {
      agreeToTls();
      startTls();
    } else if (opening instanceof Opening.Peer && !client.encrypted) {
      acceptPeer(host.others.newTlsHandler());
    } else if (opening instanceof Opening.SslRequest || opening instanceof Opening.GssRequest) {
      client.out.buffer().writeByte('N');
    } else {
      throw PgException.protocol("this packet needs QUIC with the ALPN " + EdgeProtocol.ALPN);
    }
  }

  private void redeem(Opening.ProvenLogin login) {
    if (login.ticket().length == 0) {
      return;
    }
    EarlyTickets.Verdict verdict = host.tickets.redeem(login.ticket(), login.ticketAgeMs());
    if (verdict instanceof EarlyTickets.InDoubt) {
      throw new PgException(
          PgError.CONNECTION_FAILURE,
          "this session's early data may have been delivered before; reconnect, and check whether"
              + " its first statement ran");
    }
    if (verdict instanceof EarlyTickets.Fresh fresh) {
      ticketSpent = true;
      if (client.link != null && !client.link.isEstablished()) {
        client.link.noteEarlyLogin(fresh.issuedTo());
      }
    }
  }

  private void agreeToTls() {
    if (client.in.size() > 0) {
      throw PgException.protocol("received unencrypted data after the SSL request");
    }
    client.out.buffer().writeByte('S');
    client.out.flush();
  }

  /** Until its first call, another appliance counts as a client that is logging in. */
  private void acceptPeer(SslHandler handler) {
    agreeToTls();
    startTls(handler);
    afterHandshake =
        () -> {
          Runnable read = host.others.accept(handler.engine(), client.channel, client.in);
          leave();
          client.listen(read::run);
          read.run();
        };
  }

  private void startTls() {
    startTls(host.tls.newTcpHandler(ByteBufAllocator.DEFAULT));
  }

  private void startTls(SslHandler handler) {
    tls = handler;
    client.encrypted = true;
    ChannelPipeline pipeline = client.pipeline();
    pipeline.addBefore(pipeline.context(ChannelDuplex.class).name(), null, tls);
  }

  private boolean isEdge() {
    if (client.link != null) {
      return ticketSpent || client.link.protocol().equals(EdgeProtocol.ALPN);
    }
    if (tls == null || !EdgeProtocol.ALPN.equals(tls.applicationProtocol())) {
      return false;
    }
    if (!host.tls.admitsEdge(tls.engine())) {
      throw new PgException(
          PgError.NOT_AUTHORIZED,
          "this appliance admits only edges with a client certificate; start the edge with --cert"
              + " and --key");
    }
    return true;
  }

  private void logIn(Opening.Startup startup) {
    client.edge = isEdge();
    if (proven != null && !client.edge) {
      throw PgException.protocol("a proven login needs the ALPN " + EdgeProtocol.ALPN);
    }
    // An edge's login may have left before the news arrived. It is served, and then asked to move.
    if (host.draining && !client.edge) {
      throw new PgException(PgError.CANNOT_CONNECT_NOW, "pgquiver is shutting down; connect again");
    }
    Opening.Startup asked =
        (client.edge ? takeEdgeOptions(startup) : startup).negotiate(client.out::buffer);
    if (asked.isPhysicalReplication()) {
      asked =
          asked.with("database", host.directory.replicationPool(asked.database(), asked.user()));
    }
    authentication =
        new Authentication(
            host, client, asked, tls == null || client.edge ? null : tls.engine(), this::leave);
    authentication.start(proven);
  }

  /** Returns the rest. */
  private Opening.Startup takeEdgeOptions(Opening.Startup startup) {
    Map<String, String> rest = new LinkedHashMap<>(startup.parameters());
    String pid = rest.remove(EdgeProtocol.PID_OPTION);
    String secret = rest.remove(EdgeProtocol.SECRET_OPTION);
    String edge = rest.remove(EdgeProtocol.EDGE_OPTION);
    String address = rest.remove(EdgeProtocol.ADDRESS_OPTION);
    String answers = rest.remove(EdgeProtocol.ANSWERS_OPTION);
    client.edgeHasCache = EdgeProtocol.ANSWERS_WITH_CACHE.equals(answers);
    if (answers == null) {
      throw new PgException(
          PgError.NOT_SUPPORTED,
          "this pgquiver edge or JDBC socket factory is too old for its appliance; upgrade it to"
              + " the appliance's release");
    }
    client.keyAtEdge = CancelKey.ofOptions(pid, secret);
    client.edgeInfo = edge == null ? null : EdgeInfo.read(edge);
    client.addressAtEdge = address == null ? null : EdgeInfo.printable(address);
    return new Opening.Startup(startup.minorVersion(), rest);
  }

  private void leave() {
    done = true;
    if (deadline != null) {
      deadline.cancel(false);
    }
    if (countedAs != null) {
      host.logins.giveBack(countedAs);
    }
    countedAs = null;
  }

  @Override
  public void clientGone() {
    leave();
  }

  @Override
  public void failed(PgError error, Outbox out) {
    if (authentication != null) {
      authentication.noteFailure(error);
    }
    out.closeWith(error);
  }
}
