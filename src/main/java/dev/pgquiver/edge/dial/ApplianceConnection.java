package dev.pgquiver.edge.dial;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.earlyreply.Epoch;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.readcache.NewsChannel;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.quic.QuicDialer;
import dev.pgquiver.transport.quic.QuicStreams;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicConnectionCloseEvent;
import io.netty.handler.codec.quic.SslEarlyDataReadyEvent;
import io.netty.handler.ssl.SslHandshakeCompletionEvent;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One QUIC connection to an appliance, with the control stream that keeps it alive. */
final class ApplianceConnection extends ChannelInboundHandlerAdapter {
  private static final long WATCHFUL_PING_NANOS = SECONDS.toNanos(1);
  private static final long RELAXED_PING_NANOS = SECONDS.toNanos(10);

  /** After this long without an answer it gets no new sessions. Those that it has stay. */
  private static final long SILENCE_NANOS = SECONDS.toNanos(2);

  /** Hears what becomes of a connection, and what the appliance says on it. */
  interface Owner {
    void earlyDataReady();

    void established(ApplianceConnection connection);

    void failed(Throwable cause);

    /** The appliance turned the handshake down after this side had finished it. */
    void refused(String reason);

    /** The appliance has said hello, and not that it is shutting down. */
    void greeted();

    void ticketReceived(byte[] ticket);

    void draining();

    void restarted();

    /** It has pools unless it says otherwise. */
    void hasPools(boolean any);
  }

  final Epoch epoch = new Epoch();
  final NewsChannel news;
  final int ticketSlot;
  private final DialContext context;
  private final InetSocketAddress address;
  private final Owner owner;
  private final Inbox in = new Inbox();
  private @Nullable QuicChannel connection;
  private @Nullable Outbox control;
  private QuicDialer.@Nullable Probe probe;
  private boolean early;

  private boolean retired;
  private boolean awaitsAnswer;
  private long pingedAt = System.nanoTime();
  private long askedAt;
  private long heardAt;
  private long probedAt;
  private @Nullable Throwable tlsFailure;
  private final CompletableFuture<Boolean> handshake = new CompletableFuture<>();
  private long usedAt = pingedAt;
  private int streams;
  private boolean draining;
  private boolean needsGreeting;
  private @Nullable String refusal;

  /** The appliance takes no bundles. */
  static final class TooOld extends Exception {}

  ApplianceConnection(DialContext context, InetSocketAddress address, int ticketSlot, Owner owner) {
    this.ticketSlot = ticketSlot;
    this.context = context;
    this.news = new NewsChannel(context.readCache());
    this.address = address;
    this.owner = owner;
  }

  /** {@code whenGone} runs when the connection has failed or closed. */
  void connect(HostPort server, Runnable whenGone) {
    context
        .quic()
        .connect(server, address, ticketSlot, this)
        .addListener(
            done -> {
              // The codec is still inside the handshake's last packet.
              context
                  .loop()
                  .execute(
                      done.isSuccess()
                          ? () -> established(whenGone)
                          : () -> failed(done.cause(), whenGone));
            });
  }

  private void failed(Throwable cause, Runnable whenGone) {
    whenGone.run();
    handshake.complete(false);
    close();
    owner.failed(requireNonNullElse(tlsFailure, cause));
  }

  private void established(Runnable whenGone) {
    QuicChannel channel = requireNonNull(connection);
    if (channel.isActive() && !QuicStreams.of(channel).offersBundles()) {
      failed(new TooOld(), whenGone);
      return;
    }
    Duplex stream = channel.isActive() ? QuicStreams.of(channel).open() : null;
    if (stream == null) {
      failed(new IOException("closed"), whenGone);
      return;
    }
    context.counters().connections().incrementAndGet();
    channel
        .closeFuture()
        .addListener(
            closed -> {
              context.counters().connections().decrementAndGet();
              epoch.close();
              whenGone.run();
              if (probe != null) {
                probe.forget();
              }
            });

    stream.readWith(new ControlReader());
    control = new Outbox(stream);
    control.buffer().writeInt(8).writeInt(Opening.CONTROL);
    control.buffer().writeBytes(context.introduction());
    control.flush();
    heardAt = System.nanoTime();
    handshake.complete(true);
    owner.established(this);
  }

