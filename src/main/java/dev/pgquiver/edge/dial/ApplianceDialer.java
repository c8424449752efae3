package dev.pgquiver.edge.dial;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.readcache.ReadCache;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.quic.QuicDialer;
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
public final class ApplianceDialer implements ApplianceAddress.Owner {
  /** How long a new client waits for an appliance. */
  public static final long PATIENCE_MS = 5_000;

  private static final long FALLBACK_AFTER_NANOS = SECONDS.toNanos(2);
  public static final long TICK_MS = 100;

  private final DialContext context;
  private final EventLoop loop;
  private final List<HostPort> servers;
  private final Map<InetSocketAddress, ApplianceAddress> appliances = new LinkedHashMap<>();
  private final Set<Request> waiting = new LinkedHashSet<>();
  private String problem = "no answer";
  private boolean serving;

  private static final class Request {
    final CompletableFuture<ApplianceStream> stream = new CompletableFuture<>();
    final long since = System.nanoTime();
    final @Nullable ApplianceAddress only;
    final boolean mayGoEarly;
    final long patienceMs;
    String database = "";
    List<ApplianceStream> tried = List.of();
    boolean dialingTcp;

    Request(@Nullable ApplianceAddress only, boolean mayGoEarly, long patienceMs) {
      this.only = only;
      this.mayGoEarly = mayGoEarly;
      this.patienceMs = patienceMs;
    }

    boolean mayUse(ApplianceAddress appliance) {
      return appliance.takesSessions() && tried.stream().noneMatch(appliance::isAt);
    }
  }

  /** Blocks until its UDP socket is bound. */
  public ApplianceDialer(
      EventLoop loop,
      List<HostPort> servers,
      QuicSslContext tls,
      MemoryBudget budget,
      byte[] introduction,
      TcpFallback fallback,
      DialCounters counters,
      DialEvents events,
      ReadCache readCache) {
    this.context =
        new DialContext(
            loop,
            new QuicDialer(loop, tls, budget),
            budget,
            introduction,
            fallback,
            counters,
            events,
            readCache);
    this.loop = loop;
    this.servers = servers;
  }

  public void start() {
    loop.scheduleWithFixedDelay(Faults.guarded(this::tick), TICK_MS, TICK_MS, MILLISECONDS);
  }

  /** Takes what the servers' names resolve to, and why one does not. Any thread may call this. */
  public void useAddresses(
      Map<InetSocketAddress, HostPort> addresses, @Nullable String unresolved) {
    loop.execute(
        () -> {
          if (unresolved != null) {
            problem = unresolved;
          }
          addresses.forEach(this::appliance);
          appliances.forEach(
              (address, appliance) -> appliance.setListed(addresses.containsKey(address)));
          appliances.values().removeIf(ApplianceAddress::isObsolete);
        });
  }

  private ApplianceAddress appliance(InetSocketAddress address, HostPort server) {
    ApplianceAddress known = appliances.get(address);
    if (known == null) {
      known = new ApplianceAddress(context, this, server, address);
      known.setListed(false);
      appliances.put(address, known);
      known.dial();
    }
    return known;
  }

  /** A stream to any appliance. The result arrives on this loop. */
  public CompletableFuture<ApplianceStream> open(
      String database, boolean mayGoEarly, long patienceMs) {
    Request request = new Request(null, mayGoEarly, patienceMs);
    request.database = database;
    return submit(request);
  }

  /** A stream to another appliance than these lead to. It fails at once if none is within reach. */
  public CompletableFuture<ApplianceStream> openElsewhere(
      String database, List<ApplianceStream> tried, long patienceMs) {
    Request request = new Request(null, false, patienceMs);
    request.database = database;
    request.tried = tried;
    return appliances.values().stream()
            .anyMatch(each -> request.mayUse(each) && each.isWorthTrying())
        ? submit(request)
        : CompletableFuture.failedFuture(
            new PgException(PgError.CANNOT_CONNECT, "no other pgquiver appliance answers"));
  }

  public boolean knowsSeveral() {
    return appliances.size() > 1;
  }

  /** For a while, logins to this database prefer another appliance than this stream's. */
  public void noteRefusal(ApplianceStream stream, String database) {
    ApplianceAddress appliance = appliances.get(stream.address);
    if (appliance != null) {
      appliance.reputation.noteRefusal(database, System.nanoTime());
    }
  }

  /** Another stream to the same appliance, even if that is shutting down. */
  public CompletableFuture<ApplianceStream> openBeside(ApplianceStream sibling) {
    return submit(new Request(appliance(sibling.address, sibling.server), false, PATIENCE_MS));
  }

  /** A stream to each appliance that is known. */
  public List<CompletableFuture<ApplianceStream>> openToEach() {
    return List.copyOf(appliances.values()).stream()
        .map(appliance -> submit(new Request(appliance, false, PATIENCE_MS)))
        .toList();
  }

