package dev.pgquiver.pool;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.protocol.Frontend;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.WriteBufferWaterMark;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Copies what one server connection is sent to connections on the pool's mirrors. A copy that is
 * not connected or cannot keep up is dropped, and joins again between transactions.
 */
final class Mirror {
  private static final long RETRY_NANOS = SECONDS.toNanos(1);
  private static final WriteBufferWaterMark BACKLOG = new WriteBufferWaterMark(512 << 10, 1 << 20);

  private final Pool pool;
  private final List<Target> targets;
  private final List<Copy> copies;

  private Mirror(Pool pool, ServerConnection server) {
    this.pool = pool;
    this.targets = pool.mirrors();
    this.copies =
        targets.stream()
            .filter(target -> target.config.shard().equals(server.target.config.shard()))
            .map(Copy::new)
            .toList();
  }

  /** Called whenever a server is clean, which is when a copy can join. */
  static void attend(Pool pool, Account account, ServerConnection server, long now) {
    Mirror mirror = server.mirror;
    if (mirror == null && pool.mirrors().isEmpty()) {
      return;
    }
    if (mirror == null || mirror.targets != pool.mirrors()) {
      if (mirror != null) {
        mirror.close();
      }
      mirror = pool.mirrors().isEmpty() ? null : new Mirror(pool, server);
      server.mirror = mirror;
      server.out.tap(mirror == null ? null : mirror::copy);
    }
    if (mirror != null) {
      mirror.copies.forEach(copy -> copy.attend(account, server, now));
    }
  }

  private void copy(ByteBuf bytes) {
    copies.forEach(copy -> copy.send(bytes));
  }

  void close() {
    copies.forEach(copy -> copy.opening.thenAccept(connection -> connection.channel.close()));
  }

  private final class Copy {
    final Target target;
    CompletableFuture<ServerConnection> opening =
        CompletableFuture.failedFuture(new CancellationException());
    @Nullable Channel joined;
    long retryAt = System.nanoTime() - RETRY_NANOS;
    boolean missed;

    Copy(Target target) {
      this.target = target;
    }

    void attend(Account account, ServerConnection server, long now) {
      if (missed) {
        pool.stats.mirrorDrops.increment();
      }
      missed = false;
      if (!opening.isDone() || (joined != null && joined.isActive())) {
        return;
      }
      joined = null;
      if (!opening.isCompletedExceptionally() && opening.join().channel.isActive()) {
        joined = opening.join().channel;
        ByteBuf state = joined.alloc().ioBuffer();
        Frontend.query(state, server.settings.restoreAll());
        server.statements.writeParses(state);
        joined.writeAndFlush(state);
      } else if (now - retryAt >= 0) {
        retryAt = now + RETRY_NANOS;
        opening =
            target
                .open(server.loop, account.credential, Map.of())
                .thenApply(
                    connection -> {
                      connection.channel.config().setWriteBufferWaterMark(BACKLOG);
                      // With no handler left, Netty discards the replies.
                      connection.channel.pipeline().remove(connection);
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
