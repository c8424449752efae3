package dev.pgquiver.appliance.pool;

import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.LOGINS_CHANGED;
import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.DatabaseServer;
import dev.pgquiver.appliance.backend.ServerBudget;
import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.Settings;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Knows whether a backend still admits a login, and with what, from real logins. Those of pooled
 * connections count. While clients come and none of those is recent, it logs in and leaves again.
 * Any thread may use it.
 */
final class LoginChecks {
  /** A login that PostgreSQL has accepted admits clients of the same role for this long. */
  private static final long VALID_NANOS = SECONDS.toNanos(4);

  /** A client that finds a login this old starts another, and does not wait for it. */
  private static final long RENEWAL_NANOS = SECONDS.toNanos(3);

  private static final int MAX_PARAMETER_SETS = 256;
  private static final int MAX_RUNNING = 4;
  private static final PgError BUSY =
      PgError.error(
          PgError.TOO_MANY_CONNECTIONS,
          MAX_RUNNING + " logins with other startup parameters are being checked");

  final BackendDatabase backend;

  /** That of a login without startup parameters, as pooled connections make it. */
  final LoginCheck plain = new LoginCheck(Settings.NONE);

  private final PoolContext pool;
  private final ServerLogin login;
  private final Runnable forgetGreetings;
  private final Consumer<@Nullable PgError> answered;
  private final AtomicInteger running = new AtomicInteger();
  private @Nullable Cache<Settings, LoginCheck> others;
  private Credential credential;
  private long generation;
  private volatile long reloadSeen;
  private long doubtedAt = System.nanoTime() - VALID_NANOS;

  /** {@code answered} hears of each refusal that a login of its own gets, or null for a yes. */
  LoginChecks(
      PoolContext pool,
      ServerLogin login,
      BackendDatabase backend,
      Runnable forgetGreetings,
      Consumer<@Nullable PgError> answered) {
    this.pool = pool;
    this.login = login;
    this.backend = backend;
    this.forgetGreetings = forgetGreetings;
    this.answered = answered;
    this.credential = login.credential;
    this.reloadSeen = backend.server().reloadedAt();
    this.generation = backend.generation();
  }

  /** The time of the oldest login that can vouch for a client who comes now. */
  synchronized long notBefore(long now) {
    if (generation != backend.generation() || !credential.hasSecretOf(login.credential)) {
      generation = backend.generation();
      credential = login.credential;
      doubtedAt = now;
    }
    long age = Math.min(now - doubtedAt, now - backend.server().loginsDoubtedAt());
    return now - Math.max(0, Math.min(VALID_NANOS, age));
  }

  /** The latest defaults, if a login has shown any. */
  @Nullable LoginDefaults defaults() {
    LoginState state = plain.state();
    return state == null ? null : state.defaults();
  }

  /** The check that a client with these settings needs besides the plain one; else that one. */
  LoginCheck checkFor(Settings startup) {
    LoginState state = plain.state();
    if (state == null || startup == Settings.NONE) {
      return plain;
    }
    // A login trigger can read any of them.
    Map<String, String> decisive = new HashMap<>(startup.values());
    if (state.trigger() == LoginState.Trigger.NONE) {
      decisive
          .keySet()
          .removeIf(
              name -> !SettingNames.isRoleOrUser(name) && !state.defaults().isPrivileged(name));
    }
    return decisive.isEmpty() ? plain : others().get(Settings.of(decisive), LoginCheck::new);
  }

  private synchronized Cache<Settings, LoginCheck> others() {
    if (others == null) {
      others =
          Caffeine.newBuilder().maximumSize(MAX_PARAMETER_SETS).executor(Runnable::run).build();
    }
    return others;
  }

  boolean mayLogIn() {
    return backend.isInService() && !backend.isAway() && !login.retired && !pool.gate().isPaused();
  }

  void renewIfOld(LoginCheck check, int loop, long now) {
    if (check.isOlderThan(now - RENEWAL_NANOS) && !check.isFutile(now) && mayLogIn()) {
      renew(check, loop);
    }
  }

  /**
   * Logs in once after a reload, so that open sessions which later keep a value keep the reloaded
   * one. A server's logins take turns, and none takes the place of another connection.
   */
  void followReload(int loop) {
    DatabaseServer server = backend.server();
    long reloadedAt = server.reloadedAt();
    if (reloadedAt != reloadSeen
        && mayLogIn()
        && !server.budget().quota().isFull()
        && server.followingReload.compareAndSet(false, true)) {
      reloadSeen = reloadedAt;
      (plain.isOlderThan(reloadedAt) ? renew(plain, loop) : completedFuture(null))
          .thenRun(() -> server.followingReload.set(false));
    }
  }

