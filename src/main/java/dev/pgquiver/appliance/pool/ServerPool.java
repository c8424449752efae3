package dev.pgquiver.appliance.pool;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.Health;
import dev.pgquiver.appliance.backend.Mirror;
import dev.pgquiver.appliance.backend.ServerBudget;
import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.PoolConfig.ServerRole;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.Disposal;
import dev.pgquiver.core.state.Settings;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The connections of one login to one backend. It does the I/O that its {@link Lanes} decide. */
public final class ServerPool {
  /**
   * A refusal is reported only for this long, since nothing tries again once clients stop coming.
   */
  private static final long REFUSAL_SHOWN_NANOS = MINUTES.toNanos(5);

  private record Opened(ServerConnection connection, LoginState login) {}

  private record Refused(Credential credential, PgError error, long at) {}

  final LoginChecks checks;
  private final PoolContext pool;
  private final ServerLogin login;
  private final BackendDatabase backend;
  private final Runnable forgetGreetings;
  private final Driver driver = new Driver();
  private final Lanes<Claim, PooledServer> lanes;
  private final Runnable[] wakeUps;
  private final Set<PooledServer> servers = ConcurrentHashMap.newKeySet();

  /** The loops that have seen the backend retired, and so will bring no more claims. */
  private final Set<Integer> doneLoops = ConcurrentHashMap.newKeySet();

  private volatile @Nullable PgError lastFailure;
  private volatile @Nullable Refused refused;

