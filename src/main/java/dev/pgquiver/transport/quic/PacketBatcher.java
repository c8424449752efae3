package dev.pgquiver.transport.quic;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.quic.internal.QuicInternals;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.quic.QuicChannel;
import io.netty.util.concurrent.Future;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a socket's streams are read and when its packets leave. This handler sits before the
 * codec.
 *
 * <p>Streams are read once for all packets of a system call. Writes wait a moment for others, and
 * take the acknowledgements along: the codec sends when a read ends, so that is held back here.
 */
final class PacketBatcher extends QuicStreams.Batcher {
  /** So much is not worth waiting with. */
  private static final int BULK_BYTES = 8 * 1024;

  private static final long ACK_DELAY_NANOS = 2_000_000;
  private static final long MAX_LINGER_NANOS = 500_000;
  private static final long WINDOW_NANOS = 50_000_000;

  /** A shorter wait is not worth its timer. */
  private static final long MIN_LINGER_NANOS = 100_000;

  /** Below 4,000 writes a second, too few would share a packet to be worth the delay. */
  private static final int BUSY_WRITES_PER_WINDOW = 200;

  /** A write waits for others for at most this share of the link's round trip. */
  private static final int LINGER_SHARE = 40;

  private final Queue<?> codecReceivers;

  private final List<QuicStreams> dueToSend = new ArrayList<>();
  private final Runnable send = this::send;
  private @Nullable ChannelHandlerContext context;
  private @Nullable Future<?> timer;
  private long due;
  private boolean sendQueued;
  private boolean sending;
  private boolean lingering;

  private boolean received;
  private int bytes;
  private int writes;
  private long windowStart = System.nanoTime();
  private boolean busy;
  private long bulkUntil = System.nanoTime();

  PacketBatcher(ChannelHandler codec) {

    codecReceivers = QuicInternals.receivers(codec);
  }

  @Override
  public void handlerAdded(ChannelHandlerContext ctx) {
    context = ctx;
  }

  @Override
  public void channelRead(ChannelHandlerContext ctx, Object message) {
    DatagramPacket packet = (DatagramPacket) message;
    ByteBuf content = packet.content();
    bytes += content.readableBytes();
    // A long header means a handshake, which should not wait.
    if (content.isReadable() && content.getByte(content.readerIndex()) < 0) {
      sendWithin(0, 0);
    }

    received = true;
    ctx.fireChannelRead(packet);
  }

  private void join(QuicStreams sender) {
    if (!sender.dueToSend) {
      sender.dueToSend = true;
      dueToSend.add(sender);
    }
  }

  @Override
  public void channelReadComplete(ChannelHandlerContext ctx) {
    long now = System.nanoTime();
    if (bytes >= BULK_BYTES) {
      sendBulk(now);
    } else {
      sendWithin(now - bulkUntil < 0 ? 0 : ACK_DELAY_NANOS, now);
    }
    readStreams();
  }

  private void readStreams() {
    if (!received) {
      return;
    }
    received = false;
    for (Object connection : codecReceivers.toArray()) {
      QuicStreams receiver = QuicStreams.of((QuicChannel) connection);
      join(receiver);
      try {
        receiver.read();
      } catch (RuntimeException | OutOfMemoryError failure) {
        fail(receiver, failure);
      }
      if (receiver.awaitsRoom()) {
        sendWithin(0, 0);
      }
    }
  }

  /** A stream of the connection has been read, perhaps with no packet at hand. */
  @Override
  void noteRead(QuicStreams reader) {
    if (!reader.dueToSend) {
      join(reader);
      sendWithin(0, 0);
    }
  }

  /** The connection has more to send. */
  @Override
  void noteWrite(QuicStreams writer, int length) {
    join(writer);
    if (sending) {
      return;
    }
    bytes += length;
    writes++;
    if (bytes >= BULK_BYTES) {
      sendBulk(System.nanoTime());
    } else if (!lingering) {
      lingering = true;
      long linger = Math.min(MAX_LINGER_NANOS, writer.roundTripNanos() / LINGER_SHARE);
      sendWithin(busy && linger >= MIN_LINGER_NANOS ? linger : 0, System.nanoTime());
    }
  }

  /** A transfer is paced by acknowledgements, so for a while these are acted on at once. */
  private void sendBulk(long now) {
    bulkUntil = now + 2 * ACK_DELAY_NANOS;
    sendWithin(0, now);
  }

  private void sendWithin(long nanos, long now) {
    if (sendQueued
        || context == null
        || context.executor().isShutdown()
        || (nanos > 0 && timer != null && due - (now + nanos) <= 0)) {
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
    readStreams();
    codecReceivers.clear();
    long now = System.nanoTime();
    if (now - windowStart > WINDOW_NANOS) {
      busy = writes * WINDOW_NANOS / (now - windowStart) >= BUSY_WRITES_PER_WINDOW;
      writes = 0;
      windowStart = now;
    }
    timer = null;
    sendQueued = false;
    lingering = false;
    bytes = 0;
    sending = true;
    // Sending can close a connection, whose sessions may then write and join.
    for (int i = 0; i < dueToSend.size(); i++) {
      try {
        send(dueToSend.get(i), now);
      } catch (RuntimeException | OutOfMemoryError failure) {
        fail(dueToSend.get(i), failure);
      }
    }
    dueToSend.clear();
    sending = false;
    requireNonNull(context).flush();
  }

  /** A stream may have lost bytes, so its connection must go, but not the socket's others. */
  private static void fail(QuicStreams streams, Throwable failure) {
    Faults.log(failure);
    streams.connection.close();
  }

  private void send(QuicStreams sender, long now) {
    sender.measure(now);
    sender.write(now);
    sender.dueToSend = false;
    if (sender.pointer() != 0) {
      QuicInternals.sendPackets(sender.connection);
    }
    // quiche derives the keys for early data only as it answers, and then decrypts what has come.
    if (!sender.connection.isActive()) {
      sender.read();
    }
  }

  /** The codec flushes for each connection, and one system call does for all. */
  @Override
  public void flush(ChannelHandlerContext ctx) {
    if (!sending || !ctx.channel().isWritable()) {
      ctx.flush();
    }
  }
}
