package dev.pgquiver.appliance.pool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.Health;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.Disposal;
import dev.pgquiver.core.state.LeftoverState;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Settings;
import io.netty.channel.EventLoop;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/**
 * Gives one session what a login of its own would have got: a refusal, or that moment's defaults.
 *
 * <p>No statement runs on a backend until a real login there, at most a few seconds older than the
 * client's, has been accepted. A client that cannot be checked when it comes, as in a pause, is
 * greeted from memory and checked before its first statement. Confined to the session's loop.
 */
public final class Admission {
  /** How long a login waits for a slot in a full budget, or for a first health check. */
  private static final long PATIENCE_MS = 1_000;

  private static final long HEALTH_POLL_MS = 10;
  private static final String ISOLATION = "default_transaction_isolation";

  /** The privileged settings that change what a statement does, not how it is logged or limited. */
  private static final Set<String> CHANGING_RESULTS =
      Set.of("session_replication_role", "lo_compat_privileges");

  private static final String OVER_ITS_LIMIT =
      """
      SET LOCAL search_path = pg_catalog, pg_temp;
      SELECT 1 FROM pg_roles r, pg_database d WHERE rolname = session_user AND datname = current_database()
        AND (rolconnlimit BETWEEN 0 AND (SELECT count(*) - 1 FROM pg_stat_activity WHERE usesysid = r.oid)
          OR datconnlimit BETWEEN 0 AND (SELECT count(*) - 1 FROM pg_stat_activity WHERE datid = d.oid AND usesysid IS NOT NULL))\
      """;

  /** The defaults with which the session has begun on a shard. */
  private record Kept(int shard, LoginPool login, LoginChecks source, LoginDefaults defaults) {}

  private final Pool pool;
  private final PoolUser user;
  private final Settings startup;
  private final int loop;
  private final EventLoop executor;
  private final long since = System.nanoTime();
  private final long notBefore;
  private final List<Kept> kept = new ArrayList<>(1);

  /** Servers with these defaults need no further look. */
  private @Nullable LoginDefaults passed;

  private Greetings greetings;
  private Settings triggered = Settings.NONE;
  private Object terms = Settings.NONE;

  public Admission(Pool pool, PoolUser user, Settings startup, int loop, EventLoop executor) {
    this.pool = pool;
    this.user = user;
    this.startup = startup;
    this.loop = loop;
    this.executor = executor;
    this.greetings = user.loginPool.greetings();
    pool.noteUse();
    LoginChecks checks = authority();
    this.notBefore = checks == null ? since : checks.notBefore(since);
  }

  private @Nullable LoginChecks authority() {
    BackendDatabase backend = pool.backends.authority(0);
    return backend == null ? null : user.loginPool.on(backend).checks;
  }

  /** What a server has reported to such a login. Application names are the caller's to fill in. */
  public @Nullable Reported greeting(Settings key) {
    return greetings.get(withTriggered(key));
  }

  public void noteGreeting(Settings key, Reported greeting) {
    greetings.put(withTriggered(key), greeting);
  }

  /** Adds what a login trigger gives this session, or has last given one like it. */
  private Settings withTriggered(Settings key) {
    LoginChecks checks = kept.isEmpty() ? authority() : null;
    LoginState state = checks == null ? null : checks.checkFor(startup).state();
    Map<String, String> values =
        new HashMap<>((state == null ? triggered : state.triggered()).values());
    values.keySet().removeIf(SettingNames::isCustom);
    if (values.isEmpty()) {
      return key;
    }
    key.values().forEach(values::putIfAbsent);
    return Settings.of(values);
  }

  /**
   * Whether the pool has yet to log in, so that the server which greets the client checks it too.
   */
  public boolean isFirst() {
    LoginChecks checks = authority();
    return checks == null || checks.plain.state() == null;
  }

  /** Equal for sessions to which RESET means the same. */
  public Object terms() {
    return terms;
  }

  /**
   * A digest of its defaults. Empty if its login has yet to be checked, or its transactions keep
   * one snapshot.
   */
  public String defaultsForCache(Settings settings) {
    Kept first = kept.isEmpty() ? null : kept.get(0);
    if (first == null || !isCurrent(first)) {
      return "";
    }
    String isolation = settings.values().getOrDefault(ISOLATION, first.defaults.valueOf(ISOLATION));
    return "read committed".equalsIgnoreCase(isolation) ? first.defaults.digest() : "";
  }

