package dev.pgquiver.server;

import dev.pgquiver.pool.PoolStats;
import dev.pgquiver.pool.Traffic;
import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.session.SessionObserver;
import dev.pgquiver.shortcut.Rule;
import dev.pgquiver.sql.Sql;
import org.jspecify.annotations.Nullable;

/** Writes what a session does into its own trail and its pool's counters. */
final class SessionRecorder implements SessionObserver {
  private final Activity activity;
  private final PoolStats stats;
  private final Traffic traffic;
  private boolean pinned;

  SessionRecorder(Activity activity, PoolStats stats, int loop) {
    this.activity = activity;
    this.stats = stats;
    this.traffic = stats.on(loop);
  }

  Traffic traffic() {
    return traffic;
  }

  void lent(ServerConnection server, long now) {
    activity.lend(server, now);
    traffic.waits.record(now - activity.waitingSince);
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
  public void started(Sql sql, long now) {
    activity.start(sql, now);
  }

  @Override
  public void finished(long nanos, @Nullable String errorCode, long now) {
    traffic.queries.record(nanos);
    activity.finish(nanos, errorCode, now);
  }

  @Override
  public void answered(Sql sql, long now) {
    activity.note(sql, now);
  }

  @Override
  public void transactionEnded(long nanos) {
    traffic.transactions.record(nanos);
  }

  @Override
  public void roundTrip(Rule kind, boolean saved) {
    (saved ? traffic.tripsSaved : traffic.tripsMade)[kind.ordinal()]++;
    activity.countTrip(kind, saved);
  }
}
