package dev.pgquiver.client;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.auth.Grant;
import dev.pgquiver.protocol.CancelKey;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.ByteArrayOutputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A client's stream to one appliance, from its login there to its end or its move to another. */
final class Leg extends ChannelInboundHandlerAdapter {
  private static final int MAX_GREETING_MESSAGE = 64 * 1024;

  /** What is sent as early data is kept, in case the handshake fails and it must go again. */
  private static final int MAX_EARLY_BYTES = 16 * 1024;

  final Route route;
  final Inbox in = new Inbox();
  final Outbox out;

  /** Completes with the appliance's key for this session, when it has greeted. */
  final CompletableFuture<CancelKey> key = new CompletableFuture<>();

  final Map<String, String> status = new HashMap<>();
  @Nullable Grant grant;
  private final Tunnel tunnel;
  private @Nullable ByteArrayOutputStream earlyBytes;
  private CancelKey offered = new CancelKey(0, 0);

  Leg(Tunnel tunnel, Route route) {
    this.tunnel = tunnel;
    this.route = route;
    this.out = new Outbox(route.channel());
    route.channel().pipeline().addLast(this);
  }

  boolean isEarly() {
    return route.link() != null && route.link().isConnecting();
  }

  /** Keeps what is written from now on, until the handshake is over. */
  void recordWhileEarly() {
    if (!isEarly()) {
      return;
    }
    ByteArrayOutputStream copy = new ByteArrayOutputStream();
    earlyBytes = copy;
    out.tap(bytes -> copy.writeBytes(ByteBufUtil.getBytes(bytes)));
    requireNonNull(route.link())
        .handshake
        .thenAccept(
            succeeded -> {
              out.tap(null);
              if (succeeded) {
                earlyBytes = null;
              }
              tunnel.pump();
            });
  }

  /** What must be sent again because its connection never came up; null if it did. */
  byte @Nullable [] lostEarlyBytes() {
    return earlyBytes == null ? null : earlyBytes.toByteArray();
  }

  boolean takes(int length) {
    return route.channel().isWritable()
        && (earlyBytes == null || earlyBytes.size() + length <= MAX_EARLY_BYTES);
  }

  /** Reads the message at hand as part of the greeting. Returns false if more of it must come. */
  boolean readGreeting(Admission admission) {
    if (!in.isWhole(MAX_GREETING_MESSAGE)) {
      return false;
    }
    char type = in.type();
    switch (type) {
      case 'S' -> {
        ByteBuf body = in.take();
        status.put(Wire.readText(body), Wire.readText(body));
      }
      case 'K' -> offered = CancelKey.read(in.take());
      case EdgeProtocol.GRANT -> grant = Grant.read(in.take());
      case 'R' -> admission.challenged(in);
      case 'E' -> throw new PgException(admission.refused(PgError.read(in.take())));
      case 'Z' -> {
        in.take();
        admission.greeted(this);
        status.clear();
        key.complete(offered);
      }
      default -> in.take();
    }
    return true;
  }

  @Override
  public void channelRead(ChannelHandlerContext ctx, Object data) {
    in.add((ByteBuf) data);
    tunnel.pump();
    if (!tunnel.uses(this)) {
      in.clear();
    }
  }

  @Override
  public void channelWritabilityChanged(ChannelHandlerContext ctx) {
    // QUIC says so from inside its own sending.
    if (ctx.channel().isWritable()) {
      ctx.executor().execute(tunnel::pump);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
    Faults.log(cause);
    ctx.close();
  }

  @Override
  public void channelInactive(ChannelHandlerContext ctx) {
    if (tunnel.uses(this)) {
      tunnel.legEnded(this);
    }
    key.cancel(false);
    in.clear();
  }
}
