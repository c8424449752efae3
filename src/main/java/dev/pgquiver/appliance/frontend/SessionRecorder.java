package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.PoolStats;
import dev.pgquiver.appliance.pool.Traffic;
import dev.pgquiver.appliance.usage.UsageCollector;
import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.session.SessionObserver;
import dev.pgquiver.core.session.SessionObserver.Count;
import dev.pgquiver.core.session.SessionStatus;
import dev.pgquiver.core.sql.Sql;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Writes what a session does into its own trail, its pool's counters and the usage figures. */
final class SessionRecorder implements SessionObserver {
  private final SessionActivity activity;
  private final PoolStats stats;
  private final Traffic traffic;
  private final UsageMeter usage;
  private boolean pinned;

  SessionRecorder(SessionActivity activity, Pool pool, int loop, UsageCollector collector) {
    this.activity = activity;
    this.stats = pool.stats;
    this.traffic = stats.on(loop);
    this.usage = new UsageMeter(collector, pool, activity);
  }

  Traffic traffic() {
    return traffic;
  }

  void lent(ServerConnection server, long now) {
    activity.lend(server, now);
    traffic.waits.record(now - activity.waitingSince);
    usage.waited(now - activity.waitingSince);
  }

  /** Without a server, its wait goes on until it has one. */
  void waitedForTurn(long nanos, boolean hasServer) {
    usage.waited(nanos);
    if (hasServer) {
      activity.lend(activity.server(), System.nanoTime());
    }
  }

  /** The statements that its server has yet to answer. */
  List<Sql> running() {
    return usage.running();
  }

  /** {@code errorCode} is set if that cuts off what the server was running. */
  void released(@Nullable String errorCode, long now) {
    if (errorCode != null && usage.isRunning()) {
      usage.finished(
          activity.state() == SessionStatus.ACTIVE ? now - activity.stateSince() : 0,
          errorCode,
          true);
    }
    usage.released();
    activity.lend(null, now);
  }

  void notePinned(boolean now) {
    if (now != pinned) {
      pinned = now;
      stats.pinned.addAndGet(now ? 1 : -1);
      traffic.pins += now ? 1 : 0;
    }
  }

  @Override
  public void count(Count what) {
    switch (what) {
      case CLIENT_PARSE -> traffic.clientParses++;
      case SERVER_PARSE -> traffic.serverParses++;
      case BIND -> traffic.binds++;
      case SERVER_ERROR -> traffic.serverErrors++;
      case POOLER_ERROR -> traffic.poolerErrors++;
    }
  }

  @Override
  public void announced(Sql sql) {
    activity.next = sql;
  }

  @Override
  public void started(Sql sql, int ahead, long now) {
    activity.start(sql, usage.started(sql, 1, ahead), ahead, now);
  }

  @Override
  public void resumed(Sql sql, int ahead, long now) {
    activity.start(sql, usage.started(sql, 0, ahead), ahead, now);
  }

  @Override
  public void finished(long nanos, @Nullable String errorCode, boolean last, long now) {
    traffic.queries.record(nanos);
    Sql onlyPrepared = usage.isRunning() ? null : activity.next;
    if (onlyPrepared != null && errorCode != null) {
      started(onlyPrepared, 0, now - nanos);
    } else if (onlyPrepared != null) {
      usage.prepared(onlyPrepared);
    }
    traffic.failedQueries += errorCode == null ? 0 : 1;
    usage.finished(nanos, errorCode, last);
    activity.finish(nanos, errorCode, now);
  }

  @Override
  public void refused(String errorCode) {
    long now = System.nanoTime();
    long since = activity.state() == SessionStatus.WAITING ? activity.stateSince() : now;
    traffic.poolerErrors++;
    traffic.refusedQueries++;
    if (activity.next != null && !usage.isRunning()) {
      started(activity.next, 0, since);
    }
    usage.waited(now - since);
    usage.finished(0, errorCode, true);
    usage.released();
    activity.endStatements(errorCode, now);
  }

  @Override
  public void answered(Sql sql, long now) {
    usage.answered(sql);
    activity.note(sql, now);
  }

  @Override
  public void transactionEnded(long nanos) {
    traffic.transactions.record(nanos);
  }

  @Override
  public void roundTrip(RequestKind kind, boolean saved) {
    (saved ? traffic.tripsSaved : traffic.tripsMade)[kind.ordinal()]++;
    activity.countTrips(kind, saved, 1);
    QuicConnection link = activity.client.link;
    if (!saved && link != null) {
      activity.linkNanos += link.roundTripNanos();
      usage.crossed(link.roundTripNanos());
    }
  }

  @Override
  public void hits(Sql sql, int count, long now) {
    traffic.tripsSaved[RequestKind.QUERY.ordinal()] += count;
    activity.countTrips(RequestKind.QUERY, true, count);
    usage.hits(sql, count);
  }
}