  private CompletableFuture<ApplianceStream> submit(Request request) {
    if (!waiting.isEmpty() || !serve(request)) {
      waiting.add(request);
      if (!hasQuic()) {
        appliances.values().forEach(ApplianceAddress::hurry);
      }
      serveWaiting();
    }
    return request.stream;
  }

  /** Whether an appliance answers within a client's patience. Any thread may call this. */
  public CompletableFuture<Boolean> probe() {
    return CompletableFuture.supplyAsync(
            () ->
                appliances.values().stream().anyMatch(each -> hasQuic(each) && !each.isRefusing())
                    ? CompletableFuture.completedFuture(true)
                    : open("", false, PATIENCE_MS)
                        .handle((stream, failure) -> failure == null && closeProbe(stream)),
            loop)
        .thenCompose(Function.identity());
  }

  /** A stream opens before the appliance has judged the edge's certificate, so it proves less. */
  private boolean closeProbe(ApplianceStream stream) {
    stream.channel().close();
    return !appliance(stream.address, stream.server).isRefusing();
  }

  public boolean hasQuic() {
    return appliances.values().stream().anyMatch(ApplianceDialer::hasQuic);
  }

  private static boolean hasQuic(ApplianceAddress appliance) {
    return appliance.takesSessions() && appliance.isAnswering();
  }

  @Override
  public void serveWaiting() {
    if (serving) {
      return;
    }
    serving = true;
    for (Request request : List.copyOf(waiting)) {
      if (request.stream.isDone() || serve(request)) {
        waiting.remove(request);
      } else if (request.only == null && request.tried.isEmpty() && hasQuic()) {
        break;
      }
    }
    serving = false;
  }

  private boolean serve(Request request) {
    List<ApplianceAddress> candidates =
        request.only != null
            ? List.of(request.only)
            : appliances.values().stream()
                .filter(request::mayUse)
                .sorted(
                    Comparator.comparingInt(
                            (ApplianceAddress each) -> each.reputation.rankFor(request.database))
                        .thenComparingInt(ApplianceAddress::sessions))
                .toList();
    for (ApplianceAddress appliance : candidates) {
      ApplianceStream stream = appliance.openStream(waiting.size(), request.only != null);
      if (stream != null) {
        return deliver(request, stream);
      }
    }
    for (ApplianceAddress appliance : candidates) {
      ApplianceStream stream = request.mayGoEarly ? appliance.openEarlyStream() : null;
      if (stream != null) {
        return deliver(request, stream);
      }
    }
    long now = System.nanoTime();
    for (ApplianceAddress appliance : candidates) {
      if (!request.dialingTcp
          && !appliance.isAnswering()
          && (appliance.isUdpBlocked()
              || now - request.since
                  > Math.min(FALLBACK_AFTER_NANOS, MILLISECONDS.toNanos(request.patienceMs) / 2))
          && appliance.mayDialTcp(now)) {
        request.dialingTcp = true;
        appliance
            .dialTcp()
            .whenComplete(
                (stream, failure) -> {
                  request.dialingTcp = false;
                  if (failure == null) {
                    deliver(request, stream);
                  }
                });
      }
    }
    return false;
  }

  private static boolean deliver(Request request, ApplianceStream stream) {
    if (!request.stream.complete(stream)) {
      stream.channel().close();
    }
    return true;
  }

  @Override
  public void failed(String reason, boolean lasting) {
    problem = reason;
    if (lasting && appliances.values().stream().allMatch(ApplianceAddress::isDistrusted)) {
      List.copyOf(waiting).forEach(this::giveUp);
    }
  }

  private void giveUp(Request request) {
    waiting.remove(request);
    context.counters().unreachable().increment();
    request.stream.completeExceptionally(
        new PgException(
            PgError.CANNOT_CONNECT,
            "the pgquiver appliance at "
                + servers.stream().map(HostPort::toString).collect(joining(", "))
                + " cannot be reached ("
                + problem
                + "); check that it runs, and that UDP gets through"));
  }

  private void tick() {
    long now = System.nanoTime();
    List.copyOf(appliances.values()).forEach(appliance -> appliance.tick(now, isWanted(appliance)));
    for (ApplianceAddress appliance : List.copyOf(appliances.values())) {
      if (appliances.values().stream()
          .anyMatch(other -> appliance.reputation.isLostBeside(other.reputation))) {
        appliance.giveUp();
      }
    }
    serveWaiting();
    waiting.stream()
        .filter(request -> now - request.since > MILLISECONDS.toNanos(request.patienceMs))
        .toList()
        .forEach(this::giveUp);
  }

  /**
   * An appliance's own answers do not count, as its connection may fall silent within this tick.
   */
  private boolean isWanted(ApplianceAddress appliance) {
    return !waiting.isEmpty()
        || context.counters().fallbackSessions().get() > 0
        || appliances.values().stream().anyMatch(other -> other != appliance && hasQuic(other));
  }

  public void close() {
    loop.submit(() -> appliances.values().forEach(ApplianceAddress::close))
        .awaitUninterruptibly(2, SECONDS);
  }
}
