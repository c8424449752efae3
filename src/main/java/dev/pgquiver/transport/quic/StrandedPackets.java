package dev.pgquiver.transport.quic;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.transport.QuicTuning;
import dev.pgquiver.transport.quic.internal.QuicInternals;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicPathEvent;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * Has quiche send again what was lost on the way to an address that the peer has left. This handler
 * sits between {@link FailedPaths} and the codec.
 *
 * <p>quiche counts a packet as lost only once a later one on the same path is acknowledged, and
 * sends nothing more on a path that was left. So the connection pays that path a visit: one of the
 * peer's packets is passed off as coming from there, quiche's answer is sent to where the peer is
 * now, and the peer's next packet brings quiche back. The first packet waits for the second, so
 * that nothing else is sent in between.
 *
 * <p>The answer goes only to a validated address. It never holds a challenge for an unvalidated
 * one, or the peer's response would vouch for an address that may be somebody else's.
 */
final class StrandedPackets extends ChannelInboundHandlerAdapter {
  /**
   * Just fits a challenge. quiche would pad it to all that an unvalidated address may be sent, and
   * leave nothing for the answer.
   */
  private static final int BARE_CHALLENGE_BYTES = 56;

  /** The connections that owe visits, by their present address. */
  private final Map<InetSocketAddress, List<Visitor>> visitors = new HashMap<>();

  @Override
  public void channelRead(ChannelHandlerContext ctx, Object message) {
    DatagramPacket packet = (DatagramPacket) message;
    Visitor visitor = visitors.isEmpty() ? null : visitorOf(packet);
    if (visitor == null) {
      ctx.fireChannelRead(packet);
    } else {
      visitor.read(ctx, packet);
    }
  }

  private @Nullable Visitor visitorOf(DatagramPacket packet) {
    for (Visitor visitor : visitors.getOrDefault(packet.sender(), List.of())) {
      if (visitor.isAddressee(packet.content())) {
        return visitor;
      }
    }
    return null;
  }

  /** A handler for the front of one connection's pipeline. */
  ChannelHandler newWatcher(QuicChannel connection) {
    return new Visitor(connection);
  }

  private final class Visitor extends ChannelInboundHandlerAdapter {
    private final QuicChannel connection;
    private final PathAddresses addresses;
    private final FormerPaths formerPaths = new FormerPaths(System.nanoTime());

    /** The validated address that quiche last moved to. */
    private @Nullable InetSocketAddress active;

    /** The key in {@link #visitors}. It differs from {@link #active} during a visit. */
    private @Nullable InetSocketAddress home;

    private @Nullable DatagramPacket waiting;
    private boolean visiting;

    Visitor(QuicChannel connection) {
      this.connection = connection;
      InetSocketAddress first = lastSender();
      addresses = new PathAddresses(first);
      active = first;
      home = first;
    }

    private InetSocketAddress lastSender() {
      return (InetSocketAddress) requireNonNull(connection.remoteSocketAddress());
    }

    /** One address can have several connections. */
    boolean isAddressee(ByteBuf packet) {
      int start = packet.readerIndex();
      return packet.readableBytes() > QuicTuning.ID_LENGTH
          && packet.getByte(start) >= 0
          && QuicInternals.hasId(connection, packet.nioBuffer(start + 1, QuicTuning.ID_LENGTH));
    }

    void read(ChannelHandlerContext socket, DatagramPacket packet) {
      InetSocketAddress former = formerPaths.due(System.nanoTime());
      DatagramPacket first = waiting;
      waiting = null;
      if (former == null) {
        if (first != null) {
          socket.fireChannelRead(first);
          FailedPaths.sendChallenges(socket, connection);
        }
        socket.fireChannelRead(packet);
      } else if (first == null) {
        // To the peer this is a lost packet, so another will follow.
        waiting = packet;
      } else {
        visit(socket, former, first, packet);
      }
    }