  @Override
  public void handlerAdded(ChannelHandlerContext ctx) {
    connection = (QuicChannel) ctx.channel();
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
    if (event instanceof SslEarlyDataReadyEvent) {
      early = true;
      ctx.executor().execute(owner::earlyDataReady);
    } else if (event instanceof SslHandshakeCompletionEvent handshaken && !handshaken.isSuccess()) {
      tlsFailure = handshaken.cause();
    } else if (event instanceof QuicConnectionCloseEvent closed && closed.isTlsError()) {
      refusal =
          "the appliance refused this edge's TLS handshake; if it requires a client certificate,"
              + " give one";
      owner.refused(refusal);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
    Faults.log(cause);
  }

  boolean isConnecting() {
    return !handshake.isDone();
  }

  boolean takesEarlyData() {
    return early && isConnecting();
  }

  boolean isUsable() {
    return control != null && !isSpent() && (probe != null || !needsGreeting);
  }

  /** A shutdown was announced, so only a greeting shows that this one leads to a successor. */
  void requireGreeting() {
    needsGreeting = true;
  }

  boolean isDraining() {
    return draining;
  }

  int streams() {
    return streams;
  }

  /** When its last stream ended. */
  long usedAt() {
    return usedAt;
  }

  @Nullable String refusal() {
    return refusal;
  }

  void afterHandshake(Runnable action) {
    handshake.thenAccept(
        succeeded -> {
          if (succeeded) {
            action.run();
          }
        });
  }

  boolean isSpent() {
    return retired || (awaitsAnswer && System.nanoTime() - askedAt > SILENCE_NANOS);
  }

  boolean isLate(long now) {
    return awaitsAnswer && now - askedAt > SILENCE_NANOS / 4;
  }

  /** For how long a ping has gone unanswered. */
  long silence(long now) {
    return awaitsAnswer ? now - askedAt : 0;
  }

  long heardAt() {
    return heardAt;
  }

  /** Null if the connection takes no more. */
  @Nullable Duplex openStream() {
    QuicStreams all = QuicStreams.of(requireNonNull(connection));
    // Bundles begin once the handshake is over, so early data takes a stream of QUIC's own.
    Duplex stream = control != null ? all.openBundled() : all.open();
    if (stream == null) {
      retired = true;
      early = false;
      return null;
    }
    streams++;
    stream.whenClosed(
        () -> {
          streams--;
          usedAt = System.nanoTime();
        });
    return stream;
  }

  void tick(long now, boolean watchful) {
    if (control != null) {
      news.ask(control, now);
      control.flush();
    }
    if (control != null && epoch.renews(now)) {
      send(EdgeProtocol.LEASE);
    }
    if (control != null && now - pingedAt > (watchful ? WATCHFUL_PING_NANOS : RELAXED_PING_NANOS)) {
      pingedAt = now;
      if (!awaitsAnswer) {
        askedAt = now;
      }
      awaitsAnswer = true;
      send(EdgeProtocol.PING);
    }
    if (isLate(now) && now - probedAt > SILENCE_NANOS / 4) {
      probedAt = now;
      sendProbe();
    }
  }

  private void send(char type) {
    Wire.empty(requireNonNull(control).buffer(), type);
    control.flush();
  }

  void sendProbe() {
    if (probe != null && awaitsAnswer) {
      probe.send(address);
    }
  }

  void close() {
    retired = true;
    epoch.close();
    if (connection != null) {
      connection.close();
    }
  }

  private final class ControlReader implements Duplex.Reader {
    @Override
    public void received(ByteBuf data) {
      in.add(data);
      awaitsAnswer = false;
      heardAt = System.nanoTime();
      boolean first = probe == null;
      if (first) {
        owner.hasPools(true);
      }
      while (in.next() && in.isWhole(Wire.MAX_SMALL_MESSAGE)) {
        accept(in.type(), ByteBufUtil.getBytes(in.take()));
      }
      in.trim();
      if (first && !draining) {
        owner.greeted();
      }
    }

    private void accept(char type, byte[] body) {
      switch (type) {
        case EdgeProtocol.HELLO ->
            probe =
                context.quic()
                .new Probe(
                    body,
                    () -> {
                      close();
                      owner.restarted();
                    });
        case EdgeProtocol.TICKET -> owner.ticketReceived(body);
        case EdgeProtocol.FORGET_GRANTS -> context.events().grantsRevoked();
        case EdgeProtocol.NEWS -> news.noteNews(Unpooled.wrappedBuffer(body), System.nanoTime());
        case EdgeProtocol.LEASE -> epoch.noteLeased();
        case EdgeProtocol.END_EPOCH -> {
          epoch.end();
          send(EdgeProtocol.END_EPOCH);
        }
        case EdgeProtocol.NO_POOLS, EdgeProtocol.HAS_POOLS ->
            owner.hasPools(type == EdgeProtocol.HAS_POOLS);
        case EdgeProtocol.RETIRE -> retired = true;
        case EdgeProtocol.DRAINING -> {
          draining = true;
          owner.draining();
        }
        default -> {}
      }
    }

    @Override
    public void closed() {
      in.clear();
      close();
    }
  }
}
