package dev.pgquiver.transport;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * Bytes that wait. Short pieces behind the first are gathered, so that each pins no larger buffer.
 */
public final class ByteQueue {
  private static final int GATHERED = 4096;

  private final Deque<ByteBuf> pieces = new ArrayDeque<>(1);
  private boolean lastIsOwn;
  private int size;

  public int size() {
    return size;
  }

  /** Takes ownership of the data. */
  public void add(ByteBuf data) {
    int length = data.readableBytes();
    if (length >= GATHERED / 2 || (size == 0 && length > 0)) {
      pieces.add(data);
      lastIsOwn = false;
    } else {
      if (length > 0 && !(lastIsOwn && pieces.getLast().writableBytes() >= length)) {
        pieces.add(ByteBufAllocator.DEFAULT.directBuffer(GATHERED));
        lastIsOwn = true;
      }
      if (length > 0) {
        pieces.getLast().writeBytes(data);
      }
      data.release();
    }
    size += length;
  }

  public ByteBuf first() {
    return pieces.getFirst();
  }

  /** The caller then owns it. */
  public ByteBuf removeFirst() {
    ByteBuf first = pieces.removeFirst();
    size -= first.readableBytes();
    return first;
  }

  /** Drops so many bytes of the first piece. */
  public void skip(int length) {
    size -= length;
    if (!first().skipBytes(length).isReadable()) {
      pieces.removeFirst().release();
    }
  }

  public void moveTo(ByteBuf target, int length) {
    for (int left = length; left > 0; ) {
      int part = Math.min(left, first().readableBytes());
      target.writeBytes(first(), first().readerIndex(), part);
      skip(part);
      left -= part;
    }
  }

  public void clear() {
    while (size > 0) {
      removeFirst().release();
    }
  }
}
