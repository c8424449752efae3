package dev.pgquiver.pool.backend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.Timeouts;
import dev.pgquiver.pool.backend.Health.State;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import io.netty.channel.EventLoop;
import java.util.ArrayDeque;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks a backend whether it is up, in recovery or behind. Confined to the monitor loop. */
final class HealthCheck {
  private static final Logger LOG = LoggerFactory.getLogger(HealthCheck.class);
  private static final long MAX_BACK_OFF_MS = 2_000;
  private static final int MAX_SAMPLES = 10_000;
  private static final String CHECK =
      """
      SELECT pg_is_in_recovery(),
        CASE WHEN pg_is_in_recovery() THEN coalesce(pg_last_wal_replay_lsn(), '0/0') ELSE pg_current_wal_flush_lsn() END - '0/0',
        CASE WHEN pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn()
          THEN coalesce(extract(epoch FROM now() - pg_last_xact_replay_timestamp()) * 1000, 0) ELSE 0 END::bigint\
      """;

  /** Where the primary's log stood at some time. */
  private record Sample(long time, long position) {}

  final BackendDatabase backend;
  final MonitorConnection monitor;
  private final String pool;
  private final EventLoop loop;
  private final Supplier<@Nullable BackendDatabase> shardPrimary;
  private final Runnable changed;
  private final ArrayDeque<Sample> unreplayed = new ArrayDeque<>();
  private boolean checking;
  private long checkedAt = System.nanoTime();
  private int failures;

  /** {@code changed} runs after each finding that can change where claims go. */
  HealthCheck(
      String pool,
      MonitorConnection monitor,
      EventLoop loop,
      Supplier<@Nullable BackendDatabase> shardPrimary,
      Runnable changed) {
    this.pool = pool;
    this.backend = monitor.backend;
    this.monitor = monitor;
    this.loop = loop;
    this.shardPrimary = shardPrimary;
    this.changed = changed;
  }

  void tick(PoolConfig config, long now) {
    assert loop.inEventLoop();
    Timeouts timeouts = config.timeouts();
    if (backend.isDrained()) {
      monitor.close();
      return;
    }
    if (checking) {
      if (Timeouts.passed(timeouts.connectMs(), now - checkedAt)) {
        monitor.abort();
      }
      return;
    }
    long interval =
        failures == 0
            ? timeouts.healthCheckMs()
            : Math.min(MAX_BACK_OFF_MS, 100L << Math.min(failures, 5));
    if ((backend.takeCheckRequest() || Timeouts.passed(interval, now - checkedAt)) && canCheck()) {
      checking = true;
      checkedAt = now;
      check(config.maxReplicaLagMs());
    }
  }

  private boolean canCheck() {
    boolean can = monitor.canLogIn();
    if (!can) {
      // A client's login may bring a usable password at any moment.
      backend.requestCheck();
    }
    return can;
  }

  private void check(long maxLagMs) {
    monitor
        .get()
        .thenCompose(server -> server.ask(CHECK))
        .thenApply(rows -> read(rows.get(0)))
        .whenComplete(
            (health, failure) -> {
              checking = false;
              failures = failure == null ? 0 : failures + 1;
              publish(failure == null ? health : failed(PgException.errorOf(failure)), maxLagMs);
            });
  }

  private Health failed(PgError error) {
    boolean answered = BackendDatabase.isRefusal(error) || error.code().startsWith("53");
    monitor.abort();
    if (!answered) {
      monitor.abortRetained();
    }
    return Health.without(answered ? State.UNKNOWN : State.DOWN, error.message());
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
    BackendDatabase named = shardPrimary.get();
    BackendDatabase primary = named != null && named.health().state() == State.UP ? named : null;
    if (primary != null && unreplayed.size() < MAX_SAMPLES) {
      boolean firstLook = backend.health().state() != State.UP;
      unreplayed.add(
          new Sample(
              now - (firstLook ? MILLISECONDS.toNanos(ownEstimateMs) : 0),
              primary.health().walPosition()));
    }
    unreplayed.removeIf(sample -> sample.position <= position);
    return !unreplayed.isEmpty()
        ? NANOSECONDS.toMillis(now - unreplayed.getFirst().time)
        : primary == null ? ownEstimateMs : 0;
  }

  private void publish(Health health, long maxLagMs) {
    Health before = backend.health();
    if (!backend.isInService() || loop.isShuttingDown()) {
      return;
    }
    backend.setHealth(health);
    if (health.problem() != null
        && (before.problem() == null || before.state() != health.state())) {
      LOG.warn(
          "Backend {} of pool {} fails its check: {}",
          backend.name(),
          pool,
          health.problem().replaceAll("\\p{Cntrl}", " "));
    } else if (health.problem() == null && before.problem() != null) {
      LOG.info("Backend {} of pool {} is up again", backend.name(), pool);
    }
    if (health.state() == State.DOWN && before.state() != State.DOWN) {
      backend.renewConnections();
    }

    if (before.state() != health.state()
        || before.inRecovery() != health.inRecovery()
        || (before.lagMs() > maxLagMs) != (health.lagMs() > maxLagMs)) {
      changed.run();
    }
  }
}