  /** The idle_session_timeout of its role and database. */
  public long idleLimitMs() {
    Kept first = kept.isEmpty() ? null : kept.get(0);
    LoginDefaults latest = first == null || !isCurrent(first) ? null : first.source.defaults();
    return first == null || latest == null || first.defaults.hasIdleLimitOf(latest)
        ? user.loginPool.login.idleLimitMs
        : first.defaults.idleLimitMs();
  }

  /**
   * Completes on the session's loop when the client may be greeted from memory, and fails if the
   * server refuses it.
   */
  public CompletableFuture<Void> await(SessionState session) {
    CompletableFuture<Void> done = new CompletableFuture<>();
    proceed(session, done);
    if (!done.isDone()) {
      long limitMs = Math.max(PATIENCE_MS, user.timeouts.connectMs());
      Future<?> limit = executor.schedule(() -> done.complete(null), limitMs, MILLISECONDS);
      Future<?> patience =
          executor.schedule(
              () -> {
                LoginChecks checks = authority();
                if (checks == null || checks.backend.server().budget().quota().isFull()) {
                  done.complete(null);
                }
              },
              PATIENCE_MS,
              MILLISECONDS);
      done.whenComplete(
          (admitted, refusal) -> {
            limit.cancel(false);
            patience.cancel(false);
          });
    }
    return done;
  }

  private void proceed(SessionState session, CompletableFuture<Void> done) {
    if (done.isDone()) {
      return;
    }
    LoginChecks checks = authority();
    long now = System.nanoTime();
    try {
      LoginCheck due = checks == null ? null : due(checks);
      if (checks == null && !pool.isPaused() && awaitsHealth()) {
        executor.schedule(() -> proceed(session, done), HEALTH_POLL_MS, MILLISECONDS);
      } else if (checks != null && due == null) {
        begin(checks, session);
        renewAhead(checks, now);
        done.complete(null);
      } else if (checks == null
          || due == null
          || !checks.mayLogIn()
          || due.isFutile(now)
          || checks.backend.health().state() == Health.State.DOWN) {
        done.complete(null);
      } else {
        checks.renew(due, loop).thenRunAsync(() -> proceed(session, done), executor);
      }
    } catch (PgException refusal) {
      done.completeExceptionally(refusal);
    }
  }

  private boolean awaitsHealth() {
    return pool.backends.all().stream()
        .anyMatch(backend -> backend.isInService() && !backend.health().isChecked());
  }

  /** Renews the login check ahead of time, so that a steady flow of clients never waits for it. */
  private void renewAhead(LoginChecks checks, long now) {
    checks.renewIfOld(checks.plain, loop, now);
    checks.renewIfOld(checks.checkFor(startup), loop, now);
  }

  /** The check that has yet to vouch for the session, if any. Throws the server's refusal. */
  private @Nullable LoginCheck due(LoginChecks checks) {
    if (!checks.plain.vouches(notBefore, since)) {
      return checks.plain;
    }
    if (!kept.isEmpty()) {
      return null;
    }
    LoginCheck own = checks.checkFor(startup);
    return own.vouches(notBefore, since) ? null : own;
  }

  /** The session takes what the latest login to this backend has left. */
  private void begin(LoginChecks checks, SessionState session) {
    LoginState latest = checks.plain.state();
    if (latest != null) {
      LoginDefaults defaults = latest.defaults();
      if (session.reported() == Reported.NONE) {
        greetings = user.loginPool.greetingsAfter(latest, checks.backend);
      }
      if (kept.isEmpty()) {
        LoginState own = checks.checkFor(startup).state();
        triggered = own == null ? Settings.NONE : own.triggered();
        terms = defaults;
        session.beginWith(triggered.values());
      }
      kept.add(new Kept(checks.backend.config().shard(), user.loginPool, checks, defaults));
    }
  }

