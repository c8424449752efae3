package dev.pgquiver.transport;

import static java.lang.invoke.MethodHandles.filterArguments;
import static java.lang.invoke.MethodHandles.filterReturnValue;

import io.netty.buffer.ByteBuf;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.quic.QuicChannel;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The calls into Netty's QUIC codec that it does not make public. With a Netty that has changed
 * them they do nothing. Make them on the connection's loop.
 */
final class QuicInternals {
  private static final String CHANNEL = "QuicheQuicChannel";

  private static final @Nullable MethodHandle HOLD =
      find(() -> ofChannel(method(CHANNEL, "markInFireChannelReadCompleteQueue")));
  private static final @Nullable MethodHandle SEND =
      find(() -> ofChannel(method(CHANNEL, "recvComplete")));
  private static final @Nullable MethodHandle IDS =
      find(() -> ofChannel(method(CHANNEL, "sourceConnectionIds")));
  private static final @Nullable MethodHandle SEND_QUANTUM =
      find(() -> ofConnection(method("Quiche", "quiche_conn_send_quantum", long.class)));
  private static final @Nullable MethodHandle MAKE_PACKET =
      find(
          () -> {
            MethodHandle address = method("Quiche", "memoryAddressWithPosition", ByteBuffer.class);
            MethodHandle send =
                method("Quiche", "quiche_conn_send", long.class, long.class, int.class, long.class);
            return ofConnection(filterArguments(send, 1, address, null, address));
          });
  private static final @Nullable MethodHandle RECIPIENT =
      find(() -> method("QuicheSendInfo", "getToAddress", ByteBuffer.class));

  /** More than quiche's {@code quiche_send_info} takes, which is two addresses and a time. */
  private static final int SEND_INFO_BYTES = 512;

  private QuicInternals() {}

  private interface Search {
    MethodHandle run() throws ReflectiveOperationException;
  }

  private static @Nullable MethodHandle find(Search search) {
    try {
      return search.run();
    } catch (ReflectiveOperationException | RuntimeException changed) {
      return null;
    }
  }

  private static Class<?> codecClass(String name) throws ClassNotFoundException {
    return Class.forName(QuicChannel.class.getPackageName() + "." + name);
  }

  private static MethodHandle method(String owner, String name, Class<?>... parameters)
      throws ReflectiveOperationException {
    Method method = codecClass(owner).getDeclaredMethod(name, parameters);
    method.setAccessible(true);
    return MethodHandles.lookup().unreflect(method);
  }

  private static MethodHandle ofChannel(MethodHandle call) {
    return call.asType(call.type().changeParameterType(0, QuicChannel.class));
  }

  /** Lets a call that starts with quiche's pointer to a connection take the channel instead. */
  private static MethodHandle ofConnection(MethodHandle call) throws ReflectiveOperationException {
    Field connection = codecClass(CHANNEL).getDeclaredField("connection");
    connection.setAccessible(true);
    MethodHandle pointer =
        filterReturnValue(
            MethodHandles.lookup().unreflectGetter(connection),
            method("QuicheQuicConnection", "address"));
    return ofChannel(filterArguments(call, 0, pointer));
  }

  static boolean areAllPresent() {
    return Stream.of(HOLD, SEND, IDS, SEND_QUANTUM, MAKE_PACKET, RECIPIENT)
        .allMatch(Objects::nonNull);
  }

  /** Keeps writes from being sent. If this returns true, the caller owes a {@link #sendHeld}. */
  static boolean holdWrites(QuicChannel connection) {
    try {
      return HOLD != null && SEND != null && (boolean) HOLD.invokeExact(connection);
    } catch (Throwable impossible) {
      throw new IllegalStateException(impossible);
    }
  }

  static void sendHeld(QuicChannel connection) {
    try {
      if (SEND != null) {
        SEND.invokeExact(connection);
      }
    } catch (Throwable failure) {
      connection.close();
    }
  }

  /** Whether the codec would give this connection a packet that is addressed to {@code id}. */
  static boolean hasId(QuicChannel connection, ByteBuffer id) {
    try {
      return IDS != null && ((Set<?>) IDS.invokeExact(connection)).contains(id);
    } catch (Throwable impossible) {
      throw new IllegalStateException(impossible);
    }
  }

  static boolean lacksActivePath(QuicChannel connection) {
    try {
      // A closed connection's native memory is gone.
      return SEND_QUANTUM != null
          && connection.isActive()
          && (int) SEND_QUANTUM.invokeExact(connection) == 0;
    } catch (Throwable impossible) {
      throw new IllegalStateException(impossible);
    }
  }

  /** Takes the connection's next packet from quiche, past the codec. Null if there is none. */
  static @Nullable DatagramPacket nextPacket(QuicChannel connection, int maxBytes) {
    if (MAKE_PACKET == null || RECIPIENT == null || !connection.isActive()) {
      return null;
    }
    ByteBuf memory = connection.alloc().directBuffer(SEND_INFO_BYTES + maxBytes);
    try {
      ByteBuffer info = memory.nioBuffer(0, SEND_INFO_BYTES).order(ByteOrder.nativeOrder());
      ByteBuffer packet = memory.nioBuffer(SEND_INFO_BYTES, maxBytes);
      int length = (int) MAKE_PACKET.invokeExact(connection, packet, maxBytes, info);
      if (length <= 0) {
        return null;
      }
      InetSocketAddress recipient = (InetSocketAddress) RECIPIENT.invokeExact(info);
      return new DatagramPacket(memory.retainedSlice(SEND_INFO_BYTES, length), recipient);
    } catch (Throwable impossible) {
      throw new IllegalStateException(impossible);
    } finally {
      memory.release();
    }
  }
}
