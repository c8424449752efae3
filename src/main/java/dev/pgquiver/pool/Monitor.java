package dev.pgquiver.pool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.config.Timeouts;
import dev.pgquiver.pool.Target.Health;
import dev.pgquiver.pool.Target.State;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one connection to a backend that no client holds. It checks health, and on the primary also
 * listens for notifications and looks up users. Confined to the first loop.
 */
final class Monitor {
  private static final Logger LOG = LoggerFactory.getLogger(Monitor.class);
  private static final long MAX_BACK_OFF_MS = 2_000;
  private static final int MAX_SAMPLES = 10_000;
  private static final Map<String, String> PARAMETERS =
      Map.of("application_name", "pgquiver monitor", "client_encoding", "UTF8");
  private static final String CHECK =
      """
      SELECT pg_is_in_recovery(),
        CASE WHEN pg_is_in_recovery() THEN coalesce(pg_last_wal_replay_lsn(), '0/0') ELSE pg_current_wal_flush_lsn() END - '0/0',
        CASE WHEN pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn()
          THEN coalesce(extract(epoch FROM now() - pg_last_xact_replay_timestamp()) * 1000, 0) ELSE 0 END::bigint\
      """;

  /** Where the primary's log stood at some time. */
  private record Sample(long time, long position) {}

  private final Pool pool;
  private final Target target;
  private final ArrayDeque<Sample> unreplayed = new ArrayDeque<>();
  private @Nullable CompletableFuture<ServerConnection> connection;
  private @Nullable Credential login;
  private volatile boolean soon = true;
  private boolean checking;
  private long checkedAt = System.nanoTime();
  private int failures;

  Monitor(Pool pool, Target target) {
    this.pool = pool;
    this.target = target;
  }

  /** Any thread may call this. */
  void checkSoon() {
    soon = true;
  }

  void tick(long now) {
    target.resolveAgain(now);
    Timeouts timeouts = pool.config().timeouts();
    if (checking) {
      if (Timeouts.passed(timeouts.connectMs(), now - checkedAt)) {
        disconnect();
      }
      return;
    }
    long interval =
        failures == 0
            ? timeouts.healthCheckMs()
            : Math.min(MAX_BACK_OFF_MS, 100L << Math.min(failures, 5));
    if (target.drained
        || !(soon || Timeouts.passed(interval, now - checkedAt))
        || pool.users.forMonitor(failures) == null) {
      return;
    }
    soon = false;
    checking = true;
    checkedAt = now;
    connection()
        .thenCompose(server -> server.ask(CHECK))
        .thenApply(rows -> read(rows.get(0)))
        .whenComplete(
            (health, failure) -> {
              checking = false;
              failures = failure == null ? 0 : failures + 1;
              if (failure == null) {
                publish(health);
              } else {
                disconnect();
                PgError error = PgException.errorOf(failure);
                boolean answered = Target.isRefusal(error) || error.code().startsWith("53");
                publish(Health.without(answered ? State.UNKNOWN : State.DOWN, error.message()));
              }
            });
  }

  /** The connection, which is opened if need be. */
  CompletableFuture<ServerConnection> connection() {
    CompletableFuture<ServerConnection> current = connection;
    Credential credential = pool.users.forMonitor(failures);
    boolean wrongUser =
        pool.config().authQuery() != null
            && login != null
            && credential != null
            && !login.user().equals(credential.user());
    if (current != null
        && (!current.isDone()
            || (!current.isCompletedExceptionally()
                && current.join().channel.isActive()
                && !target.isStale(current.join())
                && !wrongUser))) {
      return current;
    }
    disconnect();
    if (credential == null) {
      return CompletableFuture.failedFuture(
          new IOException("no user can log in to the backend yet"));
    }
    login = credential;
    connection =
        target
            .open(0, credential, PARAMETERS)
            .thenApply(
                server -> {
                  // Nothing that a user can create must be able to stand in for what our queries
                  // name.
                  server.run(List.of("SET search_path = pg_catalog, pg_temp"), answer -> {});
                  server.channel.closeFuture().addListener(closed -> checkSoon());
                  return server;
                });
    return connection;
  }

  private Health read(List<String> row) {
    boolean inRecovery = row.get(0).equals("t");
    long position = Long.parseLong(row.get(1));
    return new Health(
        State.UP,
        inRecovery,
        inRecovery ? lag(position, Long.parseLong(row.get(2))) : 0,
        position,
        null);
  }

  /**
   * How long ago the primary was seen past this position. Unlike the replica's own estimate, this
   * is right when it receives nothing, and after a quiet spell.
   */
  private long lag(long position, long ownEstimateMs) {
    long now = System.nanoTime();
    Target primary =
        pool.targets().stream()
            .filter(
                other ->
                    other.isPrimary()
                        && other.config.shard().equals(target.config.shard())
                        && other.health.state() == State.UP)
            .findFirst()
            .orElse(null);
    if (primary != null && unreplayed.size() < MAX_SAMPLES) {
      boolean firstLook = target.health.state() != State.UP;
      unreplayed.add(
          new Sample(
              now - (firstLook ? MILLISECONDS.toNanos(ownEstimateMs) : 0),
              primary.health.walPosition()));
    }
    unreplayed.removeIf(sample -> sample.position <= position);
    return !unreplayed.isEmpty()
        ? NANOSECONDS.toMillis(now - unreplayed.getFirst().time)
        : primary == null ? ownEstimateMs : 0;
  }

  private void publish(Health health) {
    Health before = target.health;
    if (target.retired || target.drained || pool.services.loops().get(0).isShuttingDown()) {
      return;
    }
    target.health = health;
    if (health.problem() != null
        && (before.problem() == null || before.state() != health.state())) {
      LOG.warn(
          "Backend {} of pool {} fails its check: {}",
          target.name(),
          pool.name(),
          health.problem().replaceAll("\\p{Cntrl}", " "));
    } else if (health.problem() == null && before.problem() != null) {
      LOG.info("Backend {} of pool {} is up again", target.name(), pool.name());
    }
    if (health.state() == State.DOWN && before.state() != State.DOWN) {
      target.renewConnections();
    }
    long limit = pool.config().maxReplicaLagMs();
    if (before.state() != health.state()
        || before.inRecovery() != health.inRecovery()
        || (before.lagMs() > limit) != (health.lagMs() > limit)) {
      pool.reroute();
    }
  }

  void disconnect() {
    if (connection != null) {
      connection.thenAccept(ServerConnection::close);
    }
    connection = null;
  }
}