  /**
   * Returns null if the session can use this loan, and then has the settings that keep its
   * defaults. Otherwise the loan has ended, and the result says on the session's loop when to claim
   * another; it fails if the session must end.
   *
   * @param waitingSince when the session first asked for a server for this transaction
   */
  public @Nullable CompletableFuture<Void> take(
      Loan loan, SessionState session, long waitingSince, long now) {
    PooledServer server = loan.pooled();
    if (server.connection.state.wouldLoseLoginState(session.tenure(), session.settings())
        || (server.connection.openedAt - notBefore < 0 && server.hangsOnOpaqueTrigger())) {
      loan.end(Disposal.CLOSE, now);
      return CompletableFuture.runAsync(() -> {}, executor);
    }
    if (server.login.defaults() == passed) {
      return null;
    }
    try {
      LoginCheck due = due(server.checks);
      if (due != null && !isLeftToReplay(due, server)) {
        requirePatience(due, waitingSince, now);
        return makeWayIfNeeded(loan, due, now)
            .thenCompose(ended -> server.checks.renew(due, loop))
            .thenRunAsync(() -> {}, executor);
      }
      keepDefaults(server, session);
      passed = server.login.defaults();
      return null;
    } catch (PgException refusal) {
      loan.end(Disposal.CLEAN, now);
      return CompletableFuture.failedFuture(refusal);
    }
  }

  /**
   * Ends the loan. It fails if the role or the database would be over its limit even without it.
   */
  private static CompletableFuture<Void> makeWayIfNeeded(Loan loan, LoginCheck due, long now) {
    PgError full = due.failure();
    if (!due.takeWantOfRoom() || full == null) {
      loan.end(Disposal.CLEAN, now);
      return CompletableFuture.completedFuture(null);
    }
    return loan.server()
        .ask(OVER_ITS_LIMIT)
        .handle(
            (rows, failure) -> {
              boolean inVain = rows != null && !rows.isEmpty();
              loan.end(inVain ? Disposal.CLEAN : Disposal.CLOSE, System.nanoTime());
              if (inVain) {
                throw new PgException(full);
              }
              return null;
            });
  }

  /** A role or a privileged setting is checked as well by giving it to a server that lacks it. */
  private static boolean isLeftToReplay(LoginCheck due, PooledServer server) {
    if (due == server.checks.plain || server.login.trigger() != LoginState.Trigger.NONE) {
      return false;
    }
    server.connection.state.note(LeftoverState.UNSEEN_STATE);
    return true;
  }

  private void requirePatience(LoginCheck due, long waitingSince, long now) {
    PgError failure = due.failure();
    if (failure != null && Timeouts.passed(user.timeouts.waitMs(), now - waitingSince)) {
      throw new PgException(
          failure.code(),
          "pool \"%s\" has been unable to check this login for %s (%s); check that backend"
              .formatted(pool.name(), Timeouts.inWords(user.timeouts.waitMs()), failure.message()));
    }
  }

  /** An operator who leads the pool elsewhere, or to another role, wants the defaults there. */
  private boolean isCurrent(Kept each) {
    return each.login == user.loginPool && !each.source.backend.isRetired();
  }

  private @Nullable Kept keptOn(int shard) {
    return kept.stream()
        .filter(each -> each.shard == shard && isCurrent(each))
        .findFirst()
        .orElse(null);
  }

  private void keepDefaults(PooledServer server, SessionState session) {
    int shard = server.backend.config().shard();
    if (keptOn(shard) == null) {
      begin(server.checks, session);
      kept.removeIf(each -> kept.size() > 1 && !isCurrent(each));
    }
    Kept mine = keptOn(shard);
    LoginDefaults theirs = server.login.defaults();
    if (mine == null || mine.defaults == theirs) {
      return;
    }
    if (mine.defaults.isOfDroppedRole() && !theirs.isOfDroppedRole()) {
      throw new PgException(
          PgError.NOT_AUTHORIZED,
          "role \""
              + mine.login.credential().user()
              + "\" was dropped and made anew; connect again");
    }
    Map<String, String> missing = new HashMap<>(mine.defaults.missingFrom(theirs));
    for (String name : CHANGING_RESULTS) {
      if (missing.containsKey(name) && theirs.isPrivileged(name)) {
        throw new PgException(
            PgError.ADMIN_SHUTDOWN,
            "the default of "
                + name
                + " has changed, and this session's role may not set the old one; connect again");
      }
    }
    missing.keySet().removeIf(name -> !theirs.maySet(name));
    session.keepDefaults(missing);
    terms = List.of(kept.get(0).defaults, session.startup());
  }
}
