package dev.pgquiver.core.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;

/**
 * The bytes that have arrived from a peer, seen as messages. A message is either read whole or
 * passed on piece by piece, so that a large one is never held.
 */
public final class Inbox {
  /** Takes a run of bytes. It must retain or copy them before it returns. */
  public interface Sink {
    Sink DISCARD = (source, from, length) -> {};

    void forward(ByteBuf source, int from, int length);
  }

  private ByteBuf buffer = Unpooled.EMPTY_BUFFER;
  private int remainder;
  private Sink remainderSink = Sink.DISCARD;

  /** Takes ownership of the data. */
  public void add(ByteBuf data) {
    if (!buffer.isReadable()) {
      buffer.release();
      buffer = data;
      return;
    }
    int added = data.readableBytes();
    // Slices of a shared buffer may still be on their way out, so it must not change.
    if (buffer.refCnt() > 1 || buffer.isReadOnly() || buffer.writableBytes() < added) {
      int held = buffer.readableBytes();
      ByteBuf joined = data.alloc().ioBuffer(roomFor(held, added)).writeBytes(buffer);
      buffer.release();
      buffer = joined;
    }
    buffer.writeBytes(data);
    data.release();
  }

  /** Doubles, but not past the end of a message that is still coming. */
  private int roomFor(int held, int added) {
    int doubled = held + Math.max(held, added);
    return awaited() < held + added ? doubled : (int) Math.min(doubled, awaited());
  }

  /** The size that the message at hand will have when it is whole; 0 if that is not known. */
  public long awaited() {
    return remainder > 0 || size() < Wire.HEADER ? 0 : (long) Wire.HEADER + length();
  }

  /** How many bytes it keeps in memory. */
  public int weight() {
    return buffer.capacity();
  }

  /** Puts whole messages that were read back in front of the unread ones. */
  public void unread(byte[] messages) {
    ByteBuf joined =
        Unpooled.buffer(messages.length + size()).writeBytes(messages).writeBytes(buffer);
    buffer.release();
    buffer = joined;
  }

  /** Whether a whole message of this type is among the unread ones. */
  public boolean contains(char type) {
    long at = (long) buffer.readerIndex() + remainder;
    while (at + Wire.HEADER <= buffer.writerIndex()) {
      int length = buffer.getInt((int) at + 1);
      if (length < 4 || at + 1 + length > buffer.writerIndex()) {
        return false;
      }
      if (buffer.getByte((int) at) == type) {
        return true;
      }
      at += 1 + length;
    }
    return false;
  }

  /** The unread bytes, from the reader index on. */
  public ByteBuf bytes() {
    return buffer;
  }

  public int size() {
    return buffer.readableBytes();
  }

  /** Whether a message has been passed on in part. */
  public boolean isMidMessage() {
    return remainder > 0;
  }

  /** Whether this sink has been given a part of a message, and so can be given nothing else. */
  public boolean isMidMessageTo(Sink sink) {
    return remainder > 0 && remainderSink == sink;
  }

  /** Passes on what has arrived of a begun message, then says whether a new header is at hand. */
  public boolean next() {
    if (remainder > 0) {
      int length = Math.min(remainder, buffer.readableBytes());
      if (length > 0) {
        remainder -= length;
        remainderSink.forward(buffer, buffer.readerIndex(), length);
        buffer.skipBytes(length);
      }
      if (remainder > 0) {
        return false;
      }
      remainderSink = Sink.DISCARD;
    }
    if (buffer.readableBytes() < Wire.HEADER) {
      return false;
    }
    int length = buffer.getInt(buffer.readerIndex() + 1);
    if (length < 4 || length > Integer.MAX_VALUE - Wire.HEADER) {
      throw PgException.protocol("invalid message length " + length);
    }
    return true;
  }

  public char type() {
    return (char) buffer.getUnsignedByte(buffer.readerIndex());
  }

  /** The length of the current message's body. */
  public int length() {
    return buffer.getInt(buffer.readerIndex() + 1) - 4;
  }

  public int bodyStart() {
    return buffer.readerIndex() + Wire.HEADER;
  }

  /** Where the part of the body that has arrived ends. */
  public int bodyEnd() {
    return bodyStart() + Math.min(length(), size() - Wire.HEADER);
  }

  /** Whether the body has arrived, or at least so many bytes of it. */
  public boolean has(int bytes) {
    return size() - Wire.HEADER >= Math.min(length(), bytes);
  }

  /** Whether the body has arrived. Throws if it claims to be longer than the limit. */
  public boolean isWhole(int limit) {
    if (length() > limit) {
      throw PgException.protocol(
          "a message of " + length() + " bytes is over the limit of " + limit + " for its type");
    }
    return has(limit);
  }

  /** A view of what has arrived of the body, valid until this inbox next changes. */
  public ByteBuf body() {
    return buffer.slice(bodyStart(), bodyEnd() - bodyStart());
  }

  /** Consumes a whole message and returns a view of its body, valid until {@link #trim}. */
  public ByteBuf take() {
    ByteBuf body = body();
    pass(Sink.DISCARD);
    return body;
  }

  /** Passes the current message on: what has arrived now, the rest as it comes. */
  public void pass(Sink sink) {
    passFrom(buffer.readerIndex(), sink);
  }

  /** As {@link #pass}, but leaves out the bytes before this index. */
  public void passFrom(int from, Sink sink) {
    int end = bodyEnd();
    remainder = length() - (end - bodyStart());
    if (remainder > 0) {
      remainderSink = sink;
    }
    sink.forward(buffer, from, end - from);
    buffer.readerIndex(end);
  }

  /** Passes on all that has arrived, without regard to messages. */
  public void passAll(Sink sink) {
    sink.forward(buffer, buffer.readerIndex(), size());
    buffer.skipBytes(size());
  }

  /** Drops the rest of a message that was being passed on. */
  public void discardRemainder() {
    remainderSink = Sink.DISCARD;
  }

  /** Gives the memory back if all has been read, so that an idle peer holds none. */
  public void trim() {
    if (!buffer.isReadable()) {
      clear();
    }
  }

  public void clear() {
    buffer.release();
    buffer = Unpooled.EMPTY_BUFFER;
  }
}