    private void visit(
        ChannelHandlerContext socket,
        InetSocketAddress former,
        DatagramPacket there,
        DatagramPacket back) {
      InetSocketAddress present = back.sender();
      visiting = true;
      socket.fireChannelRead(new DatagramPacket(there.content(), there.recipient(), former));
      boolean arrived = former.equals(active) || discardChallenge(socket, former);
      boolean answered = arrived && sendAnswer(socket, former, present);
      formerPaths.visited(former, answered, System.nanoTime());
      FailedPaths.sendChallenges(socket, connection);
      socket.fireChannelRead(back);
      visiting = false;
      // The second packet does not bring quiche back if it is the older one, or forged.
      settleAt(connection.isOpen() ? active : null);
    }

    /**
     * A failed path becomes active when its challenge is out. Only that proves that the next packet
     * holds none, so a path that is still being validated must wait until it has failed.
     */
    private boolean discardChallenge(ChannelHandlerContext socket, InetSocketAddress former) {
      boolean discarded = false;
      while (QuicInternals.lacksActivePath(connection)) {
        DatagramPacket challenge = QuicInternals.nextPacket(connection, BARE_CHALLENGE_BYTES);
        if (challenge == null) {
          return false;
        }
        discarded = challenge.recipient().equals(former);
        if (discarded) {
          challenge.release();
        } else {
          socket.writeAndFlush(challenge);
        }
      }
      return discarded;
    }

    /** Other paths' challenges may be due first. They go where they belong. */
    private boolean sendAnswer(
        ChannelHandlerContext socket, InetSocketAddress former, InetSocketAddress present) {
      DatagramPacket next;
      while ((next = QuicInternals.nextPacket(connection, QuicTuning.MAX_SENT)) != null) {
        if (next.recipient().equals(former)) {
          socket.writeAndFlush(new DatagramPacket(next.content(), present));
          return true;
        }
        socket.writeAndFlush(next);
      }
      return false;
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
      if (event instanceof QuicPathEvent.New path) {
        addresses.opened(path.remote(), lastSender());
      } else if (event instanceof QuicPathEvent.PeerMigrated path) {
        moved(addresses.resolve(path.remote()));
      } else if (event instanceof QuicPathEvent.FailedValidation path) {
        left(addresses.resolve(path.remote()));
      } else if (event instanceof QuicPathEvent.Closed path) {
        forget(addresses.resolve(path.remote()));
        addresses.closed(path.remote());
      }
      ctx.fireUserEventTriggered(event);
    }

    /** quiche reports a move once the address is validated, when the peer may have left it. */
    private void moved(@Nullable InetSocketAddress address) {
      if (!lastSender().equals(address)) {
        left(address);
        return;
      }
      active = address;
      if (!visiting) {
        settleAt(address);
      }
    }

    private void left(@Nullable InetSocketAddress address) {
      if (address != null) {
        formerPaths.add(address, System.nanoTime());
        if (!visiting) {
          settleAt(home);
        }
      }
    }

    /** A visit to a path that quiche has dropped would open a new one. */
    private void forget(@Nullable InetSocketAddress address) {
      if (address == null) {
        return;
      }
      if (address.equals(active)) {
        active = null;
      }
      if (address.equals(home)) {
        settleAt(null);
      }
      formerPaths.remove(address);
    }

    private void settleAt(@Nullable InetSocketAddress address) {
      if (home != null) {
        visitors.computeIfPresent(
            home, (key, rest) -> rest.remove(this) && rest.isEmpty() ? null : rest);
        formerPaths.add(home, System.nanoTime());
      }
      if (address != null) {
        formerPaths.remove(address);
      }
      if (waiting != null && (formerPaths.isEmpty() || !waiting.sender().equals(address))) {
        waiting.release();
        waiting = null;
      }
      home = address;
      if (address != null && !formerPaths.isEmpty()) {
        visitors.computeIfAbsent(address, key -> new CopyOnWriteArrayList<>()).add(this);
      }
    }

    @Override
    public void handlerRemoved(ChannelHandlerContext ctx) {
      settleAt(null);
    }
  }
}
