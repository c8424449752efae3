package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.usage.Figures;
import dev.pgquiver.appliance.usage.SlowQuery;
import dev.pgquiver.appliance.usage.UsageCollector;
import dev.pgquiver.appliance.usage.UsageCollector.Tally;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.EdgeInfo;
import dev.pgquiver.core.sql.Identifiers;
import dev.pgquiver.core.sql.Sql;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Shares a session's time out among its statements. A server reports only the end of a batch, so
 * the statements in one get equal parts, and the last of them gets its error.
 */
final class UsageMeter {
  /** A statement that a server has yet to answer. */
  private static final class Run {
    final Tally tally;
    final Sql sql;

    /** 0 if it only fetches more rows of an earlier call. */
    final int calls;

    final int batch;

    /** False for one that only begins or ends a transaction, and so yields to the others. */
    final boolean works;

    @Nullable Run next;

    Run(Tally tally, Sql sql, int calls, int batch) {
      this.tally = tally;
      this.sql = sql;
      this.calls = calls;
      this.batch = batch;
      this.works = !sql.isBegin() && sql.ending() == Sql.Ending.NONE;
    }
  }

  private final UsageCollector collector;
  private final Pool pool;
  private final SessionActivity activity;
  private @Nullable Run first;
  private @Nullable Run last;
  private @Nullable Tally prepared;
  private @Nullable Tally client;
  private @Nullable Object clientAsOf;
  private int clientRound;
  private int batches;
  private long waitNanos;

  /** The round trips that have yet to be put down to a statement. */
  private int trips;

  private long linkNanos;

  UsageMeter(UsageCollector collector, Pool pool, SessionActivity activity) {
    this.collector = collector;
    this.pool = pool;
    this.activity = activity;
  }

  void waited(long nanos) {
    waitNanos += nanos;
  }

  void crossed(long roundTripNanos) {
    trips++;
    linkNanos += roundTripNanos;
  }

  void hits(Sql sql, int count) {
    for (Figures figures : List.of(collector.figuresOf(tallyOf(sql)), ofClient())) {
      figures.calls += count;
      figures.hits += count;
    }
  }

  Tally started(Sql sql, int calls, int ahead) {
    Run run = new Run(tallyOf(sql), sql, calls, batches + ahead);
    if (last == null) {
      first = run;
    } else {
      last.next = run;
    }
    last = run;
    return run.tally;
  }

  /** The batch that ends next has only prepared this. */
  void prepared(Sql sql) {
    prepared = tallyOf(sql);
  }

  List<Sql> running() {
    return Stream.iterate(first, Objects::nonNull, run -> run.next).map(run -> run.sql).toList();
  }

  boolean isRunning() {
    return first != null;
  }

  /** It needed no server. */
  void answered(Sql sql) {
    add(collector.figuresOf(tallyOf(sql)), 1, 0, true, null);
    add(ofClient(), 1, 0, true, null);
    endWaits();
  }

  private void endWaits() {
    waitNanos = 0;
    trips = 0;
    linkNanos = 0;
  }

  /** {@code all} ends the later batches too. */
  void finished(long nanos, @Nullable String errorCode, boolean all) {
    int calls = 0;
    int working = 0;
    Run main = null;
    Run rest = first;
    for (; rest != null && (all || rest.batch - batches <= 0); rest = rest.next) {
      calls += rest.calls;
      working += rest.works ? 1 : 0;
      main = rest.works || working == 0 ? rest : main;
    }
    for (Run run = first; run != null && run != rest; run = run.next) {
      long share = run.works || run == main ? nanos / Math.max(1, working) : 0;
      add(collector.figuresOf(run.tally), run.calls, share, run == main, errorCode);
    }
    if (main == null && prepared != null) {
      add(collector.figuresOf(prepared), 0, nanos, true, errorCode);
    }
    add(ofClient(), calls, nanos, true, errorCode);
    if (Timeouts.passed(pool.config().log().slowMs(), nanos + waitNanos)) {
      noteSlow(nanos, errorCode, main, rest);
    }
    prepared = null;
    first = rest;
    last = rest == null ? null : last;
    endWaits();
    batches++;
  }

  private void add(
      Figures figures, int calls, long nanos, boolean main, @Nullable String errorCode) {
    figures.calls += calls;
    figures.serverNanos += nanos;
    if (nanos > 0 && calls > 0) {
      figures.spread.record(nanos);
    }
    if (main) {
      figures.waitNanos += waitNanos;
      figures.roundTrips += trips;
      figures.linkNanos += linkNanos;
      figures.errors += errorCode == null ? 0 : 1;
    }
  }

  /** The batch has the runs before {@code rest}. */
  private void noteSlow(
      long nanos, @Nullable String errorCode, @Nullable Run main, @Nullable Run rest) {
    List<String> keys = new ArrayList<>();
    for (Run run = first; run != null && run != rest; run = run.next) {
      if (run.works || run == main) {
        keys.add(run.tally.name());
      }
    }
    if (main == null && prepared != null) {
      keys.add(prepared.name());
    }
    EdgeInfo edge = activity.edge();
    collector.noteSlow(
        new SlowQuery(
            Instant.now(),
            pool.name(),
            activity.user(),
            application(),
            activity.id,
            edge == null ? null : edge.name(),
            keys.size(),
            keys.stream().distinct().limit(SlowQuery.MAX_KEYS).toList(),
            waitNanos / 1_000 / 1e3,
            nanos / 1_000 / 1e3,
            errorCode,
            main == null ? null : main.sql.traceId()));
  }

  /** What has not been answered will be sent again. */
  void released() {
    first = null;
    last = null;
    prepared = null;
    waitNanos = 0;
  }

  private Tally tallyOf(Sql sql) {
    return collector.ofStatement(pool.id, pool.name(), sql);
  }

  private Figures ofClient() {
    Object reported = activity.details.reported();
    if (client == null || clientAsOf != reported || clientRound != collector.round()) {
      client = collector.ofClient(pool.name(), activity.user(), application());
      clientAsOf = reported;
      clientRound = collector.round();
    }
    return collector.figuresOf(client);
  }

  private String application() {
    return Identifiers.truncate(activity.applicationName());
  }
}
