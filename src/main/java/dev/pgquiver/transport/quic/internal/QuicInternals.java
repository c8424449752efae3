package dev.pgquiver.transport.quic.internal;

import static dev.pgquiver.transport.quic.internal.CodecInternals.CHANNEL;
import static dev.pgquiver.transport.quic.internal.CodecInternals.field;
import static dev.pgquiver.transport.quic.internal.CodecInternals.method;
import static dev.pgquiver.transport.quic.internal.CodecInternals.taking;
import static dev.pgquiver.transport.quic.internal.CodecInternals.unchecked;
import static java.lang.invoke.MethodHandles.filterArguments;

import dev.pgquiver.transport.Faults;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandler;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.quic.QuicChannel;
import java.lang.invoke.MethodHandle;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Queue;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The calls into the private parts of Netty's QUIC codec. Make them on the connection's loop. */
public final class QuicInternals {
  private static final String CODEC = "QuicheQuicCodec";
  private static final MethodHandle SEND =
      taking(QuicChannel.class, method(CHANNEL, "recvComplete"));
  private static final MethodHandle IDS =
      taking(QuicChannel.class, method(CHANNEL, "sourceConnectionIds"));
  private static final MethodHandle STATE = taking(QuicChannel.class, field(CHANNEL, "connection"));
  private static final MethodHandle POINTER = method("QuicheQuicConnection", "address");

  private static final MethodHandle RECEIVERS = field(CODEC, "needsFireChannelReadComplete");
  private static final MethodHandle SEND_QUANTUM =
      method("Quiche", "quiche_conn_send_quantum", long.class);
  private static final MethodHandle ADDRESS =
      method("Quiche", "memoryAddressWithPosition", ByteBuffer.class);
  private static final MethodHandle MAKE_PACKET =
      filterArguments(
          method("Quiche", "quiche_conn_send", long.class, long.class, int.class, long.class),
          1,
          ADDRESS,
          null,
          ADDRESS);
  private static final MethodHandle RECIPIENT =
      method("QuicheSendInfo", "getToAddress", ByteBuffer.class);

  /** More than quiche's {@code quiche_send_info} takes, which is two addresses and a time. */
  private static final int SEND_INFO_BYTES = 512;

  private QuicInternals() {}

  /** quiche's pointer to the connection; 0 before it is made and once it is freed. */
  public static long pointerOf(QuicChannel connection) {
    try {
      Object state = connection.isOpen() ? STATE.invoke(connection) : null;
      return state == null ? 0 : (long) POINTER.invoke(state);
    } catch (Throwable failure) {
      throw unchecked(failure);
    }
  }

  /** Has the codec send all packets that quiche has, and set its timer. */
  public static void sendPackets(QuicChannel connection) {
    try {
      SEND.invokeExact(connection);
    } catch (Throwable failure) {
      Faults.log(failure);
      connection.close();
    }
  }

  /**
   * A live view of the connections to which the codec has given packets since the end of its last
   * read.
   */
  public static Queue<?> receivers(ChannelHandler codec) {
    try {
      return (Queue<?>) RECEIVERS.invoke(codec);
    } catch (Throwable failure) {
      throw unchecked(failure);
    }
  }

  /** Whether the codec would give this connection a packet that is addressed to {@code id}. */
  public static boolean hasId(QuicChannel connection, ByteBuffer id) {
    try {
      return ((Set<?>) IDS.invokeExact(connection)).contains(id);
    } catch (Throwable failure) {
      throw unchecked(failure);
    }
  }

  public static boolean lacksActivePath(QuicChannel connection) {
    try {
      return connection.isActive() && (int) SEND_QUANTUM.invokeExact(pointerOf(connection)) == 0;
    } catch (Throwable failure) {
      throw unchecked(failure);
    }
  }

  /** Takes the connection's next packet from quiche, past the codec. Null if there is none. */
  public static @Nullable DatagramPacket nextPacket(QuicChannel connection, int maxBytes) {
    if (!connection.isActive()) {
      return null;
    }
    ByteBuf memory = connection.alloc().directBuffer(SEND_INFO_BYTES + maxBytes);
    try {
      ByteBuffer info = memory.nioBuffer(0, SEND_INFO_BYTES).order(ByteOrder.nativeOrder());
      ByteBuffer packet = memory.nioBuffer(SEND_INFO_BYTES, maxBytes);
      int length = (int) MAKE_PACKET.invokeExact(pointerOf(connection), packet, maxBytes, info);
      if (length <= 0) {
        return null;
      }
      InetSocketAddress recipient = (InetSocketAddress) RECIPIENT.invokeExact(info);
      return new DatagramPacket(memory.retainedSlice(SEND_INFO_BYTES, length), recipient);
    } catch (Throwable failure) {
      throw unchecked(failure);
    } finally {
      memory.release();
    }
  }
}
