package dev.pgquiver.client;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.protocol.CancelKey;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.Opening;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.Handshake;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.util.concurrent.Future;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One client of an edge: its channel on one side, and a {@link Leg} to an appliance on the other.
 */
final class Tunnel extends ChannelInboundHandlerAdapter {
  private static final int READ_AHEAD = 16 * 1024;
  private static final int LOGIN_LIMIT_SECONDS = 60;

  /**
   * A session that was handed back waits this long for an appliance, so that it outlives a restart.
   */
  private static final long RESUME_PATIENCE_MS = 30_000;

  final Connector connector;
  final Uplink uplink;
  final Outbox out;
  final CancelKey key = CancelKey.random();
  final Relay relay = new Relay(this);
  private final Channel client;
  private final Inbox in = new Inbox();
  private final Future<?> loginLimit;
  private @Nullable Admission admission;
  private @Nullable Leg leg;

  /** What a new leg must send after its login: a moved session's state, or lost early data. */
  private byte @Nullable [] backlog;

  private CompletableFuture<?> cancelling = CompletableFuture.completedFuture(true);
  private boolean wantsToMove;
  private boolean moving;
  private boolean raw;
  private boolean ended;
  private boolean pumping;
  private boolean again;

  Tunnel(Connector connector, Uplink uplink, Channel client) {
    this.connector = connector;
    this.uplink = uplink;
    this.client = client;
    this.out = new Outbox(client);
    this.loginLimit =
        client
            .eventLoop()
            .schedule(
                () ->
                    end(
                        PgError.fatal(
                            PgError.CANCELED,
                            "no login within " + LOGIN_LIMIT_SECONDS + " s; connect again")),
                LOGIN_LIMIT_SECONDS,
                SECONDS);
    client.pipeline().addLast(this);
  }

  boolean uses(Leg candidate) {
    return leg == candidate && !ended;
  }

  void loggedIn() {
    loginLimit.cancel(false);
    connector.tunnels.put(key, this);
    connector.counters.sessions.incrementAndGet();
    raw = requireNonNull(admission).startup.isReplication();
  }

  void pump() {
    again = true;
    if (pumping) {
      return;
    }
    pumping = true;
    while (again && !ended) {
      again = false;
      try {
        if (admission == null) {
          readOpening();
        }
        if (admission != null) {
          readAppliance(admission);
        }
        boolean blocked = admission != null && readClient(admission);
        if (!ended) {
          flush(blocked);
        }
      } catch (RuntimeException failure) {
        Faults.log(failure);
        end(PgException.errorOf(failure));
      }
    }
    pumping = false;
    if (ended) {
      in.clear();
    }
  }

  private void readOpening() {
    while (admission == null && cancelling.isDone()) {
      Opening opening = Opening.read(in.bytes());
      if (opening == null) {
        return;
      }
      if (opening instanceof Opening.Startup startup) {
        admission = new Admission(this, startup.negotiate(out::buffer));
        connect(admission, admission.isLocal(), Uplink.PATIENCE_MS);
      } else if (opening instanceof Opening.Cancel cancel) {
        Tunnel target = connector.tunnels.get(cancel.key());
        cancelling =
            target == null
                ? cancelling
                : CompletableFuture.supplyAsync(target::cancel, target.client.eventLoop())
                    .thenCompose(settled -> settled.thenApply(ignored -> true));
        cancelling.whenCompleteAsync((settled, failure) -> end(null), client.eventLoop());
        return;
      } else if ((opening instanceof Opening.SslRequest || opening instanceof Opening.GssRequest)
          && out.written() < 2) {
        out.buffer().writeByte('N');
        out.flush();
      } else {
        throw PgException.protocol("expected a StartupMessage");
      }
    }
  }

  private void connect(Admission login, boolean mayGoEarly, long patienceMs) {
    uplink
        .open(null, mayGoEarly, patienceMs)
        .whenComplete(
            (route, failure) -> {
              if (failure != null) {
                end(PgException.errorOf(failure));
              } else if (ended) {
                route.channel().close();
              } else {
                leg = new Leg(this, route);
                login.begin(leg);
                if (backlog != null) {
                  leg.out.buffer().writeBytes(backlog);
                }
                pump();
              }
            });
  }

  private void readAppliance(Admission login) {
    for (Leg from = leg; from != null && from == leg && !ended && !raw && from.in.next(); ) {
      char type = from.in.type();
      boolean read;
      if (type == EdgeProtocol.PLEASE_MOVE || type == EdgeProtocol.STATE) {
        read = readMove(from, login);
      } else if (from.key.isDone() || type == EdgeProtocol.OPTIONS) {
        read = relay.down(from.in);
      } else {
        read = from.readGreeting(login);
      }
      if (!read) {
        break;
      }
      if (from.key.isDone() && from == leg) {
        backlog = null;
      }
    }
    if (raw && leg != null) {
      leg.in.passAll(out);
    }
  }

  private boolean readMove(Leg from, Admission login) {
    if (!from.in.isWhole(EdgeProtocol.MAX_STATE)) {
      return false;
    }
    if (from.in.type() == EdgeProtocol.PLEASE_MOVE) {
      from.in.take();
      wantsToMove = login.canMove();
      return true;
    }
    moving = false;
    wantsToMove = false;
    // The state goes to the next appliance as it came, header and all.
    int length = from.in.length();
    byte[] message = Wire.readBytes(from.in.bytes(), Wire.HEADER + length);
    if (length > 0) {
      backlog = message;
      leg = null;
      from.out.flushAndClose();
      connector.counters.moves.increment();
      connect(login, false, RESUME_PATIENCE_MS);
    }
    return true;
  }

