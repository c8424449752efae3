package dev.pgquiver.transport;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.protocol.Outlet;
import dev.pgquiver.protocol.PgError;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.handler.codec.quic.QuicStreamChannel;
import io.netty.util.concurrent.Future;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The bytes on their way to a peer. Neighbouring messages of one incoming buffer leave as one slice
 * of it; short runs and our own messages are gathered into one buffer.
 */
public final class Outbox implements Outlet {
  private static final int WORTH_A_SLICE = 1024;

  private final Channel channel;
  private final PacketBatcher.@Nullable Batch batch;
  private @Nullable ByteBuf own;
  private @Nullable ByteBuf source;
  private int from;
  private int to;
  private boolean unflushed;
  private long written;
  private @Nullable Consumer<ByteBuf> tap;

  public Outbox(Channel channel) {
    this.channel = channel;
    this.batch =
        channel instanceof QuicStreamChannel stream ? PacketBatcher.of(stream.parent()) : null;
  }

  @Override
  public ByteBuf buffer() {
    settle(true);
    return own();
  }

  @Override
  public boolean isWritable() {
    return channel.isWritable();
  }

  /** Starts or stops reading from the same peer, which is how back-pressure reaches it. */
  public void setReading(boolean read) {
    if (channel.config().isAutoRead() != read) {
      channel.config().setAutoRead(read);
    }
  }

  private ByteBuf own() {
    if (own == null) {
      own = channel.alloc().ioBuffer();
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
    if (!channel.isActive()) {
      bytes.release();
      return;
    }
    if (batch != null) {
      batch.join(bytes.readableBytes());
    }
    unflushed = batch == null;
    // A stream's void promise hides failures, and a peer that stops reading must end the stream.
    channel.write(
        bytes,
        batch == null
            ? channel.voidPromise()
            : channel.newPromise().addListener(ChannelFutureListener.CLOSE_ON_FAILURE));
  }

  public void flush() {
    settle(false);
    writeOwn();
    if (unflushed) {
      unflushed = false;
      channel.flush();
    }
  }

  /** Closes the channel once all has been sent, or after five seconds if the peer does not read. */
  public void flushAndClose() {
    flush();
    if (batch != null) {
      batch.join(0);
    }
    ChannelFuture sent =
        channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
    if (!sent.isDone()) {
      Future<?> limit = channel.eventLoop().schedule(() -> channel.close(), 5, SECONDS);
      sent.addListener(done -> limit.cancel(false));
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
