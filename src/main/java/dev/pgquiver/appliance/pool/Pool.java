package dev.pgquiver.appliance.pool;

import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.OUTAGE_CHANGED;
import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.SERVER_CHANGED;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.Backends;
import dev.pgquiver.appliance.backend.CatalogWatcher;
import dev.pgquiver.appliance.backend.DatabaseServers;
import dev.pgquiver.appliance.backend.MonitorConnection;
import dev.pgquiver.appliance.backend.Quota;
import dev.pgquiver.appliance.backend.SharedListener;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.appliance.feed.ChangeFeed;
import dev.pgquiver.appliance.feed.FeedSetup;
import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.appliance.rules.RuleSet;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.LoginSecret;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.PoolConfig.ServerRole;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.readcache.ReadMap;
import dev.pgquiver.core.sql.Quoting;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collection;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One database as clients see it: its users, its backends, and the servers that it lends. */
public final class Pool {
  private static final AtomicLong IDS = new AtomicLong();

  public final long id = IDS.incrementAndGet();
  public final long createdAt = System.nanoTime();
  public final PoolStats stats;
  public final Users users;
  public final Backends backends;
  public final SharedListener listener;
  public final FollowUps followUps = new FollowUps();
  private final Threads threads;
  private final PoolContext context;

  /** Null until it has had a cache. */
  private volatile @Nullable ChangeFeed feed;

  private final ClientLogins logins;
  private final ClaimRouter[] routers;
  private final IdleTicks rest;
  private volatile PoolConfig config;
  private volatile RuleSet rules = RuleSet.NONE;
  private volatile Object epoch = new Object();
  private volatile int shards = 1;
  private volatile boolean routes;
  private volatile boolean disabled;
  private volatile boolean fromWildcard;
  private volatile boolean asleep;
  private volatile boolean down;

  /** The last that has served clients. Confined to the monitor loop. */
  private @Nullable BackendDatabase lastPrimary;

  /** Tells a dropped database from a mistyped one. Confined to the monitor loop. */
  private boolean existed;

