package dev.pgquiver.client;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.Opening;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.Outbox;
import dev.pgquiver.transport.QuicDialer;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicConnectionCloseEvent;
import io.netty.handler.codec.quic.SslEarlyDataReadyEvent;
import io.netty.handler.ssl.SslHandshakeCompletionEvent;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One QUIC connection to an appliance, with the control stream that keeps it alive. */
final class Link extends ChannelInboundHandlerAdapter {
  private static final long WATCHFUL_PING_NANOS = SECONDS.toNanos(1);
  private static final long RELAXED_PING_NANOS = SECONDS.toNanos(10);

  /** After this long without an answer it gets no new sessions. Those that it has stay. */
  private static final long SILENCE_NANOS = SECONDS.toNanos(2);

  private final Endpoint endpoint;
  private final Inbox in = new Inbox();
  private @Nullable QuicChannel connection;
  private @Nullable Outbox control;
  private QuicDialer.@Nullable Probe probe;
  private boolean early;
  private boolean retired;
  private boolean awaitsAnswer;
  private long pingedAt = System.nanoTime();
  private long askedAt;
  private long probedAt;
  private @Nullable Throwable tlsFailure;
  final CompletableFuture<Boolean> handshake = new CompletableFuture<>();
  long usedAt = pingedAt;
  int streams;
  boolean draining;

  /** Set if the appliance turned the handshake down after this side had finished it. */
  @Nullable String refusal;

  Link(Endpoint endpoint) {
    this.endpoint = endpoint;
  }

  void connect() {
    endpoint
        .uplink
        .dialer
        .connect(endpoint.server, endpoint.address, this)
        .addListener(
            done -> {
              // The codec is still inside the handshake's last packet.
              endpoint.uplink.loop.execute(
                  done.isSuccess() ? this::established : () -> failed(done.cause()));
            });
  }

  private void failed(Throwable cause) {
    endpoint.closed(this);
    handshake.complete(false);
    close();
    endpoint.failed(requireNonNullElse(tlsFailure, cause));
  }

  private void established() {
    QuicChannel channel = requireNonNull(connection);
    Channel stream = channel.isActive() ? QuicDialer.openStream(channel) : null;
    if (stream == null) {
      failed(new IOException("closed"));
      return;
    }
    endpoint.uplink.connector.counters.connections.incrementAndGet();
    channel
        .closeFuture()
        .addListener(
            closed -> {
              endpoint.uplink.connector.counters.connections.decrementAndGet();
              endpoint.closed(this);
              if (probe != null) {
                probe.forget();
              }
            });
    stream.pipeline().addLast(new ControlReader());
    control = new Outbox(stream);
    control.buffer().writeInt(8).writeInt(Opening.CONTROL);
    control.flush();
    handshake.complete(true);
    endpoint.established();
  }

  @Override
  public void handlerAdded(ChannelHandlerContext ctx) {
    connection = (QuicChannel) ctx.channel();
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
    if (event instanceof SslEarlyDataReadyEvent) {
      early = true;
      ctx.executor().execute(endpoint.uplink::serveWaiting);
    } else if (event instanceof SslHandshakeCompletionEvent handshaken && !handshaken.isSuccess()) {
      tlsFailure = handshaken.cause();
    } else if (event instanceof QuicConnectionCloseEvent closed && closed.isTlsError()) {
      refusal =
          "the appliance refused this edge's TLS handshake; if it requires a client certificate,"
              + " give one";
      endpoint.notice(refusal);
      endpoint.uplink.failed(refusal, false);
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
    return early && isConnecting() && !endpoint.wasDraining;
  }

  boolean isUsable() {
    // After a shutdown was announced, only a greeting tells its successor from the same appliance.
    return control != null && !isSpent() && (probe != null || !endpoint.wasDraining);
  }

  boolean isSpent() {
    return retired || (awaitsAnswer && System.nanoTime() - askedAt > SILENCE_NANOS);
  }

  boolean isLate(long now) {
    return awaitsAnswer && now - askedAt > SILENCE_NANOS / 4;
  }

  /** Null if the connection takes no more. */
  @Nullable Channel openStream() {
    Channel stream = QuicDialer.openStream(requireNonNull(connection));
    if (stream == null) {
      retired = true;
      early = false;
      return null;
    }
    streams++;
    stream
        .closeFuture()
        .addListener(
            closed -> {
              streams--;
              usedAt = System.nanoTime();
            });
    return stream;
  }

  void tick(long now, boolean watchful) {
    if (control != null && now - pingedAt > (watchful ? WATCHFUL_PING_NANOS : RELAXED_PING_NANOS)) {
      pingedAt = now;
      if (!awaitsAnswer) {
        askedAt = now;
      }
      awaitsAnswer = true;
      Wire.empty(control.buffer(), EdgeProtocol.PING);
      control.flush();
    }
    if (isLate(now) && now - probedAt > SILENCE_NANOS / 4) {
      probedAt = now;
      sendProbe();
    }
  }

  void sendProbe() {
    if (probe != null && awaitsAnswer) {
      probe.send(endpoint.address);
    }
  }

  void close() {
    retired = true;
    if (connection != null) {
      connection.close();
    }
  }

  private final class ControlReader extends ChannelInboundHandlerAdapter {
    @Override
    public void channelRead(ChannelHandlerContext ctx, Object data) {
      in.add((ByteBuf) data);
      awaitsAnswer = false;
      boolean greeted = probe == null;
      while (in.next() && in.isWhole(Wire.MAX_SMALL_MESSAGE)) {
        accept(in.type(), ByteBufUtil.getBytes(in.take()));
      }
      in.trim();
      if (draining) {
        endpoint.wasDraining = true;
      } else if (endpoint.wasDraining && greeted) {
        endpoint.returned();
      }
    }

    private void accept(char type, byte[] body) {
      switch (type) {
        case EdgeProtocol.HELLO ->
            probe =
                endpoint.uplink.dialer
                .new Probe(
                    body,
                    () -> {
                      close();
                      endpoint.restarted();
                    });
        case EdgeProtocol.TICKET -> endpoint.addTicket(body);
        case EdgeProtocol.FORGET_GRANTS -> endpoint.uplink.connector.memory.forgetAll();
        case EdgeProtocol.RETIRE -> retired = true;
        case EdgeProtocol.DRAINING -> {
          draining = true;
          endpoint.notice(endpoint + " is shutting down; its sessions are moving");
        }
        default -> {}
      }
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
      in.clear();
      close();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
      Faults.log(cause);
      close();
    }
  }
}
