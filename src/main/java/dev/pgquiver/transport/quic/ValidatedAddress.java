package dev.pgquiver.transport.quic;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicPathEvent;
import java.net.InetSocketAddress;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where a connection's peer has shown that it receives. Anyone can write any sender into a
 * datagram, so only the end of the handshake or an answered path challenge counts. This handler
 * sits in the connection's pipeline.
 */
public final class ValidatedAddress extends ChannelInboundHandlerAdapter {
  private final QuicChannel connection;

  /** quiche sends the whole handshake here, wherever later packets come from. */
  private final InetSocketAddress first;

  private volatile @Nullable InetSocketAddress validated;

  public ValidatedAddress(QuicChannel connection) {
    this.connection = connection;
    this.first = (InetSocketAddress) requireNonNull(connection.remoteSocketAddress());
  }

  /** Null until the handshake is over. Any thread may ask. */
  public @Nullable InetSocketAddress get() {
    return validated;
  }

  /** The sender of the latest packet, which proves nothing. */
  public InetSocketAddress claimed() {
    return requireNonNullElse((InetSocketAddress) connection.remoteSocketAddress(), first);
  }

  @Override
  public void channelActive(ChannelHandlerContext ctx) {
    validated = requireNonNullElse(validated, first);
    ctx.fireChannelActive();
  }

  /** quiche reports a move only once the new address is validated. */
  @Override
  public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
    if (event instanceof QuicPathEvent.PeerMigrated path) {
      List<InetSocketAddress> readings = PathAddresses.readingsOf(path.remote());
      validated = readings.contains(claimed()) ? claimed() : readings.get(readings.size() - 1);
    }
    ctx.fireUserEventTriggered(event);
  }
}
