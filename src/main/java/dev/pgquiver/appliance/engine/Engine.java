package dev.pgquiver.appliance.engine;

import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.appliance.feed.ChangeFeed;
import dev.pgquiver.appliance.fleet.Fleet;
import dev.pgquiver.appliance.fleet.Member;
import dev.pgquiver.appliance.frontend.Acceptor;
import dev.pgquiver.appliance.frontend.ClientInvalidator;
import dev.pgquiver.appliance.frontend.ClientRegistry;
import dev.pgquiver.appliance.frontend.QuicConnection;
import dev.pgquiver.appliance.frontend.SessionActivity;
import dev.pgquiver.appliance.invalidation.Invalidation;
import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.appliance.journal.LoginFailures;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.PoolInvalidator;
import dev.pgquiver.appliance.usage.UsageCollector;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.auth.LoginSecret;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Validation;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.EdgeInfo;
import dev.pgquiver.core.readcache.ReadMap;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.quic.QuicListener;
import dev.pgquiver.transport.tls.ServerTls;
import io.netty.channel.Channel;
import io.netty.util.NetUtil;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.Function;
import java.util.function.LongPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The pooler. Its methods may block, so call them from any thread but an event loop. */
public final class Engine implements AutoCloseable {
  private static final long TICK_MS = 100;
  private static final long SESSION_LIMIT_SECONDS = 15;

  private static final String TERMINATED = "terminating connection due to administrator command";

