package dev.pgquiver.core.readcache;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.sql.Sql;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What an appliance has learnt from one replication slot. Any thread may use it.
 *
 * <p>A commit counts from the first {@link Barrier} whose snapshot sees it, since until then a
 * query may still get the old rows.
 */
public final class ChangeLog {
  /** A table with so many commits in a row, each this soon after the last, is not worth caching. */
  private static final int BUSY_COMMITS = 5;

  private static final long BUSY_NANOS = MILLISECONDS.toNanos(100);

  /**
   * A look at the server, and the slot has delivered all that was committed before it.
   *
   * @param catalog the catalog's version; null if that was not looked at
   */
  public record Barrier(
      long number, long startedAt, Visibility snapshot, @Nullable String catalog) {}

  private record Commit(int xid, Set<Integer> relations) {}

  private static final class Activity {
    /** Whether a result has been stamped since it last changed. */
    boolean cached;

    int commits;
    long committedAt;
  }

  private final String origin;
  private final List<Commit> unseen = new ArrayList<>();
  private final Map<Long, Activity> activities = new HashMap<>();
  private final Map<Long, Long> changedAt = new HashMap<>();
  private final NavigableMap<Long, Set<Long>> changedBy = new TreeMap<>();
  private @Nullable ReadMap map;
  private String catalog = "";
  private long catalogAt;
  private long checkedAt;
  private long barrier;
  private long position;
  private long since;
  private boolean live;

  /**
   * A transaction that began before these were followed may still commit changes that no slot
   * reports.
   */
  private final Set<Long> unsettled = new HashSet<>();

  private long unsettledThrough = Long.MAX_VALUE;

  public ChangeLog(String origin) {
    this.origin = origin;
  }

  /**
   * {@code xid} is that of a transaction which began after the map was read, and after the slot was
   * made.
   */
  public synchronized void use(ReadMap next, long xid) {
    if (unsettled.addAll(next.publication.addedSince(map == null ? null : map.publication))
        || map == null) {
      unsettledThrough = xid;
    }
    map = next;
    activities.clear();
  }

  /** Null while it is behind the catalog. */
  public synchronized @Nullable ReadMap map() {
    return map != null && map.version().equals(catalog) ? map : null;
  }

  /** Whether it knows enough to give news. */
  public synchronized boolean isLive() {
    return live;
  }

  /** Returns whether an edge may hold what it has changed, and so should hear of it at once. */
  public synchronized boolean noteCommit(int xid, Set<Integer> relations, long now) {
    unseen.add(new Commit(xid, relations));
    boolean urgent = false;
    for (int relation : relations) {
      for (long table : namesOf(relation)) {
        Activity activity = activities.computeIfAbsent(table, key -> new Activity());
        activity.commits =
            now - activity.committedAt > BUSY_NANOS
                ? 1
                : Math.min(BUSY_COMMITS, activity.commits + 1);
        activity.committedAt = now;
        urgent |= activity.cached;
      }
    }
    return urgent;
  }

  private List<Long> namesOf(int relation) {
    ReadMap current = map();
    return current == null ? List.of() : current.publication.namesOf(relation);
  }

  /** Returns whether edges should hear of it at once. */
  public synchronized boolean pass(Barrier passed) {
    barrier = passed.number;
    position = passed.snapshot.position();
    if (passed.catalog != null) {
      catalog = passed.catalog;
      catalogAt = position;
      checkedAt = passed.startedAt;
    }
    Set<Integer> written = new HashSet<>();
    unseen.removeIf(
        commit ->
            passed.snapshot.hasEnded(commit.xid) && (written.addAll(commit.relations) | true));
    boolean urgent = passed.catalog != null;
    for (int relation : written) {
      List<Long> tables = namesOf(relation);
      since = tables.isEmpty() ? position : since;
      for (long table : tables) {
        urgent |= noteChange(table);
      }
    }
    unsettled.forEach(this::noteChange);
    since = live ? since : position;
    if (passed.snapshot.xmin() > unsettledThrough) {
      unsettled.clear();
      live = true;
    }
    return urgent;
  }

  private boolean noteChange(long table) {
    Long before = changedAt.put(table, position);
    if (before != null) {
      changedBy.computeIfPresent(
          before, (key, tables) -> tables.remove(table) && tables.isEmpty() ? null : tables);
    }
    changedBy.computeIfAbsent(position, key -> new HashSet<>()).add(table);
    Activity activity = activities.get(table);
    boolean cached = activity != null && activity.cached;
    if (activity != null) {
      activity.cached = false;
    }
    return cached;
  }

  /** Null if its result must not be kept. Call it before the statement is sent to the server. */
  public @Nullable Stamp stamp(Sql sql, long emptied, long now) {
    ReadMap judge = map();
    ReadMap.Verdict verdict = judge == null ? ReadMap.Verdict.UNKNOWN : judge.verdictOn(sql);
    return judge != null && verdict.isCacheable()
        ? stamp(judge, verdict.tables(), emptied, now)
        : null;
  }

  private synchronized @Nullable Stamp stamp(
      ReadMap judge, List<Long> tables, long emptied, long now) {
    if (!live
        || judge != map()
        || tables.stream().anyMatch(table -> unsettled.contains(table) || isBusy(table, now))) {
      return null;
    }
    tables.forEach(table -> activities.computeIfAbsent(table, key -> new Activity()).cached = true);
    return new Stamp(News.version(origin, catalog), position, emptied, tables);
  }

  private boolean isBusy(long table, long now) {
    Activity activity = activities.get(table);
    return activity != null
        && activity.commits == BUSY_COMMITS
        && now - activity.committedAt <= BUSY_NANOS;
  }

  /**
   * What has changed after the position that an edge knows. Null unless it {@link #isLive}.
   *
   * @param receivedAt when the request came
   */
  public synchronized @Nullable News news(
      NewsRequest request, long receivedAt, long known, long emptied, int maxStaleMs) {
    if (!live) {
      return null;
    }
    long from = Math.min(position, Math.max(since, known));
    Map<Long, Long> changes = new HashMap<>();
    for (Map.Entry<Long, Set<Long>> step :
        changedBy.tailMap(from, false).descendingMap().entrySet()) {
      if (changes.size() + step.getValue().size() > News.MAX_CHANGES) {
        from = step.getKey();
        break;
      }
      step.getValue().forEach(table -> changes.put(table, step.getKey()));
    }
    // The request took time to come, so this errs towards too early.
    long trueAt = request.askedAt() + (checkedAt - receivedAt);
    return new News(
        request.pool(),
        origin,
        catalog,
        catalogAt,
        from,
        position,
        barrier,
        emptied,
        trueAt,
        maxStaleMs,
        changes);
  }
}