  ServerPool(
      PoolContext pool, ServerLogin login, BackendDatabase backend, Runnable forgetGreetings) {
    this.forgetGreetings = forgetGreetings;
    this.checks = new LoginChecks(pool, login, backend, forgetGreetings, this::noteAnswer);
    this.pool = pool;
    this.login = login;
    this.backend = backend;
    int loops = pool.loops().count();
    this.lanes =
        new Lanes<>(
            loops,
            List.of(login.quota, pool.quota(), backend.server().budget().quota()),
            driver,
            System.nanoTime());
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

  public int waiting() {
    return lanes.waiting();
  }

  /** How many connections it may have now, or has if that is more. */
  public int capacity() {
    return Math.max(open(), login.retired || !backend.isInService() ? 0 : login.limits.size());
  }

  /** Whether its size is what keeps it from opening more. */
  public boolean isAtItsSize() {
    return open() >= login.limits.size();
  }

  /**
   * Why the server turned the last login down, if it did so lately and the password is still that.
   */
  public @Nullable String refusal(long now) {
    Refused last = refused;
    return last != null
            && last.credential == login.credential
            && now - last.at < REFUSAL_SHOWN_NANOS
            && backend.isInService()
            && !login.retired
            // A server that is full harms nobody while its open connections are enough.
            && (BackendDatabase.isRefusal(last.error) || waiting() > 0 || servers.isEmpty())
        ? last.error.message()
        : null;
  }

  int outstanding() {
    return open() - idle() + lanes.waiting();
  }

  /** Whether a claim made now would have to wait for another client. */
  boolean isExhausted() {
    return isAtItsSize() && idle() == 0;
  }

  /** Whether its backend is retired, and nothing is left that needs ticks. */
  boolean isFinished() {
    return doneLoops.size() == wakeUps.length && lanes.waiting() == 0 && open() == 0;
  }

  @Nullable Loan request(Claim claim, long now) {
    PooledServer server = lanes.request(claim, now);
    return server == null ? null : lendOrReplace(claim, server);
  }

  private static boolean suits(PooledServer server, Claim claim) {
    return claim.needs == null || claim.needs.isMetBy(server.connection.state);
  }

  /** Null if the claim has to wait for a connection that takes this server's slot. */
  private @Nullable Loan lendOrReplace(Claim claim, PooledServer server) {
    if (suits(server, claim)) {
      return loan(claim, server);
    }
    // In a queue, it can still be withdrawn.
    WaitQueue<Claim> waiting = new WaitQueue<>();
    waiting.add(claim);
    servers.remove(server);
    server.connection.onClosed(server.mirror::close);
    Replacement replacement = new Replacement(server.connection, requireNonNull(claim.needs));
    replacement
        .closeFormer()
        .thenCompose(gone -> dial(claim.loop, replacement.startup))
        .thenCompose(opened -> replacement.finish(opened.connection()).thenApply(done -> opened))
        .whenComplete(
            (opened, failure) -> {
              boolean wanted = waiting.poll() != null;
              if (opened == null) {
                pool.gate().leave(claim.loop);
                backend.requestCheck();
                lanes.lost(claim.loop, server);
                if (wanted) {
                  driver.refuse(claim, about(PgException.errorOf(failure)));
                }
                return;
              }
              PooledServer fresh = enlist(claim.loop, opened);
              lanes.replaced(claim.loop, server, fresh, System.nanoTime());
              Loan loan = loan(claim, fresh);
              if (wanted) {
                claim.claimant.granted(loan);
              } else {
                loan.end(Disposal.CLEAN, System.nanoTime());
              }
            });
    return null;
  }

  private CompletableFuture<Opened> dial(int loop, Settings startup) {
    long began = System.nanoTime();
    return backend
        .open(loop, login.credential, startup.values())
        .thenCompose(
            connection ->
                prepare(connection, startup)
                    .thenApply(
                        state ->
                            new Opened(
                                connection,
                                startup == Settings.NONE
                                    ? checks.noteAccepted(checks.plain, began, state)
                                    : checks.asIfPlain(state, startup))))
        .whenComplete(
            (opened, failure) -> {
              if (failure != null && startup == Settings.NONE) {
                checks.noteFailed(checks.plain, began, PgException.errorOf(failure));
              }
            });
  }

  private Loan loan(Claim claim, PooledServer server) {
    boolean asPrimary = claim.role == ServerRole.PRIMARY || backend.isPrimary();
    return new Loan(pool, driver, server, claim.loop, asPrimary, claim.passTurn());
  }

  void forgetFailures() {
    lanes.forgetFailures(System.nanoTime());
  }

  /** Whether nothing waits, opens or is lent. */
  boolean isQuiet() {
    return lanes.waiting() == 0 && open() == idle();
  }

  /** Whether a client holds one of its servers, or waits for one. */
  boolean isInDemand() {
    return lanes.waiting() > 0 || open() - opening() > idle();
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
    if (loop == 0 && !servers.isEmpty()) {
      checks.followReload(loop);
    }
    if (backend.isRetired()) {
      doneLoops.add(loop);
    } else if (loop == 0 && login.keptWarm && login.credential.canLogIn()) {
      lanes.keepMinimum(loop, now);
    }
  }

  private CompletableFuture<LoginState> prepare(ServerConnection server, Settings startup) {
    // Nothing ticks a connection before it is in the pool.
    Future<?> limit =
        server
            .channel
            .eventLoop()
            .schedule(server::abort, ServerConnection.OWN_QUERY_LIMIT_MS, MILLISECONDS);
    String idleLimit = "SELECT pg_catalog.current_setting('" + SettingNames.IDLE_LIMIT + "', true)";
    return checks
        .read(server, startup, true)
        .thenCompose(
            state ->
                server
                    .ask(idleLimit)
                    .thenCompose(rows -> takeOverIdleLimit(server, rows.get(0).get(0)))
                    .thenApply(rows -> state))
        .whenComplete(
            (state, failure) -> {
              limit.cancel(false);
              if (failure != null) {
                server.close();
              }
            });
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

  private PooledServer enlist(int loop, Opened opened) {
    ServerConnection connection = opened.connection();
    LoginState state = opened.login();
    connection.state.noteLogin(state.triggered(), state.trigger() == LoginState.Trigger.OPAQUE);
    if (state.trigger() == LoginState.Trigger.PRIVATE) {
      connection.state.notePrivateLogin();
    }
    Mirror mirror = new Mirror(connection, pool.stats().mirrorDrops);
    PooledServer server = new PooledServer(connection, checks, state, mirror);
    lastFailure = null;
    refused = null;
    servers.add(server);
    connection.onClosed(() -> closed(server));
    backend.server().budget().enter(new Slot(server), connection.channel);
    attendMirror(loop, server, System.nanoTime());
    return server;
  }

  private PgError about(PgError cause) {
    return PgError.error(cause.code(), "backend \"" + backend.name() + "\": " + cause.message());
  }

  private void failed(int loop, PgError cause) {
    PgError error = about(cause);
    lastFailure = error;
    if (BackendDatabase.isAnswer(cause)) {
      noteAnswer(cause);
    } else {
      backend.requestCheck();
    }
    lanes.openFailed(loop, error, BackendDatabase.isRefusal(cause), System.nanoTime());
  }

  /** The server has turned a login down or, with null, has accepted one. */
  private void noteAnswer(@Nullable PgError cause) {
    refused = cause == null ? null : new Refused(login.credential, cause, System.nanoTime());
    if (cause != null && cause.code().equals(PgError.UNKNOWN_DATABASE)) {
      forgetGreetings.run();
    }
    // A client's failed login says it all of a database that it has mistyped.
    if (cause != null && !pool.backends().isMistyped()) {
      pool.journal()
          .note(
              Event.about(
                  pool.name(),
                  "backend " + backend.name(),
                  "backend.login",
                  Event.Outcome.FAILED,
                  "as " + login.credential.user() + ": " + cause.message()));
    }
  }

  private void closed(PooledServer server) {
    server.mirror.close();
    int loop = pool.loops().indexOf(server.connection.channel.eventLoop());
    if (server.isOn(loop)) {
      backend.requestCheck();
      lanes.lost(loop, server);
      // The health check may run in another database, and so miss that this one was dropped.
      if (open() == 0 && backend.health().state() == Health.State.UP) {
        checks.renew(checks.plain, loop);
      }
    }
  }

  private void attendMirror(int loop, PooledServer server, long now) {
    if (!server.mustClose && server.connection.isUsable()) {
      server.mirror.attend(pool.backends().mirrors(), login.credential, loop, now);
    }
  }

  private PgError waitedTooLong(Claim claim) {
    PgError failure = lastFailure;
    LaneLimits limits = login.limits;
    String start =
        "pool \"%s\" has had no free server for %s"
            .formatted(pool.name(), Timeouts.inWords(claim.limitMs(limits.timeouts().waitMs())));
    if (failure != null) {
      return PgError.error(
          PgError.CANNOT_CONNECT, start + ": " + failure.message() + "; check that backend");
    }
    String remedy =
        open() < limits.size()
            ? requireNonNullElse(backend.server().budget().obstacle(), "raise maxServerConnections")
            : "raise its size or end idle transactions";
    String use = (open() - idle()) + " of " + limits.size() + " busy, ";
    return PgError.error(
        PgError.TOO_MANY_CONNECTIONS,
        start + " (" + use + pool.stats().pinned.get() + " pinned); " + remedy);
  }

  private final class Slot implements ServerBudget.Occupant {
    private final PooledServer server;

    Slot(PooledServer server) {
      this.server = server;
    }

    @Override
    public boolean isPooled() {
      return true;
    }

    @Override
    public boolean isIdle() {
      return server.isParked() && waiting() == 0;
    }

    @Override
    public long idleSince() {
      return server.idleSince();
    }

    @Override
    public void giveUp() {
      int loop = server.loop();
      if (loop >= 0) {
        pool.loops().get(loop).execute(() -> lanes.reclaim(loop, server, System.nanoTime()));
      }
    }
  }

  private final class Driver implements LaneDriver<Claim, PooledServer>, Loan.Lender {
    @Override
    public void takeBack(int loop, PooledServer server, long now) {
      attendMirror(loop, server, now);
      lanes.release(loop, server, now);
    }

    @Override
    public boolean isShort() {
      return lanes.isShort();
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
      return backend.isInService()
          && !backend.isAway()
          && !login.retired
          && !pool.gate().isPaused();
    }

    @Override
    public boolean isUsable(PooledServer server) {
      return !server.mustClose
          && server.connection.isUsable()
          && !login.retired
          && !server.isStale()
          && !server.isOutdated();
    }

    @Override
    public Fit fit(PooledServer server, Claim claim) {
      ServerConnection connection = server.connection;
      if (!suits(server, claim)) {
        return Fit.NEEDS_REPLACING;
      }
      if (connection.state.lastSession() == claim.session) {
        return Fit.SAME_SESSION;
      }
      return connection.state.fits(claim.settings) ? Fit.SAME_SETTINGS : Fit.NEEDS_CHANGES;
    }

    /** Whenever this turns false, all waiting claims are routed again. */
    @Override
    public boolean begin(Claim claim) {
      return (claim.role != ServerRole.PRIMARY || pool.backends().primary(claim.shard) == backend)
          && pool.gate().enter(claim.loop);
    }

    @Override
    public void lend(Claim claim, PooledServer server) {
      Loan loan = lendOrReplace(claim, server);
      if (loan != null) {
        claim.claimant.granted(loan);
      }
    }

    @Override
    public void refuse(Claim claim, PgError error) {
      claim.dropTurn();
      claim.claimant.refused(error);
    }

    @Override
    public void timeOut(Claim claim) {
      refuse(claim, waitedTooLong(claim));
    }

    @Override
    public void open(int loop) {
      dial(loop, Settings.NONE)
          .whenComplete(
              (opened, failure) -> {
                if (failure == null) {
                  lanes.opened(loop, enlist(loop, opened), System.nanoTime());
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
        if (server.mustClose) {
          server.connection.close();
        } else {
          server.connection.leave();
        }
      }
    }

    @Override
    public void move(PooledServer server, int to) {
      Channel channel = server.connection.channel;
      EventLoop destination = pool.loops().get(to);
      Runnable arrive = () -> lanes.arrived(to, server, System.nanoTime());
      server
          .connection
          .socket
          .leaveLoop()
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
