package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.auth.Credential;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The one connection to a backend that no client holds. Health checks, auth queries, the catalog
 * and the shared listener take turns on it, and it closes when none of them needs it. Confined to
 * the monitor loop.
 */
public final class MonitorConnection {
  /** Nothing that a user can create must be able to stand in for what our queries name. */
  public static final String SAFE_PATH = "SET search_path = pg_catalog, pg_temp";

  private static final Map<String, String> PARAMETERS =
      Map.of("application_name", "pgquiver monitor", "client_encoding", "UTF8");
  private static final long UNUSED_NANOS = SECONDS.toNanos(10);

  /** Says as whom the connection logs in. */
  public interface Logins {
    /** Null while nobody can. Later attempts may name others, in case a password was wrong. */
    @Nullable Credential forMonitor(int attempt);

    /** Whether a connection of this user may stay. */
    boolean suitsMonitor(String user);

    /** How many users the attempts go through. */
    int monitorCandidates();
  }

  final BackendDatabase backend;
  private final EventLoop loop;
  private final Logins logins;
  private final Set<ServerConnection> retained = new HashSet<>();
  private final AtomicInteger connections = new AtomicInteger();
  private @Nullable CompletableFuture<ServerConnection> current;
  private String user = "";
  private int failedLogins;
  private int uses;
  private long usedAt;

  /** The health checks of its server run on it. */
  boolean reserved;

  /** Completes when the backend is no longer vacated. */
  private @Nullable CompletableFuture<Void> comeback;

  MonitorConnection(BackendDatabase backend, EventLoop loop, Logins logins) {
    this.backend = backend;
    this.loop = loop;
    this.logins = logins;
  }

  boolean canLogIn() {
    assert loop.inEventLoop();
    return logins.forMonitor(failedLogins) != null;
  }

  public boolean isAway() {
    return backend.isAway();
  }

  /** Those that are open, replaced ones included. Any thread may ask. */
  int connections() {
    return connections.get();
  }

  int candidates() {
    return logins.monitorCandidates();
  }

  /**
   * Runs on the connection, which is opened or replaced if need be. The work must end on the
   * monitor loop.
   */
  public <T> CompletableFuture<T> use(Function<ServerConnection, CompletableFuture<T>> work) {
    assert loop.inEventLoop();

    uses++;
    return get()
        .thenCompose(work)
        .whenComplete(
            (result, failure) -> {
              assert loop.inEventLoop();
              uses--;
              usedAt = System.nanoTime();
              if (backend.server().budget().quota().shortfall() > 0) {
                backend.server().budget().reclaimSoon();
              }
            });
  }

  /** The same, once the backend is no longer vacated. */
  public <T> CompletableFuture<T> useWhenBack(
      Function<ServerConnection, CompletableFuture<T>> work) {
    if (!backend.isVacated() || backend.isRetired()) {
      return use(work);
    }
    comeback = comeback == null ? new CompletableFuture<>() : comeback;
    return comeback.thenCompose(back -> useWhenBack(work));
  }

  private CompletableFuture<ServerConnection> get() {
    ServerConnection open = established();
    if (current != null && (!current.isDone() || (open != null && isCurrent(open)))) {
      return current;
    }
    close();
    Credential credential = logins.forMonitor(failedLogins);
    if (credential == null || backend.isRetired()) {
      return CompletableFuture.failedFuture(
          new IOException(
              credential == null
                  ? "no user can log in to the backend yet"
                  : "the backend has just been replaced"));
    }
    user = credential.user();
    current =
        backend.openOwn(Threads.MONITOR_LOOP, credential, PARAMETERS).whenComplete(this::opened);
    return current;
  }

  private void opened(@Nullable ServerConnection server, @Nullable Throwable failure) {
    if (server == null) {
      failedLogins += ServerBudget.isExhausted(failure) ? 0 : 1;
      return;
    }
    connections.incrementAndGet();
    server.run(List.of(SAFE_PATH), answer -> {});
    backend.server().budget().enter(new Slot(server), server.channel);
    server
        .channel
        .closeFuture()
        .addListener(
            closed -> {
              connections.decrementAndGet();
              if (server == established()) {
                backend.requestCheck();
              }
            });
  }

  private boolean isUnused() {
    return uses == 0 && retained.isEmpty();
  }

  /** Call it when the connection is not needed for now. */
  void closeIfUnused() {
    if (isUnused() && !reserved) {
      close();
    }
  }

  void tick(long now) {
    assert loop.inEventLoop();
    CompletableFuture<Void> awaited = comeback;
    if (awaited != null && (!backend.isVacated() || backend.isRetired())) {
      comeback = null;
      awaited.complete(null);
    }
    ServerConnection open = established();
    if (backend.isAway() || !backend.isInService()) {
      close();
    } else if (open != null) {
      open.tick(now);
      if (now - usedAt > UNUSED_NANOS) {
        closeIfUnused();
      }
    }
  }

  private @Nullable ServerConnection established() {
    return current != null && current.isDone() && !current.isCompletedExceptionally()
        ? current.join()
        : null;
  }

  /** Whether {@link #use} would give this one. */
  boolean isCurrent(ServerConnection server) {
    assert loop.inEventLoop();
    return server == established()
        && server.channel.isActive()
        && !backend.isRetired()
        && !backend.wasRenewedSince(server)
        && logins.suitsMonitor(user);
  }

  /** Keeps a connection open after it has been replaced, until {@link #release}. */
  void retain(ServerConnection server) {
    assert loop.inEventLoop();
    retained.add(server);
  }

  void release(ServerConnection server) {
    assert loop.inEventLoop();
    if (retained.remove(server) && server != established()) {
      server.closeWhenIdle();
    }
  }

  /** Lets the queries that were sent finish first. */
  void close() {
    assert loop.inEventLoop();
    if (current != null) {
      // In a task of its own, so that those who wait for this connection get to use it.
      current.thenAcceptAsync(
          server -> {
            if (!retained.contains(server)) {
              server.closeWhenIdle();
            }
          },
          loop);
    }
    current = null;
  }

  /** Gives up a connection that has failed a check, and has the next try another login. */
  void abort() {
    assert loop.inEventLoop();
    if (established() != null) {
      failedLogins++;
    }
    if (current != null) {
      current.thenAccept(ServerConnection::close);
    }
    current = null;
  }

  /** For a backend that is down, where a connection can look open for another minute. */
  void abortAll() {
    assert loop.inEventLoop();
    ServerConnection open = established();
    if (open != null) {
      current = null;
      open.close();
    }
    List.copyOf(retained).forEach(ServerConnection::close);
  }

  /** The budget asks on the monitor loop. */
  private final class Slot implements ServerBudget.Occupant {
    private final ServerConnection server;

    Slot(ServerConnection server) {
      this.server = server;
    }

    @Override
    public boolean isPooled() {
      return false;
    }

    @Override
    public boolean isIdle() {
      return server == established() && isUnused() && !server.isBusy();
    }

    @Override
    public boolean isReserved() {
      return reserved;
    }

    @Override
    public long idleSince() {
      return usedAt;
    }

    @Override
    public void giveUp() {
      current = null;
      server.leave();
    }
  }
}
