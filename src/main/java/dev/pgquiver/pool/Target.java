package dev.pgquiver.pool;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.auth.Login;
import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.config.BackendConfig.SslMode;
import dev.pgquiver.protocol.Opening;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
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
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** A database on a PostgreSQL server: how to reach it, and how it was when last checked. */
public final class Target {
  private static final long RESOLVE_EVERY_NANOS = SECONDS.toNanos(5);

  /** {@code UNKNOWN} means that it has not been checked, or that the check could not log in. */
  public enum State {
    UNKNOWN,
    UP,
    DOWN
  }

  public record Health(
      State state, boolean inRecovery, long lagMs, long walPosition, @Nullable String problem) {
    static Health without(State state, @Nullable String problem) {
      return new Health(state, false, 0, 0, problem);
    }
  }

  private final Services services;
  private final String database;
  private final @Nullable String connectQuery;
  private final Supplier<Long> connectMs;
  private final HostPort server;
  private final AtomicInteger generation = new AtomicInteger();
  private final AtomicInteger failures = new AtomicInteger();
  private volatile CompletableFuture<List<InetSocketAddress>> addresses;
  private volatile long resolvedAt = System.nanoTime();
  private volatile @Nullable SslContext tls;

  volatile BackendConfig config;
  volatile Health health = Health.without(State.UNKNOWN, null);
  volatile boolean drained;
  volatile boolean retired;
  final Monitor monitor;

  Target(Pool pool, BackendConfig config, String database, @Nullable String connectQuery) {
    this.services = pool.services;
    this.config = config;
    this.database = database;
    this.connectQuery = connectQuery;
    this.connectMs = () -> pool.config().timeouts().connectMs();
    this.server = new HostPort(config.host(), config.port());
    this.addresses = CompletableFuture.supplyAsync(this::prepare, services.workers());
    this.monitor = new Monitor(pool, this);
  }

  private List<InetSocketAddress> prepare() {
    SslMode mode = config.sslMode();
    if (tls == null && mode != SslMode.DISABLE) {
      // As in libpq, "require" verifies the chain if a root certificate is given.
      boolean verify =
          mode.compareTo(SslMode.VERIFY_CA) >= 0
              || (mode == SslMode.REQUIRE && config.sslRootCert() != null);
      tls = ClientTls.forPostgres(config.sslRootCert(), verify, mode == SslMode.VERIFY_FULL);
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

  /** Whether it takes writes, by its configured role or, for auto, by its last check. */
  public boolean isPrimary() {
    BackendConfig.Role role = config.role();
    return role == BackendConfig.Role.PRIMARY
        || (role == BackendConfig.Role.AUTO && health.state == State.UP && !health.inRecovery);
  }

  @Nullable String connectQuery() {
    return connectQuery;
  }

  /** Has every connection replaced as soon as it is free. */
  void renewConnections() {
    generation.incrementAndGet();
  }

  boolean isStale(ServerConnection connection) {
    return retired || drained || connection.generation != generation.get();
  }

  /** Follows the host name. If DNS fails, the addresses that it last gave stay in use. */
  void resolveAgain(long now) {
    CompletableFuture<List<InetSocketAddress>> known = addresses;
    if (!known.isDone() || now - resolvedAt < RESOLVE_EVERY_NANOS) {
      return;
    }
    resolvedAt = now;
    CompletableFuture.supplyAsync(this::prepare, services.workers())
        .thenAccept(
            found -> {
              addresses = CompletableFuture.completedFuture(found);
              if (!known.isCompletedExceptionally() && !found.containsAll(known.join())) {
                renewConnections();
              }
            });
  }

  /** Opens a connection on a loop, where the result also arrives. */
  public CompletableFuture<ServerConnection> open(
      int loop, Credential credential, Map<String, String> parameters) {
    Map<String, String> all = new LinkedHashMap<>(parameters);
    all.put("user", credential.user());
    all.put("database", database);
    Opening.Startup startup = new Opening.Startup(0, all);
    EventLoop executor = services.loops().get(loop);
    SslMode mode = config.sslMode();
    int openedIn = generation.get();
    return addresses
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
        .thenApply(login -> new ServerConnection(this, login, openedIn, loop));
  }

  /** Starts with the address that worked last, and tries each once. */
  private CompletableFuture<Channel> connect(
      EventLoop loop, List<InetSocketAddress> found, int tries) {
    int failed = failures.get();
    return Handshake.of(
            Loops.connect(loop, found.get(Math.floorMod(failed, found.size())), connectMs.get()))
        .exceptionallyCompose(
            failure -> {
              failures.compareAndSet(failed, failed + 1);
              return tries > 1
                  ? connect(loop, found, tries - 1)
                  : CompletableFuture.failedFuture(failure);
            });
  }

  private CompletableFuture<Handshake.Result> logIn(
      Channel channel, boolean askForTls, Opening.Startup startup, Credential credential) {
    SslContext context = tls;
    Handshake.Tls wish =
        askForTls && context != null
            ? new Handshake.Tls(context, server, config.sslMode().compareTo(SslMode.REQUIRE) >= 0)
            : null;
    return Handshake.start(
        channel, wish, startup, new Login(credential, services.workers()), connectMs.get());
  }

  /** Whether the server is there and says no, so that waiting would not help. */
  static boolean isRefusal(PgError error) {
    return !error.code().startsWith("08")
        && !error.code().startsWith("57")
        && !error.code().startsWith("53");
  }
}