  /** Completes, on any thread, when the server has been asked or cannot be. It never fails. */
  CompletableFuture<Void> renew(LoginCheck check, int loop) {
    if (pool.loops().get(loop).isShuttingDown()) {
      return new CompletableFuture<>();
    }
    return check.join(
        done ->
            pool.loops()
                .get(loop)
                .schedule(
                    () -> logIn(check, loop).whenComplete((state, failure) -> done.complete(null)),
                    check.pauseNanos(System.nanoTime()),
                    NANOSECONDS));
  }

  private CompletableFuture<?> logIn(LoginCheck check, int loop) {
    if (!mayLogIn()) {
      return completedFuture(null);
    }
    if (check != plain && running.get() >= MAX_RUNNING) {
      check.noteUnanswered(BUSY, false);
      return completedFuture(null);
    }
    running.incrementAndGet();
    long began = System.nanoTime();
    return backend
        .openOwn(loop, login.credential, check.parameters.values())
        .thenCompose(
            server ->
                read(server, check.parameters, false)
                    .whenComplete((state, failure) -> server.leave()))
        .whenComplete(
            (state, failure) -> {
              running.decrementAndGet();
              if (failure == null) {
                noteAccepted(check, began, state);
                answered.accept(null);
              } else if (ServerBudget.isExhausted(failure)) {
                check.noteUnanswered(PgException.errorOf(failure), false);
              } else if (noteFailed(check, began, PgException.errorOf(failure)) && check == plain) {
                answered.accept(PgException.errorOf(failure));
              }
            });
  }

  /** Reads what the login has left. On a {@code pooled} connection, the connect query runs too. */
  CompletableFuture<LoginState> read(ServerConnection server, Settings startup, boolean pooled) {
    // Nothing ticks a connection that is in no pool.
    Future<?> limit =
        server
            .channel
            .eventLoop()
            .schedule(server::abort, ServerConnection.OWN_QUERY_LIMIT_MS, MILLISECONDS);
    LoginDefaults known = defaults();
    String query = backend.connectQuery();
    LoginReader reader = new LoginReader(server, startup);
    return reader
        .read(known == null ? Set.of() : known.watched())
        .thenCompose(
            read ->
                query != null && (pooled || reader.hasTriggered())
                    ? server.ask(query)
                    : completedFuture(null))
        .thenCompose(rows -> reader.finish())
        .whenComplete((state, failure) -> limit.cancel(false));
  }

  /** Returns the same with the defaults that the backend's logins share, if it has those. */
  synchronized LoginState noteAccepted(LoginCheck check, long began, LoginState found) {
    LoginState before = check.state();
    if (before != null && check.isSuperseded(began)) {
      return before.defaults().isSameAs(found.defaults()) ? found.with(before.defaults()) : found;
    }
    LoginState state =
        before == null || check != plain
            ? found
            : found.with(before.defaults().followedBy(found.defaults()));
    boolean greetsOtherwise = before != null && before.reported() != state.reported();
    check.noteAccepted(began, state);
    // What a trigger or the connect query makes of the limit is read from pooled connections.
    if (check == plain
        && state.trigger() == LoginState.Trigger.NONE
        && backend.connectQuery() == null) {
      login.idleLimitMs = state.defaults().idleLimitMs();
    }
    if (greetsOtherwise && check != plain) {
      forgetGreetings.run();
    }
    if (greetsOtherwise) {
      pool.invalidations().accept(LOGINS_CHANGED.inPool(pool.name()));
    }
    return state;
  }

  /** Of a login with these parameters, which hide its defaults for them. */
  LoginState asIfPlain(LoginState found, Settings startup) {
    LoginDefaults known = defaults();
    if (known == null) {
      return found;
    }
    LoginDefaults seen = found.defaults().withThoseOf(known, startup.values().keySet());
    return found.with(known.isSameAs(seen) ? known : seen);
  }

  /** Returns whether PostgreSQL has refused the login. */
  boolean noteFailed(LoginCheck check, long began, PgError cause) {
    PgError error =
        PgError.error(cause.code(), "backend \"" + backend.name() + "\": " + cause.message());
    if (cause.equals(Credential.NO_KEY_YET)) {
      // The server has the very password that the pool has, as in the middle of a rotation.
      check.noteAccepted(began, null);
    } else if (!BackendDatabase.isRefusal(cause)) {
      check.noteUnanswered(error, BackendDatabase.isAnswer(cause));
    } else {
      if (check.noteRefused(began, error)) {
        pool.invalidations().accept(LOGINS_CHANGED.inPool(pool.name()));
      }
      return true;
    }
    return false;
  }
}
