package dev.pgquiver.transport.quic.internal;

import static dev.pgquiver.transport.quic.internal.CodecInternals.field;
import static dev.pgquiver.transport.quic.internal.CodecInternals.method;
import static dev.pgquiver.transport.quic.internal.CodecInternals.unchecked;

import io.netty.buffer.ByteBuf;
import java.lang.invoke.MethodHandle;

/**
 * quiche's own functions, through the bindings in Netty's codec. They take a pointer to a
 * connection, which is valid on its loop for as long as its channel is open.
 */
public final class Quiche {
  private static final String NATIVE = "Quiche";

  /** There is nothing to read, or no room to write. */
  public static final int DONE = constant("QUICHE_ERR_DONE");

  private static final MethodHandle ADDRESS = method(NATIVE, "readerMemoryAddress", ByteBuf.class);

  private static final MethodHandle READ =
      method(
          NATIVE,
          "quiche_conn_stream_recv",
          long.class,
          long.class,
          long.class,
          int.class,
          long.class,
          long.class);
  private static final MethodHandle WRITE =
      method(
          NATIVE,
          "quiche_conn_stream_send",
          long.class,
          long.class,
          long.class,
          int.class,
          boolean.class);
  private static final MethodHandle READABLE = method(NATIVE, "quiche_conn_readable", long.class);
  private static final MethodHandle NEXT =
      method(NATIVE, "quiche_stream_iter_next", long.class, long[].class);
  private static final MethodHandle FREE = method(NATIVE, "quiche_stream_iter_free", long.class);

  private Quiche() {}

  private static int constant(String name) {
    try {
      return (int) field(NATIVE, name).invokeExact();
    } catch (Throwable failure) {
      throw unchecked(failure);
    }
  }

  /** Of the reader index of a direct buffer. */
  public static long addressOf(ByteBuf bytes) {
    try {
      return (long) ADDRESS.invokeExact(bytes);
    } catch (Throwable failure) {
      throw unchecked(failure);
    }
  }

  static int readStream(long connection, long stream, long into, int room, long fin, long error) {
    try {
      return (int) READ.invokeExact(connection, stream, into, room, fin, error);
    } catch (Throwable failure) {
      throw unchecked(failure);
    }
  }

  public static int writeStream(long connection, long stream, long from, int length, boolean fin) {
    try {
      return (int) WRITE.invokeExact(connection, stream, from, length, fin);
    } catch (Throwable failure) {
      throw unchecked(failure);
    }
  }

  /** Puts as many ids of readable streams into the array as fit, and returns their number. */
  static int findReadable(long connection, long[] ids) {
    try {
      long iterator = (long) READABLE.invokeExact(connection);
      if (iterator == -1) {
        return 0;
      }
      int count = (int) NEXT.invokeExact(iterator, ids);
      FREE.invokeExact(iterator);
      return count;
    } catch (Throwable failure) {
      throw unchecked(failure);
    }
  }
}
