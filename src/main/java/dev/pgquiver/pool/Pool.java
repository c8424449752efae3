package dev.pgquiver.pool;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.auth.LoginSecret;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.PoolConfig.ServerRole;
import dev.pgquiver.pool.backend.BackendDatabase;
import dev.pgquiver.pool.backend.Backends;
import dev.pgquiver.pool.backend.MonitorConnection;
import dev.pgquiver.pool.backend.SharedListener;
import dev.pgquiver.pool.backend.Threads;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import java.util.Arrays;
import java.util.Collection;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One database as clients see it: its users, its backends, and the servers that it lends. */
public final class Pool {
  private static final AtomicLong IDS = new AtomicLong();

  public final long id = IDS.incrementAndGet();
  public final PoolStats stats;
  public final Users users;
  public final Backends backends;
  public final SharedListener listener;
  public final Habits habits = new Habits();
  private final PoolContext context;
  private final ClientLogins logins;
  private final ClaimRouter[] routers;
  private volatile PoolConfig config;
  private volatile Object epoch = new Object();
  private volatile int shards = 1;
  private volatile boolean routes;
  private volatile boolean disabled;
  private volatile boolean closed;
  private volatile boolean listenerClosed;

  /**
   * It does nothing until {@link #start}.
   *
   * @param wildcard the pool that checks this one's logins, if the wildcard made it
   */
  public Pool(
      String name,
      PoolConfig config,
      @Nullable Pool wildcard,
      Threads threads,
      LoginSecret secret) {
    int loops = threads.loops().count();
    PauseGate gate = new PauseGate(loops);
    this.config = config;
    this.stats = new PoolStats(loops);
    this.users = new Users(config, threads, secret, this::anyMonitor, this::credentialsInUse);
    this.backends = new Backends(name, config, threads, users, this::routeAgain);
    this.listener =
        new SharedListener(backends, threads.monitorLoop(), threads.budget(), gate::isPaused);
    this.context = new PoolContext(name, threads.loops(), backends, gate, new Quota(), stats);
    this.logins = new ClientLogins(context, users, config);
    this.routers = new ClaimRouter[loops];
    Arrays.setAll(routers, loop -> new ClaimRouter(context, logins, loop));
    adopt(config, wildcard);
    if (wildcard != null) {
      gate.setPaused(wildcard.isPaused());
      disabled = wildcard.disabled;
      wildcard.backends.all().forEach(each -> backends.setDrained(each.name(), each.isDrained()));
    }
  }

  private MonitorConnection anyMonitor() {
    return backends.anyMonitor();
  }

  private Stream<Credential> credentialsInUse() {
    return loginPools().stream().map(LoginPool::credential);
  }

  /** Checks the backends at once. From then on it needs {@link #tick}. */
  public void start() {
    routeAgain();
  }

  public String name() {
    return context.name();
  }

  public PoolConfig config() {
    return config;
  }

  public Collection<LoginPool> loginPools() {
    return logins.loginPools();
  }

  public Stream<ServerPool> serverPools() {
    return loginPools().stream().flatMap(loginPool -> loginPool.serverPools().stream());
  }

  public Stream<PooledServer> servers() {
    return serverPools().flatMap(servers -> servers.servers().stream());
  }

  /** Another object whenever what servers have answered may no longer hold. */
  public Object epoch() {
    return epoch;
  }

  public void endEpoch() {
    epoch = new Object();
  }

  public int shards() {
    return shards;
  }

  /** Whether transactions can go to different backends by what they hold. */
  public boolean routes() {
    return routes;
  }

  public boolean isPaused() {
    return context.gate().isPaused();
  }

  public boolean isDisabled() {
    return disabled;
  }

  public int clients() {
    return logins.clients();
  }

  /** The transactions that a pause has to wait for. */
  public int running() {
    return context.gate().running();
  }

  /** Takes effect for every transaction that starts after it returns. */
  public synchronized void configure(PoolConfig next, @Nullable Pool wildcard) {
    adopt(next, wildcard);
    routeAgain();
  }

  private void adopt(PoolConfig next, @Nullable Pool wildcard) {
    config = next;
    epoch = new Object();
    context.quota().setLimit(next.maxServerConnections());
    users.configure(next, wildcard == null ? users : wildcard.users);
    backends.configure(next);
    logins.configure(next);
    shards = next.shardCount();
    routes =
        shards > 1
            || next.readRouting() != PoolConfig.ReadRouting.PRIMARY
            || next.serverRole() != ServerRole.AUTO;
  }

  /** Counts a client in until {@link #dismiss}, or throws a {@link PgException}. */
  public PoolUser admit(Credential client) {
    if (disabled || closed) {
      throw new PgException(
          PgError.CANNOT_CONNECT_NOW,
          "pool \"" + name() + "\" takes no new clients; ask its operator to enable it");
    }
    return logins.admit(client);
  }

  public void dismiss(PoolUser user) {
    logins.dismiss(user);
  }

  /**
   * Returns the lease if the claim can be served at once. Otherwise its claimant is answered later,
   * from a task of the pool's own. Call it on the claim's loop.
   */
  public @Nullable Lease request(PoolUser user, Claim claim) {
    claim.user = user.name;
    return routers[claim.loop].route(user, claim, claim.since);
  }

  /** The claim will not be answered, unless it has been. Call it on the claim's loop. */
  public void withdraw(Claim claim) {
    assert context.inLoop(claim.loop);
    claim.leaveQueue();
  }

  private void routeAgain() {
    for (int index = 0; index < routers.length; index++) {
      int loop = index;
      context
          .loops()
          .get(loop)
          .execute(
              () -> {
                long now = System.nanoTime();
                routers[loop].routeAgain(now);
                tick(loop, now);
              });
    }
  }

  public void setPaused(boolean pause) {
    context.gate().setPaused(pause);
    backends.all().forEach(BackendDatabase::requestCheck);
    routeAgain();
  }

  public void setDisabled(boolean disable) {
    disabled = disable;
  }

  /** Returns false if there is no backend of this name. */
  public boolean setDrained(String backend, boolean drain) {
    boolean found = backends.setDrained(backend, drain);
    routeAgain();
    return found;
  }

  /** Has every connection replaced as soon as it is free. */
  public void reconnect() {
    epoch = new Object();
    backends.all().forEach(BackendDatabase::renewConnections);
    routeAgain();
  }

  /** Refuses those who wait. Running transactions may finish. */
  public synchronized void close() {
    closed = true;
    logins.close();
    backends.close();
    routeAgain();
  }

  /** Whether nothing is left that needs ticks. */
  public boolean isFinished() {
    return listenerClosed && serverPools().allMatch(ServerPool::isFinished);
  }

  /** Call it ten times a second on each loop. */
  public void tick(int loop, long now) {
    assert context.inLoop(loop);
    if (loop == Threads.MONITOR_LOOP) {
      listener.tick(now);
      if (closed) {
        listenerClosed = listener.isIdle();
      } else {
        backends.tick(now);
      }
    }
    for (LoginPool loginPool : loginPools()) {
      loginPool.serverPools().forEach(servers -> servers.tick(loop, now));
      loginPool.serverPools().removeIf(ServerPool::isFinished);
    }
    routers[loop].tick(config.timeouts().waitMs(), now);
  }
}
