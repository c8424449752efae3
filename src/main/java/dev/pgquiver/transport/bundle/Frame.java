package dev.pgquiver.transport.bundle;

import io.netty.buffer.ByteBuf;

/**
 * What a carrier holds. Each has an Int8 kind, Int32 stream, Int32 value, Int16 length and that
 * many bytes.
 */
enum Frame {
  /** The value is the offset of its bytes in the stream, modulo 2^32. */
  DATA,
  /** The value is the stream's length. Its sender reads no more either. */
  END,
  /** The receiver may send so many bytes more. */
  CREDIT,
  /** The sender will not use so many bytes of its credit. */
  RETURN;

  static final int HEADER = 11;

  void writeHeader(ByteBuf out, long stream, int value, int length) {
    out.writeByte(ordinal()).writeInt((int) stream).writeInt(value).writeShort(length);
  }
}
