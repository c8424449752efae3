package dev.pgquiver.transport;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.memory.MemoryUse;
import io.netty.buffer.ByteBuf;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;

/** A way to one peer for bytes in order: a socket or a stream. Use it on its loop. */
public interface Duplex {
  int CLOSE_LIMIT_SECONDS = 5;

  interface Reader {
    /** Takes ownership of the data. */
    void received(ByteBuf data);

    default void writable() {}

    /** Comes last, and never from inside a call to the duplex. */
    void closed();

    /** The duplex is about to close for this reason. */
    default void failed(Throwable cause) {
      Faults.log(cause);
    }
  }

  /** Replaces the reader. */
  void readWith(Reader reader);

  EventLoop eventLoop();

  /** Its buffers count here, and so may all else that its session holds. */
  MemoryUse memory();

  boolean isActive();

  boolean isWritable();

  /** Takes ownership of the data. */
  void write(ByteBuf data);

  void flush();

  /** Stopping is how back-pressure reaches the peer. */
  void setReading(boolean read);

  /** What the peer has had no room for is dropped. */
  void close();

  /**
   * Closes once all has been sent, or after {@link #CLOSE_LIMIT_SECONDS} if the peer does not read.
   */
  void closeWhenSent();

  /**
   * The same for a peer that may still be sending. To close a socket with bytes unread would reset
   * the connection, and could cost the peer our last words.
   */
  default void drainAndClose() {
    closeWhenSent();
  }

  /** Closes after {@link #CLOSE_LIMIT_SECONDS}, unless something else has by then. */
  default void limitClosing() {
    Future<?> limit = eventLoop().schedule(this::close, CLOSE_LIMIT_SECONDS, SECONDS);
    whenClosed(() -> limit.cancel(false));
  }

  void whenClosed(Runnable action);
}
