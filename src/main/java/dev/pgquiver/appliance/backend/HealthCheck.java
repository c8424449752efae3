package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.pgquiver.appliance.backend.Health.State;
import dev.pgquiver.appliance.backend.Probe.Finding;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.util.ArrayDeque;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps one backend's {@link Health}, from checks on its own connection or from those of another
 * pool on its server. Confined to the monitor loop.
 */
final class HealthCheck {
  private static final int MAX_SAMPLES = 10_000;

  /** Where the primary's log stood at some time. */
  private record Sample(long time, long position) {}

  /**
   * What a check needs of its pool. {@code changed} runs after each finding that can change where
   * claims go.
   */
  record Owner(
      String name,
      Supplier<PoolConfig> config,
      BooleanSupplier fromWildcard,
      IntFunction<@Nullable BackendDatabase> primary,
      Runnable changed) {}

  final BackendDatabase backend;
  final MonitorConnection monitor;
  private final Owner pool;
  private final EventLoop loop;
  private final Journal journal;
  private final Probe probe = new Probe();
  private final ArrayDeque<Sample> unreplayed = new ArrayDeque<>(0);

  /** The {@link #sharingKey} under which it shares its checks. */
  Object enrolledAs = "";

  /** Whether its own login has worked since the pool was last changed. */
  boolean proven;

  /** Whether its last check differed from its server's, so that it goes on checking for itself. */
  boolean apart;

  /** Its own checks that have failed in a row, and whether the last was refused. */
  int failures;

  boolean refused;
  boolean checking;
  long checkedAt = System.nanoTime();
  private @Nullable PoolConfig provenFor;
  private BackendDatabase.@Nullable LogEnd aimedAt;

  HealthCheck(Owner pool, MonitorConnection monitor, Threads threads) {
    this.pool = pool;
    this.backend = monitor.backend;
    this.monitor = monitor;
    this.loop = threads.monitorLoop();
    this.journal = threads.journal();
  }

  /**
   * A check that can fail for a cause of its own, such as its TLS settings, speaks for no other.
   */
  Object sharingKey() {
    return List.of(backend.server(), backend.config().route(), config().timeouts().connectMs());
  }

  PoolConfig config() {
    return pool.config.get();
  }

  boolean isFromWildcard() {
    return pool.fromWildcard.getAsBoolean();
  }

  boolean isActive() {
    return backend.isInService() && !backend.isAway();
  }

  /**
   * Returns whether the pool has been changed since this was last asked, which may have mended or
   * broken its login.
   */
  boolean takeChange() {
    PoolConfig now = config();
    boolean changed = now != provenFor;
    provenFor = now;
    proven &= !changed;
    return changed;
  }

  boolean canCheck() {
    boolean can = monitor.canLogIn();
    if (!can && backend.health() == Health.UNCHECKED) {
      backend.setHealth(Health.NO_LOGIN);
    }
    return can;
  }

  /**
   * {@code found} gets null if nothing was learnt, for a lack of room in the budget or since the
   * pool has let go. One that is {@code vouchedFor} by its server's check keeps its health if its
   * login only finds no room.
   */
  void run(boolean positions, boolean vouchedFor, long now, Consumer<@Nullable Finding> found) {
    checking = true;
    checkedAt = now;
    monitor
        .use(
            server -> {
              Future<?> limit =
                  loop.schedule(server::close, config().timeouts().connectMs(), MILLISECONDS);
              backend.server().watch.ask(server, config().timeouts().healthCheckMs(), now);
              return probe
                  .ask(server, positions, now)
                  .whenComplete((finding, failure) -> limit.cancel(false));
            })
        .whenComplete(
            (finding, failure) -> {
              checking = false;
              if (ServerBudget.isExhausted(failure) || !isActive() || loop.isShuttingDown()) {
                found.accept(null);
                return;
              }
              Finding result =
                  failure == null ? finding : Finding.failed(PgException.errorOf(failure));
              proven = result.isUp();
              refused = result.isRefusal();
              failures = proven ? 0 : failures + 1;
              if (!proven) {
                monitor.abort();
              }
              if (!vouchedFor || !result.isFull()) {
                adopt(result, true);
              }
              found.accept(result);
            });
  }

