package dev.pgquiver.appliance.pool;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.appliance.backend.MonitorConnection;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.LoginSecret;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.UserConfig;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.time.Duration;
import java.util.Comparator;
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

  private final String pool;
  private final Journal journal;
  private final EventLoop loop;
  private final LoginSecret secret;
  private final Supplier<MonitorConnection> monitor;
  private final Supplier<Stream<Credential>> inUse;
  private final Runnable used;
  private final Cache<String, CompletableFuture<Optional<Credential>>> lookups =
      Caffeine.newBuilder()
          .maximumSize(10_000)
          .expireAfterWrite(LOOKUP_LIFETIME)
          .executor(Runnable::run)
          .build();
  private volatile Map<String, Credential> listed = Map.of();
  private volatile PoolConfig config;
  private volatile boolean borrowed;

  /** The listed users, first those whom a server is likeliest to know. */
  private volatile List<Credential> monitorLogins = List.of();

  private int pendingLookups;
  private long lookedUpAt;
  private volatile @Nullable String lookupProblem;

  /**
   * {@code inUse} gives the credentials with which the pool logs in to servers. {@code used} runs
   * when a login needs a server.
   */
  Users(
      String pool,
      PoolConfig config,
      Threads threads,
      LoginSecret secret,
      Supplier<MonitorConnection> monitor,
      Supplier<Stream<Credential>> inUse,
      Runnable used) {
    this.used = used;
    this.config = config;
    this.pool = pool;
    this.journal = threads.journal();
    this.loop = threads.monitorLoop();
    this.secret = secret;
    this.monitor = monitor;
    this.inUse = inUse;
  }

  /** A pool that the wildcard made has its credentials, which hold the keys that logins yield. */
  void configure(PoolConfig next, @Nullable Users wildcard) {
    Map<String, Credential> credentials = new LinkedHashMap<>();
    for (UserConfig user : wildcard == null ? next.users() : List.<UserConfig>of()) {
      Credential known = listed.get(user.name());
      if (!next.looksUp(user)) {
        credentials.put(
            user.name(),
            credentialOf(user, known != null && borrowed ? known.copy() : known, secret));
      }
    }
    borrowed = wildcard != null;
    listed = wildcard == null ? credentials : wildcard.listed;
    config = next;
    monitorLogins =
        wildcard != null
            ? wildcard.monitorLogins
            : next.users().stream()
                .filter(user -> !next.looksUp(user))
                .sorted(
                    Comparator.comparing((UserConfig user) -> user.serverUser() != null)
                        .thenComparing(UserConfig::turnedAway))
                .map(user -> requireNonNull(listed(user.name())))
                .toList();
    lookups.invalidateAll();
  }

  /** {@code known} is what the user had before. */
  public static Credential credentialOf(
      UserConfig user, @Nullable Credential known, LoginSecret secret) {
    Credential current = secret.credential(user.name(), user.password(), known);
    String previous = user.previousPassword();
    current.accompany(
        previous == null ? null : secret.credential(user.name(), previous, known),
        user.serverPasswordFile());
    return current;
  }

  /** Whether a client that has shown this password will be refused once the rotation is over. */
  public boolean isPrevious(Credential shown) {
    Credential current = listed(shown.user());
    Credential previous = current == null ? null : current.previous();
    return previous != null && previous.hasSecretOf(shown);
  }

  public @Nullable Credential listed(String name) {
    return listed.get(name);
  }

  /** Fails if the auth query cannot run. */
  public CompletableFuture<Optional<Credential>> find(String name) {
    UserConfig user = config.user(name);
    PoolConfig.AuthQuery auth = config.authQuery();
    if (auth == null || (user != null && (!config.looksUp(user) || !user.mayLogIn()))) {
      return CompletableFuture.completedFuture(
          Optional.ofNullable(user != null && user.mayLogIn() ? listed(name) : null));
    }
    CompletableFuture<Optional<Credential>> mine = new CompletableFuture<>();
    CompletableFuture<Optional<Credential>> running = lookups.asMap().putIfAbsent(name, mine);
    if (running != null) {
      return running;
    }
    used.run();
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
                            isMistyped(failure)
                                ? failure
                                : new PgException(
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
    lookedUpAt = System.nanoTime();
    // Whether the role may log in is asked apart, so that it holds for an operator's query too.
    return monitor
        .get()
        .useWhenBack(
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
        .whenComplete((found, failure) -> noteLookup(failure));
  }

  private boolean isMistyped(Throwable failure) {
    return borrowed && PgException.errorOf(failure).code().equals(PgError.UNKNOWN_DATABASE);
  }

  private void noteLookup(@Nullable Throwable failure) {
    pendingLookups--;
    PoolConfig.AuthQuery auth = config.authQuery();
    // In the wildcard's own database, such a query is only tried for databases that do not exist.
    boolean optional = pool.equals(Config.WILDCARD) && auth != null && auth.followsClient();
    String problem =
        failure == null || optional || isMistyped(failure)
            ? null
            : PgException.errorOf(failure).message();
    if ((problem == null) != (lookupProblem == null)) {
      journal.note(
          Event.about(
              pool,
              "the auth query",
              problem == null ? "auth_query.recover" : "auth_query.fail",
              problem == null ? Event.Outcome.OK : Event.Outcome.FAILED,
              problem));
    }
    lookupProblem = problem;
  }

  /** Why the auth query failed when it last ran. */
  public @Nullable String lookupProblem() {
    return config.authQuery() == null ? null : lookupProblem;
  }

  /** A failing auth query is tried again, so that its repair shows without a login. */
  void tick(long now) {
    PoolConfig.AuthQuery auth = config.authQuery();
    if (auth == null) {
      lookupProblem = null;
    } else if (lookupProblem != null
        && !monitor.get().isAway()
        && pendingLookups == 0
        && now - lookedUpAt > LOOKUP_LIFETIME.toNanos()) {
      lookUp(auth.query(), auth.user());
    }
  }

  @Override
  public @Nullable Credential forMonitor(int attempt) {
    List<Credential> usable = usableByMonitor();
    return usable.isEmpty() ? null : usable.get(Math.floorMod(attempt, usable.size()));
  }

  @Override
  public int monitorCandidates() {
    return usableByMonitor().size();
  }

  private List<Credential> usableByMonitor() {
    PoolConfig.AuthQuery auth = config.authQuery();
    String fixed = auth != null ? auth.user() : config.serverUser();
    if (fixed != null) {
      return Stream.ofNullable(listed(fixed)).toList();
    }
    List<Credential> usable =
        monitorLogins.stream().filter(Credential::canLogIn).limit(MAX_MONITOR_CANDIDATES).toList();
    return usable.isEmpty() ? inUse.get().filter(Credential::canLogIn).toList() : usable;
  }

  @Override
  public boolean suitsMonitor(String user) {
    PoolConfig.AuthQuery auth = config.authQuery();
    return auth == null || auth.user().equals(user);
  }
}
