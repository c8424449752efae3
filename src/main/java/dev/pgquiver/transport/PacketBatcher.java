package dev.pgquiver.transport;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicConnectionPathStats;
import io.netty.util.AttributeKey;
import io.netty.util.concurrent.Future;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Sends the writes of many streams in one system call, with the acknowledgements in their packets.
 *
 * <p>Netty's codec makes a system call for each stream write, except between a datagram's arrival
 * and the end of that read. This handler sits before the codec and holds back the end of reads. No
 * public call opens that window for a write that follows no read, so {@link QuicInternals} does;
 * without it all still works, at a higher cost.
 */
final class PacketBatcher extends ChannelInboundHandlerAdapter {
  /** So much is not worth waiting with. */
  private static final int BULK_BYTES = 8 * 1024;

  private static final long ACK_DELAY_NANOS = 2_000_000;
  private static final long MAX_LINGER_NANOS = 500_000;
  private static final long WINDOW_NANOS = 50_000_000;

  /** A shorter wait is not worth its timer. */
  private static final long MIN_LINGER_NANOS = 100_000;

  /** Below 4,000 writes a second, waiting would find too little company to be worth the delay. */
  private static final int BUSY_WRITES_PER_WINDOW = 200;

  /** A write waits for company for at most this share of the link's round trip. */
  private static final int LINGER_SHARE = 40;

  private static final AttributeKey<Batch> BATCH =
      AttributeKey.valueOf(PacketBatcher.class, "batch");

  private final List<Batch> joined = new ArrayList<>();
  private final Runnable send = this::send;
  private @Nullable ChannelHandlerContext context;
  private @Nullable Future<?> timer;
  private long due;
  private boolean sendQueued;
  private int bytes;
  private int writes;
  private long windowStart = System.nanoTime();
  private boolean busy;
  private long bulkUntil = System.nanoTime();

  static Batch of(QuicChannel connection) {
    Batch batch = connection.attr(BATCH).get();
    if (batch == null) {
      PacketBatcher batcher = connection.parent().pipeline().get(PacketBatcher.class);
      // The pipeline of a closed socket is empty.
      batch = (batcher != null ? batcher : new PacketBatcher()).new Batch(connection);
      connection.attr(BATCH).set(batch);
    }
    return batch;
  }

  /** One connection's part in the packets that are being gathered. */
  final class Batch {
    private final QuicChannel connection;
    private long linger;
    private long measuredAt = System.nanoTime() - SECONDS.toNanos(1);

    private boolean member;
    private boolean opened;

    private Batch(QuicChannel connection) {
      this.connection = connection;
    }

    /** Call before a stream of the connection writes. */
    void join(int length) {
      bytes += length;
      writes++;
      if (context == null) {
        return;
      }
      if (!member) {
        member = true;
        joined.add(this);
        opened = QuicInternals.holdWrites(connection);
        sendWithin(busy ? linger : 0, System.nanoTime());
      }
      if (bytes >= BULK_BYTES) {
        sendBulk(System.nanoTime());
      }
    }

    private void send(long now) {
      member = false;
      if (opened) {
        QuicInternals.sendHeld(connection);
      }
      if (now - measuredAt > SECONDS.toNanos(1) && connection.isActive()) {
        measuredAt = now;
        QuicConnectionPathStats path = QuicPaths.active(connection);
        linger = path == null ? 0 : Math.min(MAX_LINGER_NANOS, path.rtt() / LINGER_SHARE);
        if (linger < MIN_LINGER_NANOS) {
          linger = 0;
        }
      }
    }
  }

  @Override
  public void handlerAdded(ChannelHandlerContext ctx) {
    context = ctx;
  }

  @Override
  public void channelRead(ChannelHandlerContext ctx, Object message) {
    ByteBuf packet = ((DatagramPacket) message).content();
    // A long header means a handshake, which should not wait.
    if (packet.isReadable() && packet.getByte(packet.readerIndex()) < 0) {
      sendWithin(0, 0);
    }
    bytes += packet.readableBytes();
    ctx.fireChannelRead(message);
  }

  @Override
  public void channelReadComplete(ChannelHandlerContext ctx) {
    long now = System.nanoTime();
    if (bytes >= BULK_BYTES) {
      sendBulk(now);
    } else {
      sendWithin(now - bulkUntil < 0 ? 0 : ACK_DELAY_NANOS, now);
    }
  }

  /** A transfer is paced by acknowledgements, so for a while these are acted on at once. */
  private void sendBulk(long now) {
    bulkUntil = now + 2 * ACK_DELAY_NANOS;
    sendWithin(0, now);
  }

  private void sendWithin(long nanos, long now) {
    if (sendQueued || context == null || (nanos > 0 && timer != null && due - (now + nanos) <= 0)) {
      return;
    }
    if (timer != null) {
      timer.cancel(false);
    }
    if (nanos == 0) {
      timer = null;
      sendQueued = true;
      context.executor().execute(send);
    } else {
      due = now + nanos;
      timer = context.executor().schedule(send, nanos, NANOSECONDS);
    }
  }

  private void send() {
    timer = null;
    sendQueued = false;
    bytes = 0;
    requireNonNull(context).fireChannelReadComplete();
    long now = System.nanoTime();
    if (now - windowStart > WINDOW_NANOS) {
      busy = writes * WINDOW_NANOS / (now - windowStart) >= BUSY_WRITES_PER_WINDOW;
      writes = 0;
      windowStart = now;
    }
    // Sending can close a connection, whose sessions may then write and join.
    for (int i = 0; i < joined.size(); i++) {
      joined.get(i).send(now);
    }
    joined.clear();
  }
}