  final Loops loops;
  private final ExecutorService workers =
      new ThreadPoolExecutor(
          8,
          8,
          0,
          SECONDS,
          new LinkedBlockingQueue<>(),
          new DefaultThreadFactory("pgquiver-worker", true));
  private final ScheduledExecutorService timers =
      Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("pgquiver-chores", true));
  private final EngineSettings settings;
  private final Threads threads;
  private final LoginSecret secret;
  private final ServerTls tls;
  private final MemoryBudget budget;
  final Pools pools;
  private final ClientRegistry host;

  private final LockWaits lockWaits;
  private final PoolControls controls;
  private final PoolRules rules;
  private final Fleet fleet;
  private @Nullable Channel tcp;
  private @Nullable QuicListener quic;
  private volatile boolean accepting;
  private volatile long startedAt = System.nanoTime();

  public Engine(EngineSettings settings, Journal journal) {
    this.settings = settings;
    tls = new ServerTls(settings.tls());
    budget = new MemoryBudget("the pgquiver appliance", settings.memoryBudget());
    loops = new Loops("pgquiver-loop", settings.threads());
    threads = new Threads(loops, workers, budget, journal, settings.secretFiles());

    secret = new LoginSecret(tls.authority().secret("logins"));
    pools = new Pools(threads, secret, settings.hiddenKeys());
    host =
        new ClientRegistry(
            threads,
            secret,
            pools,
            tls,
            settings.limits(),
            pools.servers,
            Crypto.hmac(settings.secret(), "id"));
    controls = new PoolControls(pools, loops);
    rules = new PoolRules(pools, journal);
    fleet = new Fleet(settings.name(), host, pools.servers, pools.rules, journal);
    lockWaits = new LockWaits(threads, this::activities, fleet);

    // Pools come first, or a session could record a reply from what a pool has yet to forget.
    pools.servers.invalidations.subscribe(new PoolInvalidator(pools::poolsIn, pools::cachedPools));
    pools.servers.invalidations.subscribe(new ClientInvalidator(host));
    for (int index = 0; index < loops.count(); index++) {
      int loop = index;
      loops
          .get(loop)
          .scheduleWithFixedDelay(
              Faults.guarded(() -> pools.tick(loop)), TICK_MS, TICK_MS, MILLISECONDS);
    }
    loops
        .get(0)
        .scheduleWithFixedDelay(Faults.guarded(budget::tick), TICK_MS, TICK_MS, MILLISECONDS);
    timers.scheduleWithFixedDelay(
        Faults.guarded(rules::liftExpired), TICK_MS, TICK_MS, MILLISECONDS);
    timers.scheduleWithFixedDelay(
        Faults.guarded(
            () -> {
              pools.sweep();
              tls.refresh(Instant.now());
            }),
        2,
        2,
        SECONDS);
  }

  /** Opens the two Postgres ports. */
  public synchronized void start() {
    InetAddress address = new HostPort(settings.host(), 0).resolve().getAddress();
    Acceptor acceptor = new Acceptor(host, settings.trustedProxies());
    tcp = loops.listen(new InetSocketAddress(address, settings.tcpPort()), acceptor::acceptTcp);
    quic =
        new QuicListener(
            loops,
            new InetSocketAddress(address, settings.quicPort()),
            tls,
            Crypto.hmac(settings.secret(), "resets"),
            host::isFlooded,
            budget,
            acceptor::acceptQuic);
    host.useResetProbes(quic::resetProbe);
    startedAt = System.nanoTime();
    accepting = true;
  }

  /** When its ports opened, by {@link System#nanoTime}. */
  public long startedAt() {
    return startedAt;
  }

  public boolean isAccepting() {
    return accepting;
  }

  public int tcpPort() {
    return tcp == null ? settings.tcpPort() : ((InetSocketAddress) tcp.localAddress()).getPort();
  }

  public int quicPort() {
    return quic == null ? settings.quicPort() : quic.port();
  }

  public EngineSettings settings() {
    return settings;
  }

  public MemoryBudget budget() {
    return budget;
  }

  public ServerTls tls() {
    return tls;
  }

  public Config config() {
    return pools.config();
  }

  /** Puts a configuration in force, or throws {@link InvalidConfig} and changes nothing. */
  public synchronized void apply(Config config) {
    Validation.check(config, pools.config());
    boolean loginsChanged = !Pools.loginTerms(config).equals(Pools.loginTerms(pools.config()));
    Scope changed =
        new Scope.OfPools(pools.apply(config).stream().map(Pool::name).collect(Collectors.toSet()));
    if (loginsChanged) {
      pools.servers.invalidations.publish(
          new Invalidation(Invalidation.Cause.USERS_RECONFIGURED, changed));
    }
    pools.servers.invalidations.publish(
        new Invalidation(Invalidation.Cause.POOLS_RECONFIGURED, changed));
    Waits.forLoops(loops);
  }

  public PoolControls controls() {
    return controls;
  }

  public PoolRules rules() {
    return rules;
  }

  public Fleet fleet() {
    return fleet;
  }

  /**
   * The SCRAM verifiers of those who may use the console besides the configuration's {@code
   * consoleUsers}.
   */
  public void setAccounts(Map<String, String> verifiers) {
    pools.setAccounts(verifiers);
    pools.servers.invalidations.publish(
        new Invalidation(Invalidation.Cause.POOLS_RECONFIGURED, new Scope.OfPools(Set.of())));
  }

  public void setConsole(ConsoleCommands console) {
    pools.console = console;
  }

  public List<PoolSnapshot> pools() {
    return poolsByName().stream().map(PoolSnapshot::of).toList();
  }

  private List<Pool> poolsByName() {
    return pools
        .shown()
        .sorted(
            Comparator.comparing(Pool::name, String.CASE_INSENSITIVE_ORDER)
                .thenComparing(Pool::name))
        .toList();
  }

  /** Empty if there is none of that name here. */
  public Optional<PoolSnapshot> findPool(String name) {
    return Optional.ofNullable(pools.find(name)).map(PoolSnapshot::of);
  }

  public PoolSnapshot pool(String name) {
    return PoolSnapshot.of(pools.named(name));
  }

  /** By the id of each pool that has clients, from one pass over the sessions. */
  public Map<Long, ClientCounts> clientCounts() {
    return ClientCounts.byPool(activities());
  }

  public Load load() {
    return Load.of(pools.pools(), activities());
  }

  public List<LoginSnapshot> logins() {
    return LoginSnapshot.all(poolsByName(), activities());
  }

  public List<BudgetSnapshot> budgets() {
    return pools.servers.all().stream()
        .map(BudgetSnapshot::of)
        .sorted(Comparator.comparing(BudgetSnapshot::address))
        .toList();
  }

  public List<ServerSnapshot> servers() {
    return poolsByName().stream().flatMap(ServerSnapshot::allOf).toList();
  }

  /** Tries a pool's logins and its auth query, and saves nothing. */
  public List<TrialResult> test(String name, PoolConfig config) {
    Validation.check(Config.EMPTY.withPool(name, config));
    return LoginTrial.all(name, config, threads, pools.servers, secret);
  }

  /** Has the edges drop the results that they hold of this pool. */
  public void emptyCache(String pool) {
    Optional.ofNullable(pools.named(pool).feed()).ifPresent(ChangeFeed::empty);
  }

  /** The pool's catalog as a cache would see it. Empty if it cannot be read now. */
  public Optional<ReadMap> readMap(String pool) {
    return Optional.ofNullable(pools.find(pool))
        .map(found -> result(found.readMap().handle((map, failure) -> Optional.ofNullable(map))))
        .flatMap(map -> map);
  }

  /** What sessions have used since the last call, loop by loop. It still works after a close. */
  public List<UsageCollector.Round> takeUsage() {
    synchronized (loops) {
      return IntStream.range(0, loops.count())
          .mapToObj(
              loop ->
                  loops.get(loop).isShuttingDown()
                      ? host.usage(loop).endRound()
                      : result(
                          CompletableFuture.supplyAsync(
                              host.usage(loop)::endRound, loops.get(loop))))
          .toList();
    }
  }

  /** Those at the console, and at databases that have no pool. */
  public Map<LoginFailures.Reason, Long> loginFailures() {
    return host.loginFailures.counts();
  }

  /** Empty if the pool has gone. */
  public List<Shortage> shortages(String name) {
    return pools.pools().stream()
        .filter(pool -> pool.name().equals(name))
        .flatMap(pool -> Shortage.in(pool, activities()).stream())
        .toList();
  }

  /** The sessions that wait for a lock, by their ids. */
  public Map<Long, LockWaits.Blocked> lockWaits() {
    return lockWaits.all();
  }

  private Collection<SessionActivity> activities() {
    return host.sessions.all();
  }

  /** Each is taken as the stream reaches it, on the caller's thread, so traffic does not notice. */
  public Stream<SessionSnapshot> sessions() {
    return activities().stream().map(SessionSnapshot::of);
  }

  public Stream<ClientSocket> clientSockets() {
    return activities().stream().map(ClientSocket::of);
  }

  public int sessionCount() {
    return activities().size();
  }

  public int loggingIn() {
    return host.loggingIn();
  }

  /** Empty if the session has ended. */
  public Optional<SessionSnapshot.Summary> summary(long id) {
    return Optional.ofNullable(host.sessions.withId(id))
        .map(
            session -> SessionSnapshot.Summary.of(session, lockWaits.of(session), settings.name()));
  }

  public Optional<String> poolOfSession(long id) {
    return Optional.ofNullable(host.sessions.withId(id)).map(SessionActivity::database);
  }

  /**
   * Whether a lower-case text is a session's id or its server's pid, or is in what is shown of it.
   */
  public boolean mentions(long id, String text) {
    SessionActivity session = host.sessions.withId(id);
    if (session == null) {
      return false;
    }
    ServerConnection server = session.server();
    EdgeInfo edge = session.edge();
    return text.equals(Long.toString(id))
        || (server != null && text.equals(Integer.toString(server.pid())))
        || String.join(
                "\n",
                session.user(),
                session.applicationName(),
                NetUtil.toSocketAddressString(session.address()),
                session.clientAddress(),
                edge == null ? "" : edge.name(),
                requireNonNullElse(session.query(), ""))
            .toLowerCase(Locale.ROOT)
            .contains(text);
  }

  public SessionSnapshot.Details details(long id) {
    return result(SessionSnapshot.Details.of(session(id), settings.hiddenKeys()));
  }

  /** Returns when the request can no longer strike. */
  public void cancel(long id) {
    result(session(id).cancel());
  }

  /** Cancels the statement if its id is a meant one, and says what became of it. */
  public Cancellation cancelAndWatch(long id, LongPredicate meant) {
    SessionActivity session = session(id);
    return result(session.cancelIf(meant))
        .map(sent -> Cancellation.watch(session, sent.statementId()))
        .orElseGet(
            () ->
                meant.test(session.statementId()) ? Cancellation.NONE_RAN : Cancellation.HAD_ENDED);
  }

  /** No statement that begins later has an id as low as this. */
  public long statementClock() {
    return SessionActivity.clock();
  }

  /** The running, waiting or last statement. Empty if it has none, or its text is not shown. */
  public Optional<String> queryOf(long id) {
    return Optional.ofNullable(host.sessions.withId(id)).map(SessionActivity::query);
  }

  /** The id of the latest session, which may have ended. */
  public long lastSessionId() {
    return host.sessions.lastId.get();
  }

  /** Connections start over in the range of ids that this one is in. */
  public void numberSessionsAfter(long id) {
    host.lastConnectionId.set(id - id % Member.IDS);
    host.sessions.lastId.set(id);
  }

  /** Ends a session with SQLSTATE 57P01. */
  public void end(long id) {
    result(session(id).end(TERMINATED));
  }

  /** Ends all sessions of a pool and, for the wildcard, of those that it has made. */
  public void endAll(String name) {
    List<Pool> family = pools.family(name);
    end(
        activities().stream()
            .filter(session -> family.stream().anyMatch(pool -> pool == session.pool()))
            .map(SessionActivity::id)
            .toList());
  }

  /** Returns how many of them were still there. */
  public int end(List<Long> ids) {
    return each(ids, session -> session.end(TERMINATED)).size();
  }

  /** Returns how many of them had a statement with a meant id running or waiting. */
  public int cancel(List<Long> ids, LongPredicate meant) {
    CompletableFuture<?>[] sent =
        each(ids, session -> session.cancelIf(meant)).stream()
            .flatMap(Optional::stream)
            .map(SessionActivity.Cancel::settled)
            .toArray(CompletableFuture<?>[]::new);
    result(CompletableFuture.allOf(sent));
    return sent.length;
  }

  private <T> List<T> each(List<Long> ids, Function<SessionActivity, CompletableFuture<T>> action) {
    List<CompletableFuture<T>> begun =
        ids.stream()
            .flatMap(id -> Stream.ofNullable(host.sessions.withId(id)))
            .map(action)
            .toList();
    result(CompletableFuture.allOf(begun.toArray(CompletableFuture<?>[]::new)));
    return begun.stream().map(CompletableFuture::join).toList();
  }

  private static <T> T result(CompletableFuture<T> pending) {
    return pending.orTimeout(SESSION_LIMIT_SECONDS, SECONDS).join();
  }

  private SessionActivity session(long id) {
    SessionActivity session = host.sessions.withId(id);
    if (session == null) {
      throw Refusal.noSuch("session", id);
    }
    return session;
  }

  public List<QuicConnections.Snapshot> connections() {
    return QuicConnections.read(host.links(), settings.name());
  }

  /**
   * Stops taking clients, and waits for transactions to end and for edges to move their sessions.
   */
  public void drain(Duration limit) {
    accepting = false;
    if (tcp != null) {
      tcp.close().awaitUninterruptibly();
    }
    host.drain();
    Waits.until(limit, () -> activities().isEmpty());
  }

  @Override
  public void close() {
    if (workers.isShutdown()) {
      return;
    }
    accepting = false;
    activities().forEach(session -> session.end("pgquiver is shutting down; connect again"));
    Waits.until(Duration.ofSeconds(2), () -> activities().isEmpty());
    // Lets the last words reach the edges before their connections close.
    Waits.until(
        Duration.ofSeconds(1), () -> host.links().stream().noneMatch(QuicConnection::isControlled));
    boolean served = quic != null;
    if (quic != null) {
      quic.close();
    }
    if (served) {
      fleet.leave();
    }
    fleet.close();
    timers.shutdownNow();
    synchronized (loops) {
      loops.close();
    }
    workers.shutdown();
  }
}
