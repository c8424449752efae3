package dev.pgquiver.transport.tcp;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.memory.Holding;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.memory.MemoryUse;
import dev.pgquiver.transport.Duplex;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.channel.socket.DuplexChannel;
import io.netty.util.ReferenceCountUtil;
import org.jspecify.annotations.Nullable;

/** A Netty channel as a {@link Duplex}. It joins the end of the pipeline when it gets a reader. */
public final class ChannelDuplex extends ChannelInboundHandlerAdapter
    implements Duplex, Flushes.Socket {
  /** So much is sent at once, before it can make the channel unwritable. */
  private static final int WORTH_A_SEND = 8 * 1024;

  private final Channel channel;
  private final MemoryUse memory;
  private @Nullable Reader reader;

  /** The one write since the last send, while it may still go by {@link DirectSend}. */
  private @Nullable ByteBuf lone;

  private boolean awaitsDrain;
  private boolean queued;
  private long unflushed;
  private boolean discarding;

  public ChannelDuplex(Channel channel, MemoryBudget budget) {
    this.channel = channel;
    this.memory = new MemoryUse(budget, () -> channel.eventLoop().execute(this::close));
  }

  @Override
  public Channel channel() {
    return channel;
  }

  @Override
  public void readWith(Reader next) {
    boolean first = reader == null;
    reader = next;
    if (first) {
      // At a client's end of input Netty would close by itself, and drop a reply that is queued.
      if (channel.parent() != null) {
        channel.config().setOption(ChannelOption.ALLOW_HALF_CLOSURE, true);
      }
      channel.pipeline().addLast(this);
    }
  }

  @Override
  public EventLoop eventLoop() {
    return channel.eventLoop();
  }

  @Override
  public MemoryUse memory() {
    return memory;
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
    int length = data.readableBytes();
    queueLone();
    if (unflushed == 0 && length < WORTH_A_SEND && DirectSend.suits(channel, this, data)) {
      lone = data;
    } else {
      channel.write(data, channel.voidPromise());
    }
    unflushed += length;
  }

  /** It passes no handler that has joined since it was written, as one does when TLS begins. */
  private void queueLone() {
    ByteBuf data = lone;
    if (data != null) {
      lone = null;
      channel.unsafe().write(data, channel.unsafe().voidPromise());
    }
  }

  @Override
  public void flush() {
    assert eventLoop().inEventLoop();
    if (unflushed >= WORTH_A_SEND || eventLoop().isShuttingDown()) {
      send();
    } else if (!queued) {
      queued = true;
      Flushes.of(eventLoop()).add(this);
    }
  }

  @Override
  public void sendQueued() {
    queued = false;
    send();
  }

  private void send() {
    unflushed = 0;
    if (lone != null && DirectSend.send(channel, lone)) {
      lone.release();
      lone = null;
      return;
    }
    queueLone();
    channel.flush();
    countUnsent();
  }

  /** Takes the channel off its loop, so that it can be registered with another. */
  public ChannelFuture leaveLoop() {
    if (queued) {
      Flushes.of(eventLoop()).remove(this);
      sendQueued();
    }
    return channel.deregister();
  }

  private void countUnsent() {
    ChannelOutboundBuffer outbound = channel.unsafe().outboundBuffer();
    long unsent = outbound == null || !channel.isActive() ? 0 : outbound.totalPendingWriteBytes();
    memory.set(Holding.UNSENT, unsent);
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
    queueLone();
    if (queued) {
      channel.flush();
    }
    channel.close();
  }

  @Override
  public void closeWhenSent() {
    queueLone();
    if (!channel
        .writeAndFlush(Unpooled.EMPTY_BUFFER)
        .addListener(ChannelFutureListener.CLOSE)
        .isDone()) {
      limitClosing();
    }
  }

  @Override
  public void drainAndClose() {
    if (!(channel instanceof DuplexChannel socket) || !isActive()) {
      closeWhenSent();
      return;
    }
    setReading(true);
    discarding = true;
    queueLone();
    channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(sent -> socket.shutdownOutput());
    limitClosing();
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
  public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
    if (event instanceof ChannelInputShutdownEvent) {
      close();
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
    requireNonNull(reader).failed(cause);
    close();
  }

  @Override
  public void channelInactive(ChannelHandlerContext ctx) {
    queueLone();
    requireNonNull(reader).closed();
  }
}
