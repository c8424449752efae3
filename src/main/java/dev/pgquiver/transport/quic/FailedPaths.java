package dev.pgquiver.transport.quic;

import dev.pgquiver.transport.QuicTuning;
import dev.pgquiver.transport.quic.internal.QuicInternals;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicPathEvent;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * Keeps a connection alive when its peer returns to an address where it left a path challenge
 * unanswered. This handler sits before the codec.
 *
 * <p>quiche makes the failed path the active one, and so has none until it has sent a new challenge
 * there. Netty sizes each packet by the active path, so that challenge cannot leave, and the peer's
 * next packet ends the connection without a word. So the challenge is fetched from quiche here,
 * before the next packet is read.
 */
final class FailedPaths extends ChannelInboundHandlerAdapter {
  /**
   * quiche reports only a path's first failure, so an entry lasts as long as its connection, which
   * has at most {@link QuicTuning#MAX_PATHS} paths.
   */
  private final Map<InetSocketAddress, List<QuicChannel>> connections = new HashMap<>();

  @Override
  public void channelRead(ChannelHandlerContext ctx, Object message) {
    InetSocketAddress sender = ((DatagramPacket) message).sender();
    ctx.fireChannelRead(message);
    // Only now, as the codec may report a failure while it reads the packet that returns there.
    List<QuicChannel> exposed = connections.isEmpty() ? null : connections.get(sender);
    if (exposed == null) {
      return;
    }
    for (QuicChannel connection : exposed) {
      sendChallenges(ctx, connection);
    }
  }

  /**
   * Other paths' challenges may be due first. Without an active path quiche has no more to send.
   */
  static void sendChallenges(ChannelHandlerContext ctx, QuicChannel connection) {
    while (QuicInternals.lacksActivePath(connection)) {
      DatagramPacket challenge = QuicInternals.nextPacket(connection, QuicTuning.MAX_SENT);
      if (challenge == null) {
        return;
      }
      ctx.writeAndFlush(challenge);
    }
  }

  /** A handler for the front of one connection's pipeline. */
  ChannelHandler newWatcher(QuicChannel connection) {
    return new ChannelInboundHandlerAdapter() {
      private final Set<InetSocketAddress> failed = new HashSet<>();

      @Override
      public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof QuicPathEvent.FailedValidation path) {
          PathAddresses.readingsOf(path.remote()).stream()
              .filter(failed::add)
              .forEach(peer -> add(peer, connection));
        }
        ctx.fireUserEventTriggered(event);
      }

      @Override
      public void handlerRemoved(ChannelHandlerContext ctx) {
        failed.forEach(peer -> remove(peer, connection));
      }
    };
  }

  private void add(InetSocketAddress peer, QuicChannel connection) {
    connections.computeIfAbsent(peer, address -> new CopyOnWriteArrayList<>()).add(connection);
  }

  private void remove(InetSocketAddress peer, QuicChannel connection) {
    connections.computeIfPresent(
        peer, (address, rest) -> rest.remove(connection) && rest.isEmpty() ? null : rest);
  }
}
