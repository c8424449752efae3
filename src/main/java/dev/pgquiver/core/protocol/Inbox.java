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

  /** Where the header lies that was read last, since many ask for it; -1 in a new buffer. */
  private int headerAt = -1;

  private char type;
  private int length;
  private int remainder;
  private Sink remainderSink = Sink.DISCARD;

  /** Takes ownership of the data. */
  public void add(ByteBuf data) {
    if (!buffer.isReadable()) {
      replace(data);
      return;
    }
    int added = data.readableBytes();
    // Slices of a shared buffer may still be on their way out, so it must not change.
    if (buffer.refCnt() > 1 || buffer.isReadOnly() || buffer.writableBytes() < added) {
      int held = buffer.readableBytes();
      replace(data.alloc().ioBuffer(roomFor(held, added)).writeBytes(buffer));
    }
    buffer.writeBytes(data);
    data.release();
  }

  private void replace(ByteBuf next) {
    buffer.release();
    buffer = next;
    headerAt = -1;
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
    replace(Unpooled.buffer(messages.length + size()).writeBytes(messages).writeBytes(buffer));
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
    if ((remainder > 0 && !passRemainder()) || size() < Wire.HEADER) {
      return false;
    }
    if (length() < 0 || length() > Integer.MAX_VALUE - Wire.HEADER - 4) {
      throw PgException.protocol("invalid message length " + (length() + 4));
    }
    return true;
  }

  /** Returns whether the begun message has ended. */
  private boolean passRemainder() {
    int arrived = Math.min(remainder, size());
    if (arrived > 0) {
      remainder -= arrived;
      remainderSink.forward(buffer, buffer.readerIndex(), arrived);
      buffer.skipBytes(arrived);
    }
    if (remainder == 0) {
      remainderSink = Sink.DISCARD;
    }
    return remainder == 0;
  }

  public char type() {
    if (headerAt != buffer.readerIndex()) {
      readHeader();
    }
    return type;
  }

  /** The length of the current message's body. */
  public int length() {
    if (headerAt != buffer.readerIndex()) {
      readHeader();
    }
    return length;
  }

  /** One that has not all arrived is read again the next time. */
  private void readHeader() {
    int at = buffer.readerIndex();
    boolean whole = size() >= Wire.HEADER;
    type = (char) buffer.getUnsignedByte(at);
    length = whole ? buffer.getInt(at + 1) - 4 : 0;
    headerAt = whole ? at : -1;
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
    if (buffer != Unpooled.EMPTY_BUFFER && !buffer.isReadable()) {
      clear();
    }
  }

  public void clear() {
    replace(Unpooled.EMPTY_BUFFER);
  }
}