  /** An operator has paused it, and wants its connections closed too. */
  private volatile boolean released;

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
      DatabaseServers servers,
      LoginSecret secret) {
    int loops = threads.loops().count();
    PauseGate gate = new PauseGate(loops);
    this.config = config;
    this.threads = threads;
    this.stats = new PoolStats(loops);
    this.users =
        new Users(
            name, config, threads, secret, this::anyMonitor, this::credentialsInUse, this::noteUse);
    this.rest = new IdleTicks(loops, System.nanoTime());
    this.backends = new Backends(name, config, threads, servers, users, this::routeAgain);
    this.listener = new SharedListener(backends, threads.monitorLoop(), threads.budget());
    this.context =
        new PoolContext(
            name,
            threads.loops(),
            backends,
            gate,
            new Quota(),
            stats,
            threads.journal(),
            servers.lease,
            servers.invalidations::publish);
    this.logins = new ClientLogins(context, users, config);
    this.routers = new ClaimRouter[loops];
    Arrays.setAll(routers, loop -> new ClaimRouter(context, logins, loop));
    adopt(config, wildcard);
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

  public RuleSet rules() {
    return rules;
  }

  /** It holds for each statement from now on. Sessions that wait or have a server need a review. */
  public void setRules(RuleSet next) {
    boolean deniesMore = next.deniesMoreThan(rules);
    rules = next;
    ChangeFeed changes = feed;
    if (deniesMore && changes != null) {
      changes.empty();
    }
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

  /** A token that is replaced whenever recorded replies may be out of date. */
  public Object epoch() {
    return context.lease().isInTouch() ? epoch : new Object();
  }

  public void endEpoch() {
    epoch = new Object();
  }

  /** Null unless it has a cache. */
  public @Nullable ChangeFeed feed() {
    return config.cache() == null ? null : feed;
  }

  /** The catalog as a cache would see it, for advice. It fails if that cannot be read now. */
  public CompletableFuture<ReadMap> readMap() {
    PoolConfig.Cache cache = config.cache();
    MonitorConnection monitor = backends.primaryMonitor();
    if (monitor == null || monitor.isAway()) {
      return CompletableFuture.failedFuture(new IOException("it has no primary at hand"));
    }
    return CompletableFuture.supplyAsync(
            () ->
                monitor.use(
                    server ->
                        FeedSetup.readMap(
                            server,
                            cache == null
                                ? PoolConfig.Cache.USUAL_PUBLICATION
                                : cache.publication(),
                            threads)),
            threads.monitorLoop())
        .thenCompose(map -> map);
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

  public boolean isFromWildcard() {
    return fromWildcard;
  }

  public boolean isAsleep() {
    return asleep;
  }

  /** Whether its database is known to be down. A pause is no outage. */
  public boolean isDown() {
    return down;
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
    noteUse();
    routeAgain();
  }

  private void adopt(PoolConfig next, @Nullable Pool wildcard) {
    config = next;
    epoch = new Object();
    context.quota().setLimit(next.maxServerConnections());
    fromWildcard = wildcard != null;
    users.configure(next, wildcard == null ? null : wildcard.users);
    backends.configure(next, fromWildcard);
    logins.configure(next);
    if (feed == null && next.cache() != null) {
      feed = new ChangeFeed(name(), backends, threads);
    }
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
   * Returns the loan if the claim can be served at once. Otherwise its claimant is answered later,
   * from a task of the pool's own. Call it on the claim's loop.
   */
  public @Nullable Loan request(PoolUser user, Claim claim) {
    claim.user = user.name;
    noteUse();
    return routers[claim.loop].route(user, claim, claim.since);
  }

  /** The claim will not be answered, unless it has been. Call it on the claim's loop. */
  public void withdraw(Claim claim) {
    assert context.inLoop(claim.loop);
    claim.leaveQueue();
    claim.dropTurn();
  }

  /** A client needs the database, so the pool wakes if it sleeps. Any thread may call this. */
  public void noteUse() {
    rest.noteUse();
    if (asleep) {
      setAsleep(false);
    }
  }

  private synchronized void setAsleep(boolean sleep) {
    if (asleep != sleep) {
      // Whoever finds it awake must also find the backends back.
      asleep |= sleep;
      backends.setLetGo(sleep || released);
      asleep = sleep;
      routeAgain();
    }
  }

  /** Whether any connection is open that a release will close without a client's help. */
  public boolean hasFreeConnections() {
    return serverPools().anyMatch(servers -> servers.idle() + servers.opening() > 0)
        || backends.monitorConnections() > (listener.isServing() ? 1 : 0);
  }

  /** Whether a role owns a database on a shard's server. It fails if that cannot be asked. */
  public CompletableFuture<Boolean> owns(int shard, String role, String database) {
    MonitorConnection monitor = backends.monitor(shard);
    if (monitor == null) {
      return CompletableFuture.completedFuture(false);
    }
    String query =
        "SELECT 1 FROM pg_database WHERE datname = $1 AND pg_has_role("
            + Quoting.text(role)
            + ", datdba, 'MEMBER')";
    return CompletableFuture.supplyAsync(
            () -> monitor.use(server -> server.ask(query, database)),
            context.loops().get(Threads.MONITOR_LOOP))
        .thenCompose(rows -> rows)
        .thenApply(rows -> !rows.isEmpty());
  }

  /** Has each loop act on a change at once. */
  public void routeAgain() {
    for (int index = 0; index < routers.length; index++) {
      int loop = index;
      context
          .loops()
          .get(loop)
          .execute(
              () -> {
                long now = System.nanoTime();
                if (loop == Threads.MONITOR_LOOP) {
                  backends.enrol(now);
                }
                routers[loop].routeAgain(now);
                attend(loop, now);
              });
    }
  }

  /**
   * With {@code release}, a paused pool closes each connection as soon as it is free, the pooler's
   * own too. That of its listeners is not free.
   */
  public synchronized void setPaused(boolean pause, boolean release) {
    if (pause == isPaused() && released == (pause && release)) {
      return;
    }
    released = pause && release;
    backends.setLetGo(released || asleep);
    context.gate().setPaused(pause);
    routeAgain();
  }

  public void setDisabled(boolean disable) {
    disabled = disable;
  }

  public void setDrained(String backend, boolean drain) {
    backends.setDrained(backend, drain);
    routeAgain();
  }

  /** Has every connection replaced as soon as it is free. */
  public void reconnect() {
    epoch = new Object();
    backends.all().forEach(BackendDatabase::renewConnections);
    serverPools().forEach(ServerPool::forgetFailures);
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
    if (loop == Threads.MONITOR_LOOP && rest.takeUse(now) && asleep) {
      setAsleep(false);
    }
    if (rest.isDue(loop, now)) {
      attend(loop, now);
    }
  }

  private void attend(int loop, long now) {
    assert context.inLoop(loop);
    boolean quiet = !closed;
    if (loop == Threads.MONITOR_LOOP) {
      if (!closed) {
        backends.tick(now);
        users.tick(now);
        followBackends();
      }
      ChangeFeed changes = feed;
      PoolConfig.Cache cache = closed ? null : config.cache();
      if (changes != null) {
        changes.follow(cache, cache == null ? null : users.listed(cache.user()), now);
      }
      listener.tick(now);
      listenerClosed = closed && listener.isIdle();
      quiet &= !backends.isWatching() && !listener.hasSubscribers() && cache == null;
    }
    boolean unused = true;
    boolean empty = config.timeouts().sleepAfterMs() == 0 || asleep;
    for (LoginPool loginPool : loginPools()) {
      for (ServerPool servers : loginPool.serverPools()) {
        servers.tick(loop, now);
        unused &= servers.isQuiet();
        empty &= servers.open() == 0;
        if (servers.isFinished()) {
          loginPool.serverPools().remove(servers);
        }
      }
    }
    routers[loop].tick(config.timeouts().waitMs(), now);
    rest.noteTick(loop, quiet && unused && routers[loop].isEmpty(), empty, now);
    if (config.timeouts().sleepAfterMs() > 0 && !asleep) {
      considerSleep(loop, now);
    }
  }

  private void followBackends() {
    boolean paused = isPaused();
    existed = existed || backends.anyIs(BackendDatabase.Existence.FOUND);
    boolean outage =
        !paused
            && (existed || !backends.isMistyped())
            && IntStream.range(0, shards).anyMatch(backends::isDown);
    if (down != outage) {
      down = outage;
      context.invalidations().accept(OUTAGE_CHANGED.inPool(name()));
    }
    BackendDatabase primary = paused ? null : backends.primary(0);
    if (primary != null && lastPrimary != null && primary != lastPrimary) {
      context.invalidations().accept(SERVER_CHANGED.onServer(primary.server().address()));
    }
    lastPrimary = primary == null ? lastPrimary : primary;
  }

  private void considerSleep(int loop, long now) {
    if (!routers[loop].isEmpty()
        || listener.hasSubscribers()
        || serverPools().anyMatch(ServerPool::isInDemand)) {
      rest.noteUse();
    } else if (loop == Threads.MONITOR_LOOP
        && Timeouts.passed(config.timeouts().sleepAfterMs(), rest.unusedNanos(now))) {
      setAsleep(true);
    }
  }

  /** Whether an invalidation with this scope concerns it. */
  public boolean isIn(Scope scope) {
    return scope instanceof Scope.OfPools named
        ? named.names().contains(name())
        : backendsIn(scope).findAny().isPresent();
  }

  public Stream<BackendDatabase> backendsIn(Scope scope) {
    return backends.all().stream()
        .filter(backend -> scope.covers(name(), backend.server().address(), backend.database()));
  }

  public Stream<CatalogWatcher> watchersIn(Scope scope) {
    return backendsIn(scope).flatMap(backends::watchersOf).distinct();
  }
}
