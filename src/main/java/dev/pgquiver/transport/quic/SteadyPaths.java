package dev.pgquiver.transport.quic;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.transport.QuicTuning;
import dev.pgquiver.transport.quic.internal.QuicInternals;
import dev.pgquiver.transport.quic.internal.Quiche;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandler;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.util.AttributeKey;
import io.netty.util.ReferenceCountUtil;
import io.netty.util.collection.LongObjectHashMap;
import io.netty.util.collection.LongObjectMap;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * Gives a packet straight to quiche if its connection has long come from the same address. The
 * codec, which does much more for each, still gets one now and then, and all while a path is new.
 */
final class SteadyPaths {
  /** The codec must see how a handshake ends. */
  private static final long AFTER_HANDSHAKE_NANOS = SECONDS.toNanos(1);

  /** Longer than a former path is validated and visited. */
  private static final long AFTER_MOVE_NANOS = SECONDS.toNanos(60);

  /** So often the codec looks for events and renews connection ids. */
  private static final long CODEC_EVERY_NANOS = MILLISECONDS.toNanos(200);

  /** The last eight bytes of an id tell connections apart, and quiche checks the rest. */
  private static final int KEY_AT = 1 + QuicTuning.ID_LENGTH - Long.BYTES;

  private static final AttributeKey<Path> PATH = AttributeKey.valueOf(SteadyPaths.class, "path");

  private final ChannelHandler codec;
  private final LongObjectMap<Path> paths = new LongObjectHashMap<>();

  private static final class Path {
    final QuicStreams streams;
    InetSocketAddress peer;
    long key;
    long steadyFrom;
    long codecSawAt;
    @Nullable ByteBuf receiveInfo;

    Path(QuicStreams streams, InetSocketAddress peer, long steadyFrom) {
      this.streams = streams;
      this.peer = peer;
      this.steadyFrom = steadyFrom;
    }

    void forgetAddresses() {
      ReferenceCountUtil.release(receiveInfo);
      receiveInfo = null;
    }
  }

  SteadyPaths(ChannelHandler codec) {
    this.codec = codec;
  }

  /**
   * Returns the connection that has taken a packet with a short header, or null if it is for the
   * codec.
   */
  @Nullable QuicStreams receive(DatagramPacket packet, long now) {
    ByteBuf bytes = packet.content();
    if (bytes.readableBytes() <= QuicTuning.ID_LENGTH || !bytes.isDirect()) {
      return null;
    }
    long key = bytes.getLong(bytes.readerIndex() + KEY_AT);
    Path path = paths.get(key);
    if (path == null) {
      learn(packet, key, now);
      return null;
    }
    if (!path.peer.equals(packet.sender())) {
      moved(path, packet.sender(), now);
    }
    long connection = path.streams.pointer();
    if (connection == 0 || now - path.steadyFrom < 0 || now - path.codecSawAt > CODEC_EVERY_NANOS) {
      path.codecSawAt = now;
      return null;
    }
    if (path.receiveInfo == null) {
      path.receiveInfo = Quiche.newReceiveInfo(packet.sender(), packet.recipient());
    }
    Quiche.receive(
        connection,
        Quiche.addressOf(bytes),
        bytes.readableBytes(),
        Quiche.addressOf(path.receiveInfo));
    return path.streams;
  }

  private static void moved(Path path, InetSocketAddress peer, long now) {
    path.peer = peer;
    path.steadyFrom = now + AFTER_MOVE_NANOS;
    path.forgetAddresses();
  }

  private void learn(DatagramPacket packet, long key, long now) {
    ByteBuf bytes = packet.content();
    QuicChannel connection =
        QuicInternals.addressee(
            codec, bytes.nioBuffer(bytes.readerIndex() + 1, QuicTuning.ID_LENGTH));
    if (connection == null || !connection.isActive()) {
      return;
    }
    Path known = connection.attr(PATH).get();
    Path path =
        known != null
            ? known
            : new Path(
                QuicStreams.of(connection),
                (InetSocketAddress) requireNonNull(connection.remoteSocketAddress()),
                now + AFTER_HANDSHAKE_NANOS);
    if (known == null) {
      connection.attr(PATH).set(path);
      connection
          .closeFuture()
          .addListener(
              closed -> {
                paths.remove(path.key);
                path.forgetAddresses();
              });
    } else {
      paths.remove(path.key);
    }
    if (!path.peer.equals(packet.sender())) {
      moved(path, packet.sender(), now);
    }
    path.key = key;
    paths.put(key, path);
  }
}
