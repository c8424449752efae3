package dev.pgquiver.client;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.sql.SqlCache;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.QuicDialer;
import io.netty.channel.EventLoop;
import io.netty.handler.codec.quic.QuicSslContext;
import java.net.InetSocketAddress;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One loop's connections to all appliances. It finds each client a stream, or says why it cannot.
 */
final class Uplink {
  /** How long a new client waits for an appliance. */
  static final long PATIENCE_MS = 5_000;

  private static final long FALLBACK_AFTER_NANOS = SECONDS.toNanos(2);
  private static final long TICK_MS = 100;

  final Connector connector;
  final EventLoop loop;
  final QuicDialer dialer;
  final SqlCache sqlCache = new SqlCache();
  private final Map<InetSocketAddress, Endpoint> endpoints = new LinkedHashMap<>();
  private final Set<Request> waiting = new LinkedHashSet<>();
  private String problem = "no answer";
  private boolean serving;

  private static final class Request {
    final CompletableFuture<Route> route = new CompletableFuture<>();
    final long since = System.nanoTime();
    final @Nullable Endpoint only;
    final boolean mayGoEarly;
    final long patienceMs;
    boolean dialingTcp;

    Request(@Nullable Endpoint only, boolean mayGoEarly, long patienceMs) {
      this.only = only;
      this.mayGoEarly = mayGoEarly;
      this.patienceMs = patienceMs;
    }
  }

  Uplink(Connector connector, EventLoop loop, QuicSslContext tls) {
    this.connector = connector;
    this.loop = loop;
    this.dialer = new QuicDialer(loop, tls);
    loop.scheduleWithFixedDelay(Faults.guarded(this::tick), TICK_MS, TICK_MS, MILLISECONDS);
  }

  void useAddresses(Map<InetSocketAddress, HostPort> addresses, @Nullable String unresolved) {
    loop.execute(
        () -> {
          if (unresolved != null) {
            problem = unresolved;
          }
          addresses.forEach(
              (address, server) ->
                  endpoints.computeIfAbsent(address, key -> new Endpoint(this, server, address)));
          endpoints.forEach(
              (address, endpoint) -> endpoint.listed = addresses.containsKey(address));
          endpoints.values().removeIf(Endpoint::isObsolete);
        });
  }

  /** The result arrives on this loop. With {@code only}, no other appliance will do. */
  CompletableFuture<Route> open(@Nullable Endpoint only, boolean mayGoEarly, long patienceMs) {
    Request request = new Request(only, mayGoEarly, patienceMs);
    if (!waiting.isEmpty() || !serve(request)) {
      waiting.add(request);
      if (!hasQuic()) {
        endpoints.values().forEach(Endpoint::hurry);
      }
      serveWaiting();
    }
    return request.route;
  }

  CompletableFuture<Boolean> probe() {
    return CompletableFuture.supplyAsync(
            () ->
                hasQuic()
                    ? CompletableFuture.completedFuture(true)
                    : open(null, false, PATIENCE_MS)
                        .handle(
                            (route, failure) -> {
                              if (failure == null) {
                                route.channel().close();
                              }
                              return failure == null;
                            }),
            loop)
        .thenCompose(Function.identity());
  }

  boolean hasQuic() {
    return endpoints.values().stream()
        .anyMatch(endpoint -> endpoint.takesSessions() && endpoint.isAnswering());
  }

  void serveWaiting() {
    if (serving) {
      return;
    }
    serving = true;
    for (Request request : List.copyOf(waiting)) {
      if (request.route.isDone() || serve(request)) {
        waiting.remove(request);
      } else if (request.only == null && hasQuic()) {
        break;
      }
    }
    serving = false;
  }

  private boolean serve(Request request) {
    List<Endpoint> candidates =
        request.only != null
            ? List.of(request.only)
            : endpoints.values().stream()
                .filter(Endpoint::takesSessions)
                .sorted(Comparator.comparingInt(Endpoint::sessions))
                .toList();
    for (Endpoint endpoint : candidates) {
      Route route = endpoint.openStream(waiting.size(), request.only != null);
      if (route != null) {
        return deliver(request, route);
      }
    }
    for (Endpoint endpoint : candidates) {
      Route route = request.mayGoEarly && !endpoint.udpBlocked ? endpoint.openEarlyStream() : null;
      if (route != null) {
        return deliver(request, route);
      }
    }
    long now = System.nanoTime();
    for (Endpoint endpoint : candidates) {
      if (!request.dialingTcp
          && !endpoint.isAnswering()
          && (endpoint.udpBlocked || now - request.since > FALLBACK_AFTER_NANOS)
          && endpoint.mayDialTcp(now)) {
        request.dialingTcp = true;
        endpoint
            .dialTcp()
            .whenComplete(
                (route, failure) -> {
                  request.dialingTcp = false;
                  if (failure == null) {
                    deliver(request, route);
                  }
                });
      }
    }
    return false;
  }

  private static boolean deliver(Request request, Route route) {
    if (!request.route.complete(route)) {
      route.channel().close();
    }
    return true;
  }

  /** Notes why an attempt failed. If it is the certificate, waiting longer would not help. */
  void failed(String reason, boolean lasting) {
    problem = reason;
    if (lasting && endpoints.values().stream().allMatch(endpoint -> endpoint.distrusted)) {
      List.copyOf(waiting).forEach(this::giveUp);
    }
  }

  private void giveUp(Request request) {
    waiting.remove(request);
    connector.counters.unreachable.increment();
    String servers =
        connector.settings.servers().stream().map(HostPort::toString).collect(joining(", "));
    request.route.completeExceptionally(
        new PgException(
            PgError.CANNOT_CONNECT,
            "the pgquiver appliance at "
                + servers
                + " cannot be reached ("
                + problem
                + "); check that it runs, and that UDP gets through"));
  }

  private void tick() {
    long now = System.nanoTime();
    // An idle edge does not redial, which keeps its session ticket for the next client's early
    // data.
    boolean wanted =
        !waiting.isEmpty() || hasQuic() || connector.counters.fallbackSessions.get() > 0;
    List.copyOf(endpoints.values()).forEach(endpoint -> endpoint.tick(now, wanted));
    serveWaiting();
    waiting.stream()
        .filter(request -> now - request.since > MILLISECONDS.toNanos(request.patienceMs))
        .toList()
        .forEach(this::giveUp);
  }

  void close() {
    loop.submit(() -> endpoints.values().forEach(Endpoint::close)).awaitUninterruptibly(2, SECONDS);
  }
}
