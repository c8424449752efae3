package dev.pgquiver.engine;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.auth.Crypto;
import dev.pgquiver.auth.LoginSecret;
import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.Timeouts;
import dev.pgquiver.config.Validation;
import dev.pgquiver.memory.MemoryBudget;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.PooledServer;
import dev.pgquiver.pool.backend.BackendDatabase;
import dev.pgquiver.pool.backend.Threads;
import dev.pgquiver.server.Activity;
import dev.pgquiver.server.ClientRegistry;
import dev.pgquiver.server.QuicConnection;
import dev.pgquiver.transport.Faults;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.QuicListener;
import dev.pgquiver.transport.ServerTls;
import io.netty.channel.Channel;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiFunction;
import java.util.function.BooleanSupplier;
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
  private final ScheduledExecutorService chores =
      Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("pgquiver-chores", true));
  private final EngineSettings settings;
  private final Threads threads;
  private final LoginSecret secret;
  private final ServerTls tls;
  private final MemoryBudget budget;
  final Pools pools;
  private final ClientRegistry host;
  private @Nullable Channel tcp;
  private @Nullable QuicListener quic;
  private volatile boolean accepting;

  public Engine(EngineSettings settings) {
    this.settings = settings;
    tls = new ServerTls(settings.tls());
    budget = new MemoryBudget("the pgquiver appliance", settings.memoryBudget());
    loops = new Loops("pgquiver-loop", settings.threads());
    threads = new Threads(loops, workers, budget);
    secret = new LoginSecret(tls.authority().secret("logins"));
    pools = new Pools(threads, secret);
    host =
        new ClientRegistry(
            threads,
            secret,
            pools,
            tls,
            settings.limits(),
            settings.trustedProxies(),
            Crypto.hmac(settings.secret(), "id"));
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
    chores.scheduleWithFixedDelay(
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
    tcp = loops.listen(new InetSocketAddress(address, settings.tcpPort()), host::acceptTcp);
    quic =
        new QuicListener(
            loops,
            new InetSocketAddress(address, settings.quicPort()),
            tls,
            Crypto.hmac(settings.secret(), "resets"),
            host::isFlooded,
            budget,
            host::acceptQuic);
    host.useResetProbes(quic::resetProbe);
    accepting = true;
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
    Validation.check(config);
    boolean loginsChanged = !Pools.loginFacts(config).equals(Pools.loginFacts(pools.config()));
    host.reconfigured(pools.apply(config)::contains, loginsChanged);
    awaitLoops();
  }

  /** Returns once the loops have done what was queued for them. */
  private void awaitLoops() {
    for (int loop = 0; loop < loops.count(); loop++) {
      loops.get(loop).submit(() -> {}).awaitUninterruptibly(5, SECONDS);
    }
  }

  public void setAdminVerifier(String verifier) {
    pools.setAdmin(verifier);
  }

  /** Takes a user's name and one command. */
  public void setConsole(BiFunction<String, String, ConsoleResult> console) {
    pools.console = console;
  }

  public List<PoolSnapshot> pools() {
    return poolsByName().stream().map(PoolSnapshot::of).toList();
  }

  private List<Pool> poolsByName() {
    return pools.pools().stream().sorted(Comparator.comparing(Pool::name)).toList();
  }

  public PoolSnapshot pool(String name) {
    return PoolSnapshot.of(pools.named(name));
  }

  /** By the id of each pool that has clients, from one pass over the sessions. */
  public Map<Long, ClientCounts> clientCounts() {
    return ClientCounts.byPool(activities());
  }

  public List<LoginSnapshot> logins() {
    return LoginSnapshot.all(poolsByName(), activities());
  }

  public List<ServerSnapshot> servers() {
    return poolsByName().stream().flatMap(ServerSnapshot::allOf).toList();
  }

  /**
   * Holds new transactions back, and waits for the running ones. The pool stays paused either way.
   */
  public void pause(List<String> names, Duration limit) {
    List<Pool> family = names.stream().flatMap(each -> pools.family(each).stream()).toList();
    String name = String.join(", ", names);
    names.forEach(each -> pools.changeFamily(each, pool -> pool.setPaused(true)));
    if (!await(
        limit, () -> family.stream().allMatch(pool -> pool.running() == 0 || !pool.isPaused()))) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "pool \""
              + name
              + "\" is paused, but "
              + family.stream().mapToInt(Pool::running).sum()
              + " transactions still run after "
              + Timeouts.inWords(limit.toMillis())
              + "; end their sessions, pause again to wait longer, or resume");
    }
    if (!family.stream().allMatch(Pool::isPaused)) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "pool \"" + name + "\" was resumed before its transactions had ended");
    }
  }

  public void resume(String name) {
    pools.changeFamily(name, pool -> pool.setPaused(false));
  }

  /** A disabled pool turns new clients away, and serves those that it has. */
  public void setDisabled(String name, boolean disabled) {
    pools.changeFamily(name, pool -> pool.setDisabled(disabled));
  }

  /** Has every server connection replaced as soon as it is free. */
  public void reconnect(String name) {
    pools.changeFamily(name, Pool::reconnect);
  }

  public void setDrained(String name, String backend, boolean drained) {
    pools.changeFamily(
        name,
        pool -> {
          if (!pool.setDrained(backend, drained)) {
            throw Refusal.noSuch("backend", backend);
          }
        });
    awaitLoops();
  }

  /** Waits until no connection is left that is due to be closed. */
  public void awaitClosed(String name, Duration limit) {
    List<Pool> family = pools.family(name);
    if (!await(
        limit, () -> family.stream().flatMap(Pool::servers).noneMatch(PooledServer::isStale))) {
      throw new Refusal(
          Refusal.Kind.CONFLICT,
          "old server connections of pool \""
              + name
              + "\" are still in use after "
              + Timeouts.inWords(limit.toMillis())
              + "; end the sessions that hold them");
    }
  }

  /** The outcome of one login to one backend. */
  public record Trial(String backend, String user, boolean ok, String message) {}

  /** Logs in to each backend with each of the first ten users, and saves nothing. */
  public List<Trial> test(String name, PoolConfig config) {
    Validation.check(Config.EMPTY.withPool(name, config));
    List<String> logins =
        config.users().stream()
            .map(user -> config.serverUserOf(user.name()))
            .distinct()
            .limit(10)
            .toList();
    List<CompletableFuture<Trial>> trials = new ArrayList<>();
    for (BackendConfig each : config.backends()) {
      BackendDatabase backend = new BackendDatabase(name, config, each, threads);
      for (String user : logins) {
        String password = requireNonNull(requireNonNull(config.user(user)).password());
        Credential credential = secret.credential(user, password, null);
        trials.add(
            LoginTrial.run(backend, credential, threads)
                .handle(
                    (found, failure) ->
                        new Trial(
                            each.name(),
                            user,
                            failure == null,
                            failure == null ? found : LoginTrial.explain(credential, failure))));
      }
    }
    return trials.stream().map(CompletableFuture::join).toList();
  }

  private Collection<Activity> activities() {
    return host.sessions().values();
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
    return Optional.ofNullable(host.sessions().get(id)).map(SessionSnapshot.Summary::of);
  }

  /** A session's running, waiting or last statement, as it may be shown. */
  public Optional<String> query(long id) {
    return Optional.ofNullable(host.sessions().get(id)).map(Activity::query);
  }

  public SessionSnapshot.Details details(long id) {
    return result(SessionSnapshot.Details.of(session(id)));
  }

  /** Returns when the request can no longer strike. */
  public void cancel(long id) {
    result(session(id).cancel());
  }

  /** Ends a session with SQLSTATE 57P01. */
  public void end(long id) {
    result(session(id).end(TERMINATED));
  }

  /** Ends all sessions of a pool. */
  public void endAll(String pool) {
    result(
        CompletableFuture.allOf(
            activities().stream()
                .filter(session -> session.database().equals(pool))
                .map(session -> session.end(TERMINATED))
                .toArray(CompletableFuture<?>[]::new)));
  }

  private static <T> T result(CompletableFuture<T> pending) {
    return pending.orTimeout(SESSION_LIMIT_SECONDS, SECONDS).join();
  }

  private Activity session(long id) {
    Activity session = host.sessions().get(id);
    if (session == null) {
      throw Refusal.noSuch("session", id);
    }
    return session;
  }

  public List<QuicConnections.Snapshot> connections() {
    return QuicConnections.read(host.links());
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
    await(limit, () -> activities().isEmpty());
  }

  private static boolean await(Duration limit, BooleanSupplier condition) {
    long deadline = System.nanoTime() + limit.toNanos();
    while (!condition.getAsBoolean()) {
      if (System.nanoTime() - deadline > 0) {
        return false;
      }
      LockSupport.parkNanos(MILLISECONDS.toNanos(5));
    }
    return true;
  }

  @Override
  public void close() {
    if (workers.isShutdown()) {
      return;
    }
    accepting = false;
    activities().forEach(session -> session.end("pgquiver is shutting down; connect again"));
    await(Duration.ofSeconds(2), () -> activities().isEmpty());
    // Lets the last words reach the edges before their connections close.
    await(
        Duration.ofSeconds(1), () -> host.links().stream().noneMatch(QuicConnection::isControlled));
    if (quic != null) {
      quic.close();
    }
    chores.shutdownNow();
    loops.close();
    workers.shutdown();
  }
}
