package dev.pgquiver.appliance.fleet;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.appliance.frontend.Directory;
import dev.pgquiver.appliance.invalidation.Invalidation;
import dev.pgquiver.appliance.invalidation.Invalidations;
import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.transport.HostPort;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Passes on what this appliance's sessions have invalidated, and publishes what the others pass on.
 * Messages are numbered, so that an appliance which has missed one forgets everything instead.
 */
final class InvalidationRelay implements Invalidations.Subscriber {
  /** After so long unheard, an appliance has lost its lease, and its edges theirs. */
  private static final long LEASE_OVER_NANOS = MILLISECONDS.toNanos(EdgeProtocol.LEASE_MS + 500);

  /** With a server and perhaps a database, or else with pools. */
  record Message(
      String from,
      Instant run,
      long number,
      Invalidation.Cause cause,
      @Nullable HostPort server,
      @Nullable String database,
      Set<String> pools) {
    Scope scope() {
      return server == null
          ? new Scope.OfPools(pools)
          : database == null ? new Scope.OfServer(server) : new Scope.OfDatabase(server, database);
    }
  }

  private record Seen(Instant run, long number) {}

  private static final Call<Message, Boolean> INVALIDATE =
      Call.of("invalidate", Message.class, Boolean.class).within(Duration.ofSeconds(5));

  private final Peers peers;
  private final Invalidations invalidations;
  private final Directory directory;
  private final AtomicLong sent = new AtomicLong();
  private final Map<String, Seen> seen = new HashMap<>();

  InvalidationRelay(
      Peers peers, CallServer server, Invalidations invalidations, Directory directory) {
    this.peers = peers;
    this.invalidations = invalidations;
    this.directory = directory;
    server.serve(INVALIDATE, this::receive);
  }

  long sent() {
    return sent.get();
  }

  @Override
  public CompletableFuture<Void> invalidate(Invalidation event) {
    Scope scope = event.scope();
    Scope.OfDatabase database = scope instanceof Scope.OfDatabase one ? one : null;
    Message message =
        new Message(
            peers.self().name(),
            peers.self().startedAt(),
            sent.incrementAndGet(),
            event.cause(),
            database != null
                ? database.address()
                : scope instanceof Scope.OfServer server ? server.address() : null,
            database == null ? null : database.name(),
            scope instanceof Scope.OfPools pools ? pools.names() : Set.of());
    return CompletableFuture.allOf(
        peers.present().stream()
            .map(peer -> tell(peer, message))
            .toArray(CompletableFuture<?>[]::new));
  }

  /** Completes when the other has confirmed, or can no longer answer from what it had learnt. */
  private CompletableFuture<Boolean> tell(Peer peer, Message message) {
    return peers
        .call(peer, INVALIDATE, message)
        .exceptionallyCompose(
            failure -> {
              long left = peer.lastContactAt() + LEASE_OVER_NANOS - System.nanoTime();
              return left <= 0
                  ? CompletableFuture.completedFuture(false)
                  : new CompletableFuture<Boolean>().completeOnTimeout(false, left, NANOSECONDS);
            });
  }

  private boolean receive(Message message) {
    Scope scope = message.scope();
    if (message.cause == Invalidation.Cause.SCHEMA_CHANGED) {
      // As for DDL here, the catalog is in doubt until it has been read again.
      directory.poolsIn(scope).stream()
          .flatMap(pool -> pool.watchersIn(scope))
          .forEach(
              watcher -> {
                watcher.changeStarts();
                watcher.changeEnded(true);
              });
    }
    if (skips(message.from, message.run, message.number, 1)) {
      forgetEverything().join();
    }
    invalidations.publishHere(new Invalidation(message.cause, scope)).join();
    return true;
  }

  /** A heartbeat says how many messages its sender has sent. */
  void compare(Heartbeat beat) {
    if (skips(beat.from().name(), beat.from().startedAt(), beat.invalidations(), 0)) {
      forgetEverything();
    }
  }

  /** Whether the number is more than this step ahead of the last one seen. */
  private synchronized boolean skips(String from, Instant run, long number, int step) {
    Seen before = seen.get(from);
    long last = before != null && before.run.equals(run) ? before.number : 0;
    seen.put(from, new Seen(run, Math.max(last, number)));
    seen.keySet().removeIf(name -> peers.named(name) == null);
    return number > last + step;
  }

  CompletableFuture<Void> forgetEverything() {
    Scope all =
        new Scope.OfPools(directory.pools().stream().map(Pool::name).collect(Collectors.toSet()));
    invalidations.publishHere(new Invalidation(Invalidation.Cause.DEFAULTS_CHANGED, all));
    return invalidations.publishHere(new Invalidation(Invalidation.Cause.SCHEMA_CHANGED, all));
  }
}
