package dev.pgquiver.client;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.AbstractChannel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelMetadata;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelPromise;
import io.netty.channel.DefaultChannelConfig;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * A Netty channel whose peer is a thread of this process that reads and writes with blocking calls.
 */
final class BlockingChannel extends AbstractChannel {
  /** How many bytes may wait in each direction. */
  static final int WINDOW = 256 * 1024;

  private static final ChannelMetadata METADATA = new ChannelMetadata(false);

  private final ChannelConfig config = new DefaultChannelConfig(this);
  private final Object lock = new Object();
  private final Queue<ByteBuffer> unread = new ArrayDeque<>();
  private int unreadBytes;
  private int unsentBytes;
  private boolean stalled;
  private volatile boolean open = true;

  BlockingChannel() {
    super(null);
  }

  /** Returns -1 at the end. A timeout of 0 waits for ever. */
  int take(byte[] bytes, int offset, int length, int timeoutMs) throws IOException {
    synchronized (lock) {
      long deadline = System.nanoTime() + MILLISECONDS.toNanos(timeoutMs);
      while (unread.isEmpty()) {
        if (!open) {
          return -1;
        }
        long left = deadline - System.nanoTime();
        if (timeoutMs > 0 && left <= 0) {
          throw new SocketTimeoutException("Read timed out");
        }
        await(timeoutMs == 0 ? 0 : 1 + NANOSECONDS.toMillis(left));
      }
      ByteBuffer first = unread.element();
      int count = Math.min(length, first.remaining());
      first.get(bytes, offset, count);
      if (!first.hasRemaining()) {
        unread.remove();
      }
      unreadBytes -= count;
      if (stalled && unreadBytes < WINDOW / 2) {
        stalled = false;
        flush();
      }
      return count;
    }
  }

  int available() {
    synchronized (lock) {
      return unreadBytes;
    }
  }

  void give(byte[] bytes, int offset, int length) throws IOException {
    for (int sent = 0; sent < length; sent += WINDOW) {
      int count = Math.min(WINDOW, length - sent);
      synchronized (lock) {
        while (open && (unsentBytes >= WINDOW || !config.isAutoRead())) {
          await(0);
        }
        if (!open) {
          throw new SocketException("Socket closed");
        }
        unsentBytes += count;
      }
      ByteBuf data = Unpooled.copiedBuffer(bytes, offset + sent, count);
      eventLoop()
          .execute(
              () -> {
                pipeline().fireChannelRead(data);
                synchronized (lock) {
                  unsentBytes -= count;
                  if (unsentBytes + count >= WINDOW) {
                    lock.notifyAll();
                  }
                }
              });
    }
  }

  /** As on a real socket, an interrupt does not end the wait, and stays set. */
  private void await(long ms) {
    boolean interrupted = Thread.interrupted();
    try {
      lock.wait(ms);
    } catch (InterruptedException during) {
      interrupted = true;
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  @Override
  protected void doWrite(ChannelOutboundBuffer outbound) {
    for (Object message = outbound.current(); message != null; message = outbound.current()) {
      synchronized (lock) {
        stalled = unreadBytes >= WINDOW;
        if (stalled) {
          return;
        }
        byte[] bytes = ByteBufUtil.getBytes((ByteBuf) message);
        if (bytes.length > 0) {
          unread.add(ByteBuffer.wrap(bytes));
        }
        unreadBytes += bytes.length;
        lock.notifyAll();
      }
      outbound.remove();
    }
  }

  @Override
  protected void doBeginRead() {
    synchronized (lock) {
      lock.notifyAll();
    }
  }

  @Override
  protected void doClose() {
    open = false;
    doBeginRead();
  }

  @Override
  protected void doDisconnect() {
    doClose();
  }

  @Override
  protected void doBind(SocketAddress address) {
    throw new UnsupportedOperationException();
  }

  @Override
  protected AbstractUnsafe newUnsafe() {
    return new AbstractUnsafe() {
      @Override
      public void connect(SocketAddress remote, SocketAddress local, ChannelPromise promise) {
        promise.setFailure(new UnsupportedOperationException());
      }
    };
  }

  @Override
  protected boolean isCompatible(EventLoop loop) {
    return true;
  }

  @Override
  protected @Nullable SocketAddress localAddress0() {
    return null;
  }

  @Override
  protected @Nullable SocketAddress remoteAddress0() {
    return null;
  }

  @Override
  public ChannelConfig config() {
    return config;
  }

  @Override
  public boolean isOpen() {
    return open;
  }

  @Override
  public boolean isActive() {
    return open;
  }

  @Override
  public ChannelMetadata metadata() {
    return METADATA;
  }
}
