package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.auth.Credential;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.WriteBufferWaterMark;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/**
 * Copies what one server connection is sent to connections on the pool's mirrors. A copy that is
 * not connected or cannot keep up is dropped, and joins again between transactions.
 */
public final class Mirror {
  private static final long RETRY_NANOS = SECONDS.toNanos(1);
  private static final WriteBufferWaterMark BACKLOG = new WriteBufferWaterMark(512 << 10, 1 << 20);

  private final ServerConnection server;
  private final LongAdder drops;
  private List<BackendDatabase> mirrors = List.of();
  private List<Copy> copies = List.of();

  /** {@code drops} counts the transactions that a copy did not get whole. */
  public Mirror(ServerConnection server, LongAdder drops) {
    this.server = server;
    this.drops = drops;
  }

  /** Call it whenever the server is clean, which is when a copy can join. */
  public void attend(List<BackendDatabase> wanted, Credential credential, int loop, long now) {
    assert server.channel.eventLoop().inEventLoop();
    if (wanted != mirrors) {
      close();
      mirrors = wanted;
      copies =
          wanted.stream()
              .filter(mirror -> mirror.config().shard().equals(server.backend.shard()))
              .map(Copy::new)
              .toList();
      server.out.tap(copies.isEmpty() ? null : this::copy);
    }
    for (int i = 0; i < copies.size(); i++) {
      copies.get(i).attend(credential, loop, now);
    }
  }

  private void copy(ByteBuf bytes) {
    copies.forEach(copy -> copy.send(bytes));
  }

  public void close() {
    copies.forEach(copy -> copy.opening.thenAccept(connection -> connection.channel.close()));
  }

  private final class Copy {
    final BackendDatabase backend;
    CompletableFuture<ServerConnection> opening =
        CompletableFuture.failedFuture(new CancellationException());
    @Nullable Channel joined;
    long retryAt = System.nanoTime() - RETRY_NANOS;
    boolean missed;

    Copy(BackendDatabase backend) {
      this.backend = backend;
    }

    void attend(Credential credential, int loop, long now) {
      if (missed) {
        drops.increment();
      }
      missed = false;
      if (!opening.isDone() || (joined != null && joined.isActive())) {
        return;
      }
      joined = null;
      if (!opening.isCompletedExceptionally() && opening.join().channel.isActive()) {
        joined = opening.join().channel;
        ByteBuf state = joined.alloc().ioBuffer();
        server.state.writeCopy(state);
        joined.writeAndFlush(state);
      } else if (now - retryAt >= 0) {
        retryAt = now + RETRY_NANOS;
        opening =
            backend
                .openOwn(loop, credential, Map.of())
                .thenApply(
                    connection -> {
                      connection.channel.config().setWriteBufferWaterMark(BACKLOG);
                      // With no handler left, Netty discards the replies.
                      connection.channel.pipeline().remove(connection.socket);
                      return connection;
                    });
      }
    }

    void send(ByteBuf bytes) {
      if (joined != null && !joined.isWritable()) {
        joined.close();
        joined = null;
      }
      if (joined == null) {
        missed = true;
      } else {
        joined.writeAndFlush(bytes.retainedSlice());
      }
    }
  }
}
