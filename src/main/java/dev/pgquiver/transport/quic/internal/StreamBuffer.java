package dev.pgquiver.transport.quic.internal;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import java.nio.ByteBuffer;

/**
 * Where quiche puts what is read from a stream. One serves a whole socket, so it is valid until the
 * next read.
 */
public final class StreamBuffer {
  private static final int SIZE = 64 * 1024;

  // quiche reports the stream's end and an error code through pointers.
  private static final int FIN_AT = SIZE;
  private static final int ERROR_AT = SIZE + 8;

  private final ByteBuffer memory = ByteBuffer.allocateDirect(SIZE + 16);
  private final ByteBuf view = Unpooled.wrappedBuffer(memory);
  private final long address = Quiche.addressOf(view);

  /** The ids of the streams that have something to read. */
  public long[] ids = new long[64];

  private int length;
  private boolean last;

  public StreamBuffer fill(long connection, long stream) {
    int result =
        connection == 0
            ? Quiche.DONE
            : Quiche.readStream(
                connection, stream, address, SIZE, address + FIN_AT, address + ERROR_AT);
    length = Math.max(0, result);
    last = result < 0 ? result != Quiche.DONE : memory.get(FIN_AT) != 0;
    return this;
  }

  /** Fills {@link #ids}, and returns their number. */
  public int findReadable(long connection) {
    int count = Quiche.findReadable(connection, ids);
    while (count == ids.length) {
      ids = new long[4 * count];
      count = Quiche.findReadable(connection, ids);
    }
    return count;
  }

  public int length() {
    return length;
  }

  public boolean isFull() {
    return length == SIZE;
  }

  /** Whether the stream has ended with it, or has been reset. */
  public boolean isLast() {
    return last;
  }

  public ByteBuf copy() {
    return ByteBufAllocator.DEFAULT.directBuffer(length).writeBytes(view, 0, length);
  }
}