  /** Returns whether the client's next message waits for something other than the rest of it. */
  private boolean readClient(Admission login) {
    if (raw && leg != null) {
      in.passAll(leg.out);
      return !leg.route.channel().isWritable();
    }
    while (!ended) {
      if (leg != null && !leg.route.channel().isWritable()) {
        return true;
      }
      boolean atHand = in.next();
      if (wantsToMove
          && !moving
          && leg != null
          && !in.isMidMessage()
          && relay.isAtRest()
          && cancelling.isDone()) {
        moving = true;
        Wire.empty(leg.out.buffer(), EdgeProtocol.MOVE);
      }
      if (!atHand) {
        return false;
      }
      if (in.type() == 'X' && (leg == null || !login.clientIsIn())) {
        end(null);
      }
      if (leg == null || moving || !cancelling.isDone() || ended) {
        return true;
      }
      if (!login.clientIsIn()) {
        if (!login.answer(in, leg)) {
          return in.type() != 'p';
        }
      } else if (in.length() > Frontend.maxLength(in.type())) {
        throw PgException.protocol(
            "invalid frontend message: type "
                + (int) in.type()
                + " with "
                + in.length()
                + " bytes");
      } else if (!relay.answerBegin(in)) {
        // A client that never stops pipelining is held at the end of a batch, so that it can move.
        if (!leg.takes(in.size() + in.length())
            || (wantsToMove
                && relay.isBetweenBatches()
                && relay.awaitsReply()
                && Frontend.startsWork(in.type()))) {
          return true;
        }
        relay.endedWithError |= in.type() == 'X';
        relay.up(in, leg.out);
      }
    }
    return true;
  }

  private void flush(boolean blocked) {
    if (leg != null) {
      leg.out.flush();
      leg.in.trim();
    }
    out.flush();
    in.trim();
    if (leg != null) {
      setReading(leg.route.channel(), client.isWritable() || !client.isActive());
    }
    setReading(client, !blocked || (!raw && in.size() < READ_AHEAD));
    if (!client.isActive() && (in.size() == 0 || !blocked || leg == null)) {
      end(null);
    }
  }

  private static void setReading(Channel channel, boolean read) {
    if (channel.config().isAutoRead() != read) {
      channel.config().setAutoRead(read);
    }
  }

  void legEnded(Leg lost) {
    Admission login = requireNonNull(admission);
    byte[] unsent = lost.lostEarlyBytes();
    if (unsent != null || (lost.route.ticket() != null && lost.out.written() == 0)) {
      // The ticket goes along, so the appliance can tell whether the first attempt got through.
      backlog = unsent;
      leg = null;
      connect(login, false, Uplink.PATIENCE_MS);
    } else if (lost.route.link() != null && lost.route.link().refusal != null) {
      end(PgError.fatal(PgError.CANNOT_CONNECT, lost.route.link().refusal));
    } else {
      end(
          relay.endedWithError || raw
              ? null
              : PgError.fatal(
                  PgError.CONNECTION_FAILURE,
                  "the connection to the pgquiver appliance at "
                      + lost.route.endpoint()
                      + " was lost; reconnect, and check whether the last transaction committed"));
    }
  }

  /** QUIC works again. Any thread may call this. */
  void leaveFallback() {
    client
        .eventLoop()
        .execute(
            () -> {
              wantsToMove |=
                  leg != null
                      && leg.route.link() == null
                      && admission != null
                      && admission.canMove()
                      && uplink.hasQuic();
              pump();
            });
  }

  /** Until the appliance has dealt with the cancel, the client's next query stays here. */
  private CompletableFuture<?> cancel() {
    Leg current = leg;
    if (current == null || !cancelling.isDone() || !(raw || relay.awaitsReply())) {
      return cancelling;
    }
    cancelling =
        current
            .key
            .thenCompose(
                remote ->
                    uplink
                        .open(current.route.endpoint(), false, Uplink.PATIENCE_MS)
                        .thenCompose(
                            route -> {
                              Outbox request = new Outbox(route.channel());
                              remote.writeRequest(request.buffer());
                              request.flush();
                              return Handshake.of(route.channel().closeFuture());
                            }))
            .handle((closed, failure) -> true);
    cancelling.thenRun(this::pump);
    return cancelling;
  }

  private void end(@Nullable PgError error) {
    if (ended) {
      return;
    }
    ended = true;
    loginLimit.cancel(false);
    if (connector.tunnels.remove(key) != null) {
      connector.counters.sessions.decrementAndGet();
    }
    if (error != null && (leg == null || !leg.in.isMidMessage())) {
      error.asFatal().write(out.buffer());
    }
    out.flushAndClose();
    if (leg != null) {
      setReading(leg.route.channel(), true);
      leg.out.flushAndClose();
    }
    if (!pumping) {
      in.clear();
    }
  }

  @Override
  public void channelRead(ChannelHandlerContext ctx, Object data) {
    in.add((ByteBuf) data);
    pump();
  }

  @Override
  public void channelWritabilityChanged(ChannelHandlerContext ctx) {
    if (client.isWritable()) {
      pump();
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
    Faults.log(cause);
    ctx.close();
  }

  @Override
  public void channelInactive(ChannelHandlerContext ctx) {
    pump();
  }
}