  void adopt(Finding finding, boolean own) {
    PgError failure = finding.failure();
    if (failure == null) {
      backend.logEnd = finding.inRecovery() ? replayed(finding.position()) : finding.logEnd();
      publish(
          new Health(
              State.UP,
              finding.inRecovery(),
              finding.inRecovery() ? lag(finding) : 0,
              finding.position(),
              finding.isReadOnly(backend.database()),
              null),
          own);
      return;
    }
    if (!finding.isRefusal()) {
      monitor.abortAll();
    }
    publish(
        Health.without(finding.isRefusal() ? State.UNKNOWN : State.DOWN, failure.message()), own);
  }

  /**
   * How long ago the primary was seen past this position. Unlike the replica's own estimate, this
   * is right when it receives nothing, and after a quiet spell.
   */
  private long lag(Finding replica) {
    long now = System.nanoTime();
    long ownEstimateMs = Math.max(0, replica.behindMs());
    BackendDatabase named = pool.primary.apply(backend.config().shard());
    Health primary = named == null ? Health.UNCHECKED : named.health();
    boolean comparable =
        primary.state() == State.UP
            && primary.walPosition() != Probe.UNKNOWN
            && replica.position() != Probe.UNKNOWN;
    if (comparable && unreplayed.size() < MAX_SAMPLES) {
      boolean firstLook = backend.health().state() != State.UP;
      unreplayed.add(
          new Sample(
              now - (firstLook ? MILLISECONDS.toNanos(ownEstimateMs) : 0), primary.walPosition()));
    }
    unreplayed.removeIf(
        sample -> sample.position <= replica.position() || replica.position() == Probe.UNKNOWN);
    return !unreplayed.isEmpty()
        ? NANOSECONDS.toMillis(now - unreplayed.getFirst().time)
        : comparable ? 0 : ownEstimateMs;
  }

  /**
   * A replica that is always a little behind never reaches the latest, so an earlier one is kept to
   * aim at.
   */
  private BackendDatabase.@Nullable LogEnd replayed(long position) {
    BackendDatabase primary = pool.primary.apply(backend.config().shard());
    BackendDatabase.LogEnd latest = primary == null || primary == backend ? null : primary.logEnd;
    BackendDatabase.LogEnd reached =
        Stream.of(latest, aimedAt, backend.logEnd)
            .filter(end -> end != null && end.position() <= position)
            .findFirst()
            .orElse(null);
    aimedAt = aimedAt == null || aimedAt.position() <= position ? latest : aimedAt;
    return reached;
  }

  private void publish(Health health, boolean own) {
    Health before = backend.health();
    long maxLagMs = config().maxReplicaLagMs();
    if (health.equals(before)) {
      return;
    }
    backend.setHealth(health);
    // The wildcard's own event stands for all the pools that it has made.
    if (!isFromWildcard() || (own && backend.existence() == BackendDatabase.Existence.FOUND)) {
      note(before, health);
    }
    if (health.state() == State.DOWN && before.state() != State.DOWN) {
      backend.renewConnections();
    }
    if (before.state() != health.state()
        || before.inRecovery() != health.inRecovery()
        || (before.lagMs() > maxLagMs) != (health.lagMs() > maxLagMs)) {
      pool.changed.run();
    }
  }

  private void note(Health before, Health now) {
    boolean wasFailing = before.problem() != null && before.isChecked();

    if (now.problem() != null && (!wasFailing || before.state() != now.state())) {
      journal.note(
          Event.about(
              pool.name,
              "backend " + backend.name(),
              "backend.fail",
              Event.Outcome.FAILED,
              now.problem()));
    } else if (now.problem() == null && wasFailing) {
      journal.note(
          Event.about(
              pool.name, "backend " + backend.name(), "backend.recover", Event.Outcome.OK, null));
    }
  }
}
