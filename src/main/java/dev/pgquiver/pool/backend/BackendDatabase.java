package dev.pgquiver.pool.backend;

import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.auth.Login;
import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.config.BackendConfig.SslMode;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.memory.MemoryBudget;
import dev.pgquiver.protocol.Opening;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.transport.ChannelDuplex;
import dev.pgquiver.transport.ClientTls;
import dev.pgquiver.transport.Handshake;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.handler.ssl.SslContext;
import java.net.InetSocketAddress;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** A database on a PostgreSQL server: how to reach it, and how it was when last checked. */
public final class BackendDatabase {
  private static final AtomicLong GENERATIONS = new AtomicLong();
  private static final long RESOLVE_EVERY_NANOS = SECONDS.toNanos(5);

  private final Threads threads;
  private final String database;
  private final @Nullable String connectQuery;
  private final HostPort server;

  /** Unique among all backends, since after a renewal the name may lead to another cluster. */
  private volatile long generation = GENERATIONS.incrementAndGet();

  private final AtomicInteger failures = new AtomicInteger();
  private final AtomicBoolean checkRequested = new AtomicBoolean(true);
  private volatile @Nullable CompletableFuture<List<InetSocketAddress>> addresses;
  private volatile long resolvedAt;
  private volatile @Nullable SslContext tls;
  private volatile BackendConfig config;
  private volatile long connectMs;
  private volatile Health health = Health.without(Health.State.UNKNOWN, null);
  private volatile boolean drained;
  private volatile boolean retired;

  public BackendDatabase(String poolName, PoolConfig pool, BackendConfig config, Threads threads) {
    this.threads = threads;
    this.config = config;
    this.database =
        requireNonNullElse(
            config.database(),
            requireNonNullElse(
                pool.database(), poolName.equals(Config.WILDCARD) ? "postgres" : poolName));
    this.connectQuery = pool.connectQuery();
    this.connectMs = pool.timeouts().connectMs();
    this.server = new HostPort(config.host(), config.port());
  }

  /** Whether a connection to the one is as good as a connection to the other. */
  boolean isSameAs(BackendDatabase other) {
    return config.sameServer(other.config)
        && database.equals(other.database)
        && Objects.equals(connectQuery, other.connectQuery);
  }

  public boolean isOnServerOf(BackendDatabase other) {
    return server.equals(other.server);
  }

  void configure(PoolConfig pool, BackendConfig next) {
    config = next;
    connectMs = pool.timeouts().connectMs();
    requestCheck();
  }

  private synchronized CompletableFuture<List<InetSocketAddress>> addresses() {
    CompletableFuture<List<InetSocketAddress>> known = addresses;
    if (known == null) {
      resolvedAt = System.nanoTime();
      known = CompletableFuture.supplyAsync(this::prepare, threads.workers());
      addresses = known;
    }
    return known;
  }

  private List<InetSocketAddress> prepare() {
    if (config.sslMode().compareTo(SslMode.REQUIRE) >= 0) {
      tlsContext();
    }
    return server.resolveAll();
  }

  public String name() {
    return config.name();
  }

  public BackendConfig config() {
    return config;
  }

  public String database() {
    return database;
  }

  public Health health() {
    return health;
  }

  public boolean isDrained() {
    return drained;
  }

  void setDrained(boolean drain) {
    drained = drain;
    requestCheck();
  }

  /** Whether the configuration no longer has it. That is for good. */
  public boolean isRetired() {
    return retired;
  }

  void retire() {
    retired = true;
  }

  public boolean isInService() {
    return !retired && !drained;
  }

  void setHealth(Health checked) {
    health = checked;
  }

  /** Has its health checked at the next tick. */
  public void requestCheck() {
    checkRequested.set(true);
  }

  boolean takeCheckRequest() {
    return checkRequested.getAndSet(false);
  }

  /** Whether it takes writes, by its configured role or, for auto, by its last check. */
  public boolean isPrimary() {
    BackendConfig.Role role = config.role();
    Health last = health;
    return role == BackendConfig.Role.PRIMARY
        || (role == BackendConfig.Role.AUTO
            && last.state() == Health.State.UP
            && !last.inRecovery());
  }

  /** With the role auto, one that fails its check is neither this nor the primary. */
  boolean isKnownReplica() {
    BackendConfig.Role role = config.role();
    return role == BackendConfig.Role.REPLICA
        || (role == BackendConfig.Role.AUTO && health.inRecovery());
  }

  boolean takesWritesOf(int shard) {
    return config.shard() == shard && isInService() && isPrimary();
  }

  public @Nullable String connectQuery() {
    return connectQuery;
  }

