package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.tls.Handshake;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * What a server's name resolves to, and which of those addresses answers. Any thread may use it.
 */
final class ServerAddresses {
  private static final long RESOLVE_EVERY_NANOS = SECONDS.toNanos(5);

  private final HostPort name;
  private final Executor workers;
  private final AtomicInteger failures = new AtomicInteger();
  private final AtomicInteger moves = new AtomicInteger();
  private volatile @Nullable CompletableFuture<List<InetSocketAddress>> known;
  private volatile long resolvedAt;

  ServerAddresses(HostPort name, Executor workers) {
    this.name = name;
    this.workers = workers;
  }

  /** How often an address has been withdrawn. */
  int moves() {
    return moves.get();
  }

  private synchronized CompletableFuture<List<InetSocketAddress>> all() {
    CompletableFuture<List<InetSocketAddress>> found = known;
    if (found == null || found.isCompletedExceptionally()) {
      resolvedAt = System.nanoTime();
      found = CompletableFuture.supplyAsync(name::resolveAll, workers);
      known = found;
    }
    return found;
  }

  /** Follows the name. If DNS fails, the addresses that it last gave stay in use. */
  void tick(long now) {
    CompletableFuture<List<InetSocketAddress>> before = known;
    if (before == null
        || !before.isDone()
        || before.isCompletedExceptionally()
        || now - resolvedAt < RESOLVE_EVERY_NANOS) {
      return;
    }
    resolvedAt = now;
    CompletableFuture.supplyAsync(name::resolveAll, workers)
        .thenAccept(
            found -> {
              known = CompletableFuture.completedFuture(found);
              if (!found.containsAll(before.join())) {
                moves.incrementAndGet();
              }
            });
  }

  /** The result arrives on that loop, later. */
  CompletableFuture<Channel> connect(EventLoop loop, long limitMs) {
    return Threads.onLoop(all(), loop)
        .thenCompose(found -> connect(loop, found, found.size(), limitMs));
  }

  /** Starts with the address that worked last, and tries each once. */
  private CompletableFuture<Channel> connect(
      EventLoop loop, List<InetSocketAddress> found, int tries, long limitMs) {
    int failed = failures.get();
    return Handshake.of(
            Loops.connect(loop, found.get(Math.floorMod(failed, found.size())), limitMs))
        .exceptionallyCompose(
            failure -> {
              failures.compareAndSet(failed, failed + 1);
              return tries > 1
                  ? connect(loop, found, tries - 1, limitMs)
                  : CompletableFuture.failedFuture(failure);
            });
  }
}
