package dev.pgquiver.transport.quic;

import dev.pgquiver.core.memory.Holding;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.transport.NumberedStream;
import dev.pgquiver.transport.QuicTuning;
import dev.pgquiver.transport.quic.internal.StreamBuffer;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.EventLoop;

/** One stream of a QUIC connection, read and written in quiche itself. */
final class QuicStream extends NumberedStream {
  /** quiche lets a stream's window grow to this, and never shrinks it. */
  private static final int MAX_WINDOW = 16 << 20;

  /** The QUIC connection that carries it. */
  interface Connection {
    boolean isOpen();

    boolean canRead(long id);

    int send(long id, ByteBuf data, boolean last);

    void awaitRoom(QuicStream stream);

    StreamBuffer receive(long id);

    void forget(long id);

    long roundTripNanos();
  }

  private final Connection connection;

  /** The peer has ended or reset its direction, or has none. */
  private boolean readToEnd;

  // quiche does not tell a window's size, so its rule is followed here.
  private int window = QuicTuning.STREAM_WINDOW;
  private int readSinceUpdate;
  private long updatedAt;

  QuicStream(Connection connection, long id, EventLoop loop, MemoryBudget budget) {
    super(id, loop, budget);
    this.connection = connection;
    this.readToEnd = !connection.canRead(id);
  }

  @Override
  public boolean isWritable() {
    return !closing && unsentBytes() == 0;
  }

  @Override
  public void write(ByteBuf data) {
    if (closing) {
      data.release();
      return;
    }
    ByteBuf direct = data;
    if (!data.isDirect() || data.nioBufferCount() > 1) {
      direct = ByteBufAllocator.DEFAULT.directBuffer(data.readableBytes()).writeBytes(data);
      data.release();
    }
    boolean waited = unsentBytes() > 0;
    int sent = waited ? 0 : connection.send(id, direct, false);
    if (sent < 0 || sent == direct.readableBytes()) {
      direct.release();
    } else {
      unsent().add(direct.skipBytes(sent));
      countUnsent();
      if (!waited) {
        connection.awaitRoom(this);
      }
    }
    if (sent < 0) {
      close();
    }
  }

  /** Returns whether some still waits for room. */
  boolean sendBacklog() {
    while (unsentBytes() > 0) {
      int sent = connection.send(id, unsent().first(), false);
      if (sent < 0) {
        close();
      } else if (sent == 0) {
        break;
      } else {
        unsent().skip(sent);
      }
    }
    countUnsent();
    if (unsentBytes() > 0) {
      return true;
    }
    if (closing) {
      close();
    } else {
      reportWritable();
    }
    return false;
  }

  @Override
  public void setReading(boolean read) {
    super.setReading(read);
    // What waits in quiche cannot be seen, so the window counts as full.
    memory().set(Holding.UNREAD, read || !isActive() ? 0 : window);
  }

  /** A closed stream is read to its end, or quiche would keep it. */
  @Override
  protected void resume() {
    boolean more = true;
    while (more && !readToEnd && (reading || !isActive())) {
      StreamBuffer piece = connection.receive(id);
      more = piece.isFull();
      boolean last = piece.isLast();
      followWindow(piece.length());
      if (piece.length() > 0 && isActive()) {
        deliver(piece.copy());
      }
      if (last) {
        readToEnd = true;
        close();
        connection.forget(id);
      }
    }
  }

  private void followWindow(int length) {
    readSinceUpdate += length;
    if (readSinceUpdate > window / 2) {
      long now = System.nanoTime();
      // quiche doubles it after an update within two round trips; the third allows for error.
      if (updatedAt != 0 && now - updatedAt < 3 * connection.roundTripNanos()) {
        window = Math.min(MAX_WINDOW, 2 * window);
      }
      updatedAt = now;
      readSinceUpdate = 0;
    }
  }

  @Override
  protected void end() {
    unsent().clear();
    countUnsent();
    connection.send(id, Unpooled.EMPTY_BUFFER, true);
    if (readToEnd) {
      connection.forget(id);
    } else if (!reading && connection.isOpen()) {
      eventLoop().execute(this::resume);
    }
  }
}