  /** Has every connection replaced as soon as it is free. */
  public void renewConnections() {
    generation = GENERATIONS.incrementAndGet();
  }

  boolean wasRenewedSince(ServerConnection connection) {
    return connection.generation != generation;
  }

  public boolean isStale(ServerConnection connection) {
    return !isInService() || wasRenewedSince(connection);
  }

  /** Follows the host name. If DNS fails, the addresses that it last gave stay in use. */
  void resolveAgain(long now) {
    CompletableFuture<List<InetSocketAddress>> known = addresses;
    if (known == null || !known.isDone() || now - resolvedAt < RESOLVE_EVERY_NANOS) {
      return;
    }
    resolvedAt = now;
    CompletableFuture.supplyAsync(this::prepare, threads.workers())
        .thenAccept(
            found -> {
              addresses = CompletableFuture.completedFuture(found);
              if (!known.isCompletedExceptionally() && !found.containsAll(known.join())) {
                renewConnections();
              }
            });
  }

  /** Call it on the loop that is to have the connection. The result arrives there, later. */
  public CompletableFuture<ServerConnection> open(
      int loop, Credential credential, Map<String, String> parameters) {
    Map<String, String> all = new LinkedHashMap<>(parameters);
    all.put("user", credential.user());
    all.put("database", database);
    Opening.Startup startup = new Opening.Startup(0, all);
    EventLoop executor = threads.loops().get(loop);
    assert executor.inEventLoop();
    SslMode mode = config.sslMode();
    long openedIn = generation;
    return addresses()
        .handleAsync(
            (found, failure) -> {
              if (failure != null) {
                throw new CompletionException(failure);
              }
              return found;
            },
            executor)
        .thenCompose(found -> connect(executor, found, found.size()))
        .thenCompose(
            channel -> {
              InetSocketAddress address = (InetSocketAddress) channel.remoteAddress();
              return logIn(channel, mode.compareTo(SslMode.PREFER) >= 0, startup, credential)
                  .exceptionallyCompose(
                      failure -> {
                        boolean mayDiffer =
                            PgException.errorOf(failure).code().equals(PgError.NOT_AUTHORIZED)
                                || failure.getCause() instanceof SSLException;
                        if (!mayDiffer || (mode != SslMode.ALLOW && mode != SslMode.PREFER)) {
                          return CompletableFuture.failedFuture(failure);
                        }
                        return connect(executor, List.of(address), 1)
                            .thenCompose(
                                again -> logIn(again, mode == SslMode.ALLOW, startup, credential));
                      });
            })
        .thenApply(login -> new ServerConnection(config, connectQuery, login, openedIn));
  }

  /** Starts with the address that worked last, and tries each once. */
  private CompletableFuture<Channel> connect(
      EventLoop loop, List<InetSocketAddress> found, int tries) {
    int failed = failures.get();
    return Handshake.of(
            Loops.connect(loop, found.get(Math.floorMod(failed, found.size())), connectMs))
        .exceptionallyCompose(
            failure -> {
              failures.compareAndSet(failed, failed + 1);
              return tries > 1
                  ? connect(loop, found, tries - 1)
                  : CompletableFuture.failedFuture(failure);
            });
  }

  /** The JDK's TLS takes half a second to load, which a server without TLS is spared. */
  private SslContext tlsContext() {
    SslContext context = tls;
    if (context == null) {
      SslMode mode = config.sslMode();
      // As in libpq, "require" verifies the chain if a root certificate is given.
      boolean verify =
          mode.compareTo(SslMode.VERIFY_CA) >= 0
              || (mode == SslMode.REQUIRE && config.sslRootCert() != null);
      context = ClientTls.forPostgres(config.sslRootCert(), verify, mode == SslMode.VERIFY_FULL);
      tls = context;
    }
    return context;
  }

  private CompletableFuture<Handshake.Result> logIn(
      Channel channel, boolean askForTls, Opening.Startup startup, Credential credential) {
    Handshake.Tls wish =
        askForTls && config.sslMode() != SslMode.DISABLE
            ? new Handshake.Tls(
                () -> CompletableFuture.supplyAsync(this::tlsContext, threads.workers()),
                server,
                config.sslMode().compareTo(SslMode.REQUIRE) >= 0)
            : null;
    return Handshake.start(
        new ChannelDuplex(channel, MemoryBudget.UNLIMITED),
        wish,
        startup,
        new Login(credential, threads.workers()),
        connectMs);
  }

  /** Whether the server is there and says no, so that waiting would not help. */
  public static boolean isRefusal(PgError error) {
    return !error.code().startsWith("08")
        && !error.code().startsWith("57")
        && !error.code().startsWith("53");
  }
}
