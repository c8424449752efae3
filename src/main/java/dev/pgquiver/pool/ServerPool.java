package dev.pgquiver.pool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.config.PoolConfig.ServerRole;
import dev.pgquiver.config.Timeouts;
import dev.pgquiver.pool.backend.BackendDatabase;
import dev.pgquiver.pool.backend.Mirror;
import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.state.Settings;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The connections of one login to one backend. It does the I/O that its {@link Lanes} decide. */
public final class ServerPool {
  private final PoolContext pool;
  private final ServerLogin login;
  private final BackendDatabase backend;
  private final Driver driver = new Driver();
  private final Lanes<Claim, PooledServer> lanes;
  private final Runnable[] wakeUps;
  private final Set<PooledServer> servers = ConcurrentHashMap.newKeySet();

  /** The loops that have seen the backend retired, and so will bring no more claims. */
  private final Set<Integer> doneLoops = ConcurrentHashMap.newKeySet();

  private volatile @Nullable PgError lastFailure;

  ServerPool(PoolContext pool, ServerLogin login, BackendDatabase backend) {
    this.pool = pool;
    this.login = login;
    this.backend = backend;
    int loops = pool.loops().count();
    this.lanes = new Lanes<>(loops, List.of(login.quota, pool.quota()), driver, System.nanoTime());
    this.wakeUps = new Runnable[loops];
    Arrays.setAll(wakeUps, loop -> (Runnable) () -> lanes.woken(loop, System.nanoTime()));
  }

  public BackendDatabase backend() {
    return backend;
  }

  public Collection<PooledServer> servers() {
    return servers;
  }

  /** Connections that are open or opening. */
  public int open() {
    return lanes.open();
  }

  public int opening() {
    return lanes.opening();
  }

  public int idle() {
    return lanes.idle();
  }

  int outstanding() {
    return open() - idle() + lanes.waiting();
  }

  /** Whether a claim made now would have to wait for another client. */
  boolean isExhausted() {
    return open() >= login.limits.size() && idle() == 0;
  }

  /** Whether its backend is retired, and nothing is left that needs ticks. */
  boolean isFinished() {
    return doneLoops.size() == wakeUps.length && lanes.waiting() == 0 && open() == 0;
  }

  @Nullable Lease request(Claim claim, long now) {
    PooledServer server = lanes.request(claim, now);
    return server == null ? null : lease(claim, server);
  }

  private Lease lease(Claim claim, PooledServer server) {
    boolean asPrimary = claim.role == ServerRole.PRIMARY || backend.isPrimary();
    return new Lease(pool, driver, server, claim.loop, asPrimary);
  }

  void drainWaiters(int loop, List<Claim> claims) {
    lanes.drainWaiters(loop, claims);
  }

  void tick(int loop, long now) {
    assert pool.inLoop(loop);
    for (PooledServer server : servers) {
      if (server.isOn(loop)) {
        server.connection.tick(now);
      }
    }
    lanes.tick(loop, now);
    if (backend.isRetired()) {
      doneLoops.add(loop);
    } else if (loop == 0 && login.credential.canLogIn()) {
      lanes.keepMinimum(loop, now);
    }
  }

  private CompletableFuture<ServerConnection> runConnectQuery(ServerConnection server) {
    String query = backend.connectQuery();
    // Nothing ticks a connection before it is in the pool.
    Future<?> limit =
        server
            .channel
            .eventLoop()
            .schedule(server::abort, ServerConnection.OWN_QUERY_LIMIT_MS, MILLISECONDS);
    return (query == null ? CompletableFuture.completedFuture(null) : server.ask(query))
        .thenCompose(
            rows ->
                server.ask(
                    "SELECT pg_catalog.current_setting('" + SettingNames.IDLE_LIMIT + "', true)"))
        .thenCompose(rows -> takeOverIdleLimit(server, rows.get(0).get(0)))
        .whenComplete(
            (rows, failure) -> {
              limit.cancel(false);
              if (failure != null) {
                server.close();
              }
            })
        .thenApply(rows -> server);
  }

  /** The limit is meant for sessions, and would close pooled servers under them. */
  private CompletableFuture<?> takeOverIdleLimit(ServerConnection server, @Nullable String limit) {
    long limitMs = limit == null ? 0 : Settings.milliseconds(limit);
    login.idleLimitMs = limitMs;
    if (limitMs <= 0) {
      return CompletableFuture.completedFuture(null);
    }
    String lift = "SET " + SettingNames.IDLE_LIMIT + " = 0";
    server.state.extendConnectQuery(lift);
    return server.ask(lift);
  }

