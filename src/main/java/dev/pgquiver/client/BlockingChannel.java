package dev.pgquiver.client;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.transport.tcp.SocketlessChannel;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelOutboundBuffer;
import java.io.IOException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;

/**
 * A Netty channel whose peer is a thread of this process that reads and writes with blocking calls.
 */
final class BlockingChannel extends SocketlessChannel {
  /** How many bytes may wait in each direction. */
  static final int WINDOW = 256 * 1024;

  private final Object lock = new Object();
  private final Queue<ByteBuffer> unread = new ArrayDeque<>();
  private int unreadBytes;
  private int unsentBytes;
  private boolean stalled;

  /** Returns -1 at the end. A timeout of 0 waits for ever. */
  int take(byte[] bytes, int offset, int length, int timeoutMs) throws IOException {
    synchronized (lock) {
      long deadline = System.nanoTime() + MILLISECONDS.toNanos(timeoutMs);
      while (unread.isEmpty()) {
        if (!isOpen()) {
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
        while (isOpen() && (unsentBytes >= WINDOW || !config().isAutoRead())) {
          await(0);
        }
        if (!isOpen()) {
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
  protected void closed() {
    doBeginRead();
  }
}
