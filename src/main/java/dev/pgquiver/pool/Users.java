package dev.pgquiver.pool;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.AsyncCache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.auth.Credential;
import dev.pgquiver.auth.LoginSecret;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.UserConfig;
import dev.pgquiver.pool.backend.MonitorConnection;
import dev.pgquiver.pool.backend.Threads;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Who may log in to a pool: those that it lists, and those that its auth query finds. */
public final class Users implements MonitorConnection.Logins {
  public static final Duration LOOKUP_LIFETIME = Duration.ofSeconds(3);
  private static final int MAX_PENDING_LOOKUPS = 256;

  private static final int MAX_MONITOR_CANDIDATES = 16;
  private static final String IS_BARRED =
      "SELECT FROM pg_roles WHERE rolname = $1 AND (NOT rolcanlogin OR rolvaliduntil < now())";

  private final EventLoop loop;
  private final LoginSecret secret;
  private final Supplier<MonitorConnection> monitor;
  private final Supplier<Stream<Credential>> inUse;
  private final AsyncCache<String, Optional<Credential>> lookups =
      Caffeine.newBuilder().maximumSize(10_000).expireAfterWrite(LOOKUP_LIFETIME).buildAsync();
  private volatile Map<String, Credential> listed = Map.of();
  private volatile PoolConfig config;
  private int pendingLookups;

  /** {@code inUse} gives the credentials with which the pool logs in to servers. */
  Users(
      PoolConfig config,
      Threads threads,
      LoginSecret secret,
      Supplier<MonitorConnection> monitor,
      Supplier<Stream<Credential>> inUse) {
    this.config = config;
    this.loop = threads.monitorLoop();
    this.secret = secret;
    this.monitor = monitor;
    this.inUse = inUse;
  }

  /**
   * Takes the credentials that have the right password from {@code checker}, which checks this
   * pool's logins and so holds the keys that they yield.
   */
  void configure(PoolConfig next, Users checker) {
    Map<String, Credential> credentials = new LinkedHashMap<>();
    for (UserConfig user : next.users()) {
      String name = user.name();
      credentials.put(
          name, secret.credential(name, requireNonNull(user.password()), checker.listed(name)));
    }
    listed = credentials;
    config = next;
    lookups.synchronous().invalidateAll();
  }

  public @Nullable Credential listed(String name) {
    return listed.get(name);
  }

  /** Fails if the auth query cannot run. */
  public CompletableFuture<Optional<Credential>> find(String name) {
    UserConfig user = config.user(name);
    PoolConfig.AuthQuery auth = config.authQuery();
    if (user != null || auth == null) {
      return CompletableFuture.completedFuture(
          Optional.ofNullable(user != null && user.mayLogIn() ? listed(name) : null));
    }
    CompletableFuture<Optional<Credential>> mine = new CompletableFuture<>();
    CompletableFuture<Optional<Credential>> running = lookups.asMap().putIfAbsent(name, mine);
    if (running != null) {
      return running;
    }
    loop.execute(
        () ->
            lookUp(auth.query(), name)
                .whenComplete(
                    (found, failure) -> {
                      if (failure == null) {
                        mine.complete(found);
                      } else {
                        lookups.asMap().remove(name, mine);
                        mine.completeExceptionally(
                            new PgException(
                                PgError.CANNOT_CONNECT_NOW,
                                "the auth query of this pool failed ("
                                    + PgException.errorOf(failure).message()
                                    + "); check authQuery and the backend"));
                      }
                    }));
    return mine;
  }

  private CompletableFuture<Optional<Credential>> lookUp(String query, String name) {
    assert loop.inEventLoop();
    if (pendingLookups >= MAX_PENDING_LOOKUPS) {
      return CompletableFuture.failedFuture(
          new IOException("over " + MAX_PENDING_LOOKUPS + " look-ups are waiting"));
    }
    pendingLookups++;
    return monitor
        .get()
        .get()
        // Whether the role may log in is asked apart, so that it holds for an operator's query too.
        .thenCompose(
            server ->
                server
                    .ask(query, name)
                    .thenCombine(
                        server.ask(IS_BARRED, name),
                        (found, bars) ->
                            found.stream()
                                .filter(
                                    row ->
                                        bars.isEmpty() && row.size() >= 2 && !row.get(1).isEmpty())
                                .findFirst()
                                .map(row -> secret.credential(name, row.get(1), null))))
        .whenComplete((found, failure) -> pendingLookups--);
  }

  @Override
  public @Nullable Credential forMonitor(int attempt) {
    PoolConfig.AuthQuery auth = config.authQuery();
    String fixed = auth != null ? auth.user() : config.serverUser();
    if (fixed != null) {
      return listed(fixed);
    }
    List<Credential> usable =
        listed.values().stream()
            .filter(Credential::canLogIn)
            .limit(MAX_MONITOR_CANDIDATES)
            .toList();
    if (usable.isEmpty()) {
      usable = inUse.get().filter(Credential::canLogIn).toList();
    }
    return usable.isEmpty() ? null : usable.get(Math.floorMod(attempt, usable.size()));
  }

  @Override
  public boolean suitsMonitor(String user) {
    PoolConfig.AuthQuery auth = config.authQuery();
    return auth == null || auth.user().equals(user);
  }
}