  private void opened(int loop, ServerConnection connection) {
    Mirror mirror = new Mirror(connection, pool.stats().mirrorDrops);
    PooledServer server = new PooledServer(connection, backend, mirror);
    lastFailure = null;
    servers.add(server);
    connection.onClosed(() -> closed(server));
    attendMirror(loop, server, System.nanoTime());
    lanes.opened(loop, server, System.nanoTime());
  }

  private void failed(int loop, PgError cause) {
    PgError error =
        PgError.error(cause.code(), "backend \"" + backend.name() + "\": " + cause.message());
    lastFailure = error;
    backend.requestCheck();
    lanes.openFailed(loop, error, BackendDatabase.isRefusal(cause), System.nanoTime());
  }

  private void closed(PooledServer server) {
    server.mirror.close();
    int loop = pool.loops().indexOf(server.connection.channel.eventLoop());
    if (server.isOn(loop)) {
      backend.requestCheck();
      lanes.lost(loop, server);
    }
  }

  private void attendMirror(int loop, PooledServer server, long now) {
    if (!server.mustClose && server.connection.isUsable()) {
      server.mirror.attend(pool.backends().mirrors(), login.credential, loop, now);
    }
  }

  private PgError waitedTooLong() {
    PgError failure = lastFailure;
    LaneLimits limits = login.limits;
    String start =
        "pool \"%s\" has had no free server for %s"
            .formatted(pool.name(), Timeouts.inWords(limits.timeouts().waitMs()));
    if (failure != null) {
      return PgError.error(
          PgError.CANNOT_CONNECT, start + ": " + failure.message() + "; check that backend");
    }
    String remedy =
        open() < limits.size()
            ? "raise maxServerConnections"
            : "raise its size or end idle transactions";
    String use = (open() - idle()) + " of " + limits.size() + " busy, ";
    return PgError.error(
        PgError.TOO_MANY_CONNECTIONS,
        start + " (" + use + pool.stats().pinned.get() + " pinned); " + remedy);
  }

  private final class Driver implements LaneDriver<Claim, PooledServer>, Lease.Lender {
    @Override
    public void takeBack(int loop, PooledServer server, long now) {
      attendMirror(loop, server, now);
      lanes.release(loop, server, now);
    }

    @Override
    public boolean inLoop(int loop) {
      return pool.inLoop(loop);
    }

    @Override
    public LaneLimits limits() {
      return login.limits;
    }

    @Override
    public boolean mayOpen() {
      return backend.isInService() && !login.retired && !pool.gate().isPaused();
    }

    @Override
    public boolean isUsable(PooledServer server) {
      return !server.mustClose
          && server.connection.isUsable()
          && !login.retired
          && !server.isStale();
    }

    @Override
    public Fit fit(PooledServer server, Claim claim) {
      ServerConnection connection = server.connection;
      if (connection.state.lastSession() == claim.session) {
        return Fit.SAME_SESSION;
      }
      return connection.state.fits(claim.settings) ? Fit.SAME_SETTINGS : Fit.NEEDS_CHANGES;
    }

    /** Each change that makes this say no is followed by a new routing of all waiting claims. */
    @Override
    public boolean begin(Claim claim) {
      return (claim.role != ServerRole.PRIMARY || pool.backends().primary(claim.shard) == backend)
          && pool.gate().enter(claim.loop);
    }

    @Override
    public void lend(Claim claim, PooledServer server) {
      claim.claimant.granted(lease(claim, server));
    }

    @Override
    public void refuse(Claim claim, PgError error) {
      claim.claimant.refused(error);
    }

    @Override
    public void timeOut(Claim claim) {
      claim.claimant.refused(waitedTooLong());
    }

    @Override
    public void open(int loop) {
      backend
          .open(loop, login.credential, Map.of())
          .thenCompose(ServerPool.this::runConnectQuery)
          .whenComplete(
              (connection, failure) -> {
                if (failure == null) {
                  opened(loop, connection);
                } else {
                  failed(loop, PgException.errorOf(failure));
                }
              });
    }

    @Override
    public void close(PooledServer server) {
      servers.remove(server);
      // One that was lost while it moved may still belong to the loop that it came from.
      if (server.connection.channel.isActive()) {
        server.connection.close();
      }
    }

    @Override
    public void move(PooledServer server, int to) {
      Channel channel = server.connection.channel;
      EventLoop destination = pool.loops().get(to);
      Runnable arrive = () -> lanes.arrived(to, server, System.nanoTime());
      channel
          .deregister()
          .addListener(
              left -> {
                if (channel.isActive()) {
                  destination.register(channel).addListener(joined -> arrive.run());
                } else {
                  destination.execute(arrive);
                }
              });
    }

    @Override
    public void wake(int loop) {
      EventLoop executor = pool.loops().get(loop);
      if (!executor.isShuttingDown()) {
        executor.execute(wakeUps[loop]);
      }
    }
  }
}
