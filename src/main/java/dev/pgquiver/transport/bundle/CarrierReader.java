package dev.pgquiver.transport.bundle;

import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.Faults;
import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Takes the frames of one carrier apart, however its bytes are cut. */
final class CarrierReader implements Duplex.Reader {
  private static final Frame[] KINDS = Frame.values();

  /** The multiplexer's streams. */
  interface Streams {
    @Nullable BundledStream find(int id);

    void abort(String reason);
  }

  private final Streams multiplexer;
  private final ByteBuffer header = ByteBuffer.allocate(Frame.HEADER);
  private int stream;
  private int offset;
  private int remainder;

  CarrierReader(Streams multiplexer) {
    this.multiplexer = multiplexer;
  }

  @Override
  public void received(ByteBuf data) {
    try {
      while (data.isReadable()) {
        if (remainder > 0) {
          readData(data);
        } else {
          readHeader(data);
        }
      }
    } finally {
      data.release();
    }
  }

  private void readData(ByteBuf data) {
    int length = Math.min(remainder, data.readableBytes());
    BundledStream receiver = multiplexer.find(stream);
    if (receiver == null) {
      data.skipBytes(length);
    } else {
      receiver.dataArrived(offset, data.readRetainedSlice(length));
    }
    offset += length;
    remainder -= length;
  }

  private void readHeader(ByteBuf data) {
    int length = Math.min(header.remaining(), data.readableBytes());
    data.readBytes(header.array(), header.position(), length);
    if (header.position(header.position() + length).hasRemaining()) {
      return;
    }
    int kind = header.flip().get();
    stream = header.getInt();
    offset = header.getInt();
    remainder = header.getChar();
    header.clear();
    if (kind < 0 || kind >= KINDS.length || (KINDS[kind] == Frame.DATA) != (remainder > 0)) {
      throw PgException.protocol("malformed frame in a bundle");
    }
    BundledStream receiver = remainder > 0 ? null : multiplexer.find(stream);
    if (receiver != null) {
      receiver.noticeArrived(KINDS[kind], offset);
    }
  }

  @Override
  public void failed(Throwable cause) {
    Faults.log(cause);
    multiplexer.abort(PgException.errorOf(cause).message());
  }

  @Override
  public void closed() {
    multiplexer.abort("a carrier has ended");
  }
}
