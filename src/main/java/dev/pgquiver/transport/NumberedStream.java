package dev.pgquiver.transport;

import dev.pgquiver.core.memory.Holding;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.memory.MemoryUse;
import io.netty.buffer.ByteBuf;
import io.netty.channel.EventLoop;
import org.jspecify.annotations.Nullable;

/** What the two kinds of stream in a QUIC connection have in common. Neither is a Netty channel. */
public abstract class NumberedStream implements Duplex {
  private static final Reader DEAF =
      new Reader() {
        @Override
        public void received(ByteBuf data) {
          data.release();
        }

        @Override
        public void closed() {}
      };

  public final long id;
  public boolean reading = true;

  /** It takes no more writes, and closes when it has sent what it has. */
  public boolean closing;

  private final EventLoop loop;
  private final MemoryUse memory;
  private Reader reader = DEAF;
  private @Nullable Runnable whenClosed;
  private @Nullable ByteQueue unsent;
  private boolean active = true;

  public NumberedStream(long id, EventLoop loop, MemoryBudget budget) {
    this.id = id;
    this.loop = loop;
    this.memory = new MemoryUse(budget, () -> loop.execute(this::close));
  }

  /** Hands over what has waited while it was not reading. */
  protected abstract void resume();

  /** Lets go of all that it holds, and tells the peer. */
  protected abstract void end();

  public long id() {
    return id;
  }

  @Override
  public void readWith(Reader next) {
    reader = next;
    if (!active) {
      loop.execute(this::reportClosed);
    }
  }

  @Override
  public EventLoop eventLoop() {
    return loop;
  }

  @Override
  public MemoryUse memory() {
    return memory;
  }

  @Override
  public boolean isActive() {
    return active;
  }

  /** Writes leave with the connection's next packets. */
  @Override
  public void flush() {}

  @Override
  public void setReading(boolean read) {
    if (read && !reading) {
      loop.execute(this::resume);
    }
    reading = read;
  }

  public final int unsentBytes() {
    return unsent == null ? 0 : unsent.size();
  }

  protected final ByteQueue unsent() {
    if (unsent == null) {
      unsent = new ByteQueue();
    }
    return unsent;
  }

  /** Call it when the queue has changed. */
  protected final void countUnsent() {
    memory.set(Holding.UNSENT, unsentBytes());
    if (unsentBytes() == 0) {
      unsent = null;
    }
  }

  protected final void deliver(ByteBuf data) {
    try {
      reader.received(data);
    } catch (RuntimeException failure) {
      fail(failure);
    }
  }

  protected final void reportWritable() {
    try {
      reader.writable();
    } catch (RuntimeException failure) {
      fail(failure);
    }
  }

  private void fail(RuntimeException failure) {
    reader.failed(failure);
    close();
  }

  @Override
  public void closeWhenSent() {
    if (unsentBytes() == 0) {
      close();
    } else if (!closing) {
      closing = true;
      limitClosing();
    }
  }

  @Override
  public final void close() {
    if (!active) {
      return;
    }
    active = false;
    closing = true;
    end();
    memory.set(Holding.UNREAD, 0);
    if (whenClosed != null) {
      whenClosed.run();
    }
    if (!loop.isShutdown()) {
      loop.execute(this::reportClosed);
    }
  }

  private void reportClosed() {
    Reader last = reader;
    reader = DEAF;
    last.closed();
  }

  @Override
  public void whenClosed(Runnable action) {
    Runnable earlier = whenClosed;
    if (!active) {
      action.run();
    } else {
      whenClosed =
          earlier == null
              ? action
              : () -> {
                earlier.run();
                action.run();
              };
    }
  }
}
