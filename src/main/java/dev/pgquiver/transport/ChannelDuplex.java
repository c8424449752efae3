package dev.pgquiver.transport;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.memory.Account;
import dev.pgquiver.memory.Holding;
import dev.pgquiver.memory.MemoryBudget;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.DuplexChannel;
import io.netty.util.ReferenceCountUtil;
import io.netty.util.concurrent.Future;
import java.io.Reader;
import org.jspecify.annotations.Nullable;

/** A Netty channel as a {@link Duplex}. It joins the end of the pipeline when it gets a reader. */
public final class ChannelDuplex extends ChannelInboundHandlerAdapter implements Duplex {
  private final Channel channel;
  private final Account account;
  private @Nullable Reader reader;
  private boolean awaitsDrain;
  private boolean discarding;

  public ChannelDuplex(Channel channel, MemoryBudget budget) {
    this.channel = channel;
    this.account = new Account(budget, () -> channel.eventLoop().execute(channel::close));
  }

  public Channel channel() {
    return channel;
  }

  @Override
  public void readWith(Reader next) {
    boolean first = reader == null;
    reader = next;
    if (first) {
      channel.pipeline().addLast(this);
    }
  }

  @Override
  public EventLoop eventLoop() {
    return channel.eventLoop();
  }

  @Override
  public Account account() {
    return account;
  }

  @Override
  public boolean isActive() {
    return channel.isActive();
  }

  @Override
  public boolean isWritable() {
    return channel.isWritable();
  }

  @Override
  public void write(ByteBuf data) {
    channel.write(data, channel.voidPromise());
  }

  @Override
  public void flush() {
    channel.flush();
    countUnsent();
  }

  private void countUnsent() {
    ChannelOutboundBuffer outbound = channel.unsafe().outboundBuffer();
    long unsent = outbound == null || !channel.isActive() ? 0 : outbound.totalPendingWriteBytes();
    account.set(Holding.UNSENT, unsent);
    if (unsent >= 1024 && !awaitsDrain) {
      awaitsDrain = true;
      channel
          .writeAndFlush(Unpooled.EMPTY_BUFFER)
          .addListener(sent -> eventLoop().execute(this::drained));
    }
  }

  private void drained() {
    awaitsDrain = false;
    countUnsent();
  }

  @Override
  public void setReading(boolean read) {
    if (channel.config().isAutoRead() != read && !discarding) {
      channel.config().setAutoRead(read);
    }
  }

  @Override
  public void close() {
    channel.close();
  }

  @Override
  public void closeWhenSent() {
    ChannelFuture sent =
        channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
    if (!sent.isDone()) {
      Future<?> limit = eventLoop().schedule(this::close, CLOSE_LIMIT_SECONDS, SECONDS);
      sent.addListener(done -> limit.cancel(false));
    }
  }

  /**
   * As {@link #closeWhenSent}. To close with bytes unread would reset the connection, and could
   * cost the peer our last words.
   */
  void drainAndClose() {
    if (!(channel instanceof DuplexChannel socket) || !isActive()) {
      closeWhenSent();
      return;
    }
    setReading(true);
    discarding = true;
    channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(sent -> socket.shutdownOutput());
    Future<?> limit = eventLoop().schedule(this::close, CLOSE_LIMIT_SECONDS, SECONDS);
    whenClosed(() -> limit.cancel(false));
  }

  @Override
  public void whenClosed(Runnable action) {
    channel.closeFuture().addListener(closed -> action.run());
  }

  @Override
  public void channelRead(ChannelHandlerContext ctx, Object data) {
    if (discarding) {
      ReferenceCountUtil.release(data);
    } else {
      requireNonNull(reader).received((ByteBuf) data);
    }
  }

  @Override
  public void channelWritabilityChanged(ChannelHandlerContext ctx) {
    if (channel.isWritable()) {
      requireNonNull(reader).writable();
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
    requireNonNull(reader).failed(cause);
    channel.close();
  }

  @Override
  public void channelInactive(ChannelHandlerContext ctx) {
    requireNonNull(reader).closed();
  }
}
