package dev.pgquiver.transport;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The bytes on their way to a peer. Neighbouring messages of one incoming buffer leave as one slice
 * of it; short runs and our own messages are gathered into one buffer.
 */
public final class Outbox implements Outlet {
  private static final int WORTH_A_SLICE = 1024;

  private final Duplex peer;
  private @Nullable ByteBuf own;
  private @Nullable ByteBuf source;
  private int from;
  private int to;
  private boolean unflushed;
  private long written;
  private @Nullable Consumer<ByteBuf> tap;

  public Outbox(Duplex peer) {
    this.peer = peer;
  }

  @Override
  public ByteBuf buffer() {
    settle(true);
    return own();
  }

  @Override
  public boolean isWritable() {
    return peer.isWritable();
  }

  /** Starts or stops reading from the same peer, which is how back-pressure reaches it. */
  public void setReading(boolean read) {
    peer.setReading(read);
  }

  private ByteBuf own() {
    if (own == null) {
      own = ByteBufAllocator.DEFAULT.ioBuffer();
    }
    return own;
  }

  @Override
  public void forward(ByteBuf bytes, int start, int length) {
    if (bytes == source && start == to) {
      to += length;
    } else if (length > 0) {
      settle(true);
      source = bytes.retain();
      from = start;
      to = start + length;
    }
  }

  private void settle(boolean moreFollows) {
    ByteBuf run = source;
    if (run == null) {
      return;
    }
    source = null;
    if (to - from < WORTH_A_SLICE && (moreFollows || own != null)) {
      own().writeBytes(run, from, to - from);
      run.release();
    } else {
      writeOwn();
      write(run.slice(from, to - from));
    }
  }

  private void writeOwn() {
    ByteBuf bytes = own;
    if (bytes != null) {
      own = null;
      write(bytes);
    }
  }

  private void write(ByteBuf bytes) {
    written += bytes.readableBytes();
    if (tap != null) {
      tap.accept(bytes);
    }
    if (peer.isActive()) {
      unflushed = true;
      peer.write(bytes);
    } else {
      bytes.release();
    }
  }

  public void flush() {
    settle(false);
    writeOwn();
    if (unflushed) {
      unflushed = false;
      peer.flush();
    }
  }

  public void flushAndClose() {
    flush();
    peer.closeWhenSent();
  }

  /** The same for a peer that may be in the middle of sending this. */
  public void flushAndClose(Inbox unread) {
    flush();
    if (unread.isMidMessage() || unread.size() > Wire.HEADER) {
      peer.drainAndClose();
    } else {
      peer.closeWhenSent();
    }
  }

  public void closeWith(PgError error) {
    error.asFatal().write(buffer());
    flushAndClose();
  }

  /** Shows everything that is written to an observer, which must copy what it keeps. */
  public void tap(@Nullable Consumer<ByteBuf> observer) {
    tap = observer;
  }

  public long written() {
    return written;
  }
}
