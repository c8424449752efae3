package dev.pgquiver.transport.bundle;

import dev.pgquiver.core.memory.Holding;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.ByteQueue;
import dev.pgquiver.transport.NumberedStream;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.EventLoop;
import io.netty.util.collection.IntObjectHashMap;
import io.netty.util.collection.IntObjectMap;
import org.jspecify.annotations.Nullable;

/** A session's stream inside a {@link Multiplexer}. Its pieces may arrive in any order. */
final class BundledStream extends NumberedStream {
  /** It is not writable with so much unsent. */
  private static final int BACKLOG = 128 * 1024;

  /** What it costs to keep a piece that has come early, besides its bytes. */
  private static final int PIECE_OVERHEAD = 64;

  // Its places in the multiplexer's queues.
  boolean dueSmall;
  boolean dueLarge;

  /** Where its last large piece went. */
  Carriers.@Nullable Carrier carrier;

  private final Owner multiplexer;
  private final ReceiveWindow window = new ReceiveWindow();

  private int credit = ReceiveWindow.INITIAL;
  private int sentTo;
  private int sentAtReview;
  private int returned;
  private boolean endSent;

  private int receivedTo;
  private @Nullable IntObjectMap<byte[]> early;
  private int earlyBytes;
  private @Nullable ByteQueue unread;
  private boolean peerEnded;
  private int peerEndsAt;

  /** The multiplexer that sends for it. */
  interface Owner {
    void noteDue(BundledStream stream, int bytes);

    void ended(BundledStream stream);
  }

  BundledStream(Owner multiplexer, long id, EventLoop loop, MemoryBudget budget) {
    super(id, loop, budget);
    this.multiplexer = multiplexer;
  }

  @Override
  public boolean isWritable() {
    return !closing && unsentBytes() < BACKLOG;
  }

  @Override
  public void write(ByteBuf data) {
    int length = data.readableBytes();
    if (closing || peerEnded) {
      data.release();
      return;
    }
    unsent().add(data);
    countUnsent();
    multiplexer.noteDue(this, length);
  }

  /** How many of its bytes could go now. */
  int sendable() {
    return Math.min(unsentBytes(), credit);
  }

  void writeData(ByteBuf out, int length) {
    boolean wasFull = unsentBytes() >= BACKLOG;
    Frame.DATA.writeHeader(out, id, sentTo, length);
    unsent().moveTo(out, length);
    sentTo += length;
    credit -= length;
    countUnsent();
    if (closing && unsentBytes() == 0) {
      close();
    } else if (wasFull && isWritable()) {
      reportWritable();
    }
  }

  /** How much {@link #writeNotices} would write. */
  int noticeBytes() {
    return Frame.HEADER
        * ((window.owesCredit() ? 1 : 0)
            + (returned > 0 ? 1 : 0)
            + (isActive() || endSent ? 0 : 1));
  }

  void writeNotices(ByteBuf out) {
    if (window.owesCredit()) {
      Frame.CREDIT.writeHeader(out, id, window.takeCredit(), 0);
    }
    if (returned > 0) {
      Frame.RETURN.writeHeader(out, id, returned, 0);
    }
    if (!isActive() && !endSent) {
      Frame.END.writeHeader(out, id, sentTo, 0);
    }
    returned = 0;
    endSent = !isActive();
  }

  /**
   * Gives back the credit beyond what it has used since the last call, for which the peer keeps
   * memory.
   */
  void returnSpareCredit() {
    long needed = Math.max(ReceiveWindow.INITIAL, Integer.toUnsignedLong(sentTo - sentAtReview));
    sentAtReview = sentTo;
    if (credit > needed) {
      returned += (int) (credit - needed);
      credit = (int) needed;
      multiplexer.noteDue(this, 0);
    }
  }

  /** Takes ownership of the data. */
  void dataArrived(int offset, ByteBuf data) {
    try {
      window.spend(data.readableBytes());
      if (offset != receivedTo) {
        keepEarly(offset, ByteBufUtil.getBytes(data));
      } else {
        accept(data.retain());
      }
    } finally {
      data.release();
    }
    while (early != null && early.containsKey(receivedTo)) {
      byte[] piece = early.remove(receivedTo);
      earlyBytes -= piece.length + PIECE_OVERHEAD;
      early = early.isEmpty() ? null : early;
      accept(ByteBufAllocator.DEFAULT.directBuffer(piece.length).writeBytes(piece));
    }
    settle();
  }

  private void keepEarly(int offset, byte[] piece) {
    if (early == null) {
      early = new IntObjectHashMap<>();
    }
    if (offset - receivedTo < 0 || early.put(offset, piece) != null) {
      throw PgException.protocol("a piece of a bundled stream has come twice");
    }
    earlyBytes += piece.length + PIECE_OVERHEAD;
  }

  private void accept(ByteBuf data) {
    receivedTo += data.readableBytes();
    if (reading && unread == null) {
      handOver(data, true);
      return;
    }
    if (unread == null) {
      unread = new ByteQueue();
    }
    unread.add(data);
  }

  private void handOver(ByteBuf data, boolean promptly) {
    window.noteRead(data.readableBytes(), promptly, memory().budget());
    deliver(data);
  }

  @Override
  protected void resume() {
    while (reading && unread != null) {
      ByteBuf data = unread.removeFirst();
      unread = unread.size() == 0 ? null : unread;
      handOver(data, unread == null);
    }
    settle();
  }

  void noticeArrived(Frame kind, int value) {
    if (kind == Frame.RETURN) {
      window.takeBack(value);
    } else if (kind == Frame.END) {
      endArrived(value);
    } else if (value < 0 || value > 2 * ReceiveWindow.MAX - credit) {
      throw PgException.protocol("a bundled stream was given too much credit");
    } else {
      credit += value;
      if (unsentBytes() > 0) {
        multiplexer.noteDue(this, sendable());
      }
    }
    settle();
  }

  /** What came before it is still read, but nothing that is written has a reader. */
  private void endArrived(int length) {
    boolean wasFull = unsentBytes() >= BACKLOG;
    peerEnded = true;
    peerEndsAt = length;
    dropUnsent();
    if (closing) {
      close();
    } else if (wasFull) {
      reportWritable();
    }
  }

  private void settle() {
    if (peerEnded && receivedTo == peerEndsAt && unread == null) {
      close();
    }
    if (isActive()) {
      memory()
          .set(
              Holding.UNREAD,
              earlyBytes + (unread == null ? 0 : unread.size()) + window.promised());
      if (window.owesCredit()) {
        multiplexer.noteDue(this, 0);
      }
    }
  }

  private void dropUnsent() {
    unsent().clear();
    countUnsent();
  }

  @Override
  protected void end() {
    dropUnsent();
    if (unread != null) {
      unread.clear();
    }
    unread = null;
    early = null;
    multiplexer.ended(this);
  }

  /** Whether the peer knows of the end already. */
  boolean hasPeerEnded() {
    return peerEnded;
  }
}
