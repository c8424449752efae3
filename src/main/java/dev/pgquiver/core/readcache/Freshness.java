package dev.pgquiver.core.readcache;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What an edge knows of one pool's changes, from all of its appliances. Any thread may use it.
 *
 * <p>A reply can tell a client of a commit, or show its rows. So each comes with a mark: the number
 * of the appliance's next barrier. Until the news of that barrier is here, nothing is answered from
 * memory. It follows within milliseconds, so neither side has to work out what a statement touched.
 */
public final class Freshness {
  /** A read waits so long for the news behind a mark, and then crosses. */
  static final long PATIENCE_NANOS = MILLISECONDS.toNanos(25);

  /** Privileges are checked with the rows, and a revoked one must count by then. */
  public static final int MAX_STALE_MS = 3_000;

  private static final int MAX_MARKS = 1_024;
  private static final int MAX_TABLES = 100_000;

  /** One connection, whose appliance numbers its own barriers. */
  static final class Source {
    private @Nullable Mark latest;
    private long passed;
    private long emptied = -1;
  }

  /** A mark whose news has yet to come. */
  private static final class Mark {
    final long number;
    final long barrier;
    final long firstAt;
    @Nullable Source source;
    long lastAt;

    Mark(long number, Source source, long barrier, long now) {
      this.number = number;
      this.source = source;
      this.barrier = barrier;
      this.firstAt = now;
      this.lastAt = now;
    }
  }

  private final Deque<Mark> marks = new ArrayDeque<>();
  private final Map<Long, Long> changedAt = new HashMap<>();
  private Latch nextNews = new Latch();
  private String origin = "";
  private String version = "";
  private long catalogAt;
  private long since;
  private long position;
  private long trueAt;
  private long maxStaleNanos = -1;
  private volatile long lastMark;
  private volatile long generation;

  /** Counts the marks. A read must not be older than any reply that came before it. */
  long lastMark() {
    return lastMark;
  }

  /** Rises whenever all that has been kept, or is on its way, must go. */
  long generation() {
    return generation;
  }

  synchronized long position() {
    return position;
  }

  synchronized void noteMark(Source source, long barrier, long now) {
    if (barrier <= source.passed) {
      return;
    }
    Mark latest = source.latest;
    if (latest != null && latest.barrier == barrier) {
      latest.lastAt = now;
    } else if (marks.size() < MAX_MARKS) {
      source.latest = new Mark(++lastMark, source, barrier, now);
      marks.add(source.latest);
    } else {
      Mark last = marks.getLast();
      if (last.source != null) {
        last.source.latest = null;
      }
      last.source = null;
      last.lastAt = now;
    }
  }

  synchronized void noteEmptied(Source source, long emptied) {
    generation += source.emptied >= 0 && emptied > source.emptied ? 1 : 0;
    source.emptied = Math.max(source.emptied, emptied);
  }

  synchronized void noteNews(Source source, News news, long now) {
    if (news.origin().isEmpty()) {
      generation++;
      maxStaleNanos = -1;
      return;
    }
    String told = News.version(news.origin(), news.catalog());
    boolean sameServer = news.origin().equals(origin);
    // An appliance that has yet to notice DDL may not know which tables a change is under.
    if (sameServer && !told.equals(version) && news.catalogAt() <= catalogAt) {
      return;
    }
    noteEmptied(source, news.emptied());
    if (!sameServer) {
      origin = news.origin();
      catalogAt = 0;
      position = 0;
      since = 0;
      maxStaleNanos = -1;
      changedAt.clear();
    } else if (maxStaleNanos >= 0 && now - trueAt > MILLISECONDS.toNanos(MAX_STALE_MS)) {
      // An operator may have emptied the cache meanwhile.
      generation++;
    }
    // A catalog can return to an earlier version, and what was read in between must not count then.
    since = sameServer && !told.equals(version) ? Math.max(since, news.catalogAt()) : since;
    version = told;
    catalogAt = Math.max(catalogAt, news.catalogAt());
    merge(news, now);
    source.passed = Math.max(source.passed, news.barrier());
    marks.removeIf(mark -> isCovered(mark, source));
    nextNews.open();
    nextNews = new Latch();
  }

  private void merge(News news, long now) {
    since = news.from() > position ? Math.max(since, news.from()) : since;
    position = Math.max(position, news.to());
    news.changes().forEach((table, at) -> changedAt.merge(table, at, Math::max));
    if (changedAt.size() > MAX_TABLES) {
      changedAt.clear();
      since = position;
    }
    long told = news.trueAt() - now > 0 ? now : news.trueAt();
    trueAt = maxStaleNanos < 0 || told - trueAt > 0 ? told : trueAt;
    maxStaleNanos = MILLISECONDS.toNanos(Math.min(MAX_STALE_MS, news.maxStaleMs()));
  }

  /** Any look at the server that began after a mark came will do too, whoever has made it. */
  private boolean isCovered(Mark mark, Source source) {
    boolean covered =
        (mark.source == source && mark.barrier <= source.passed) || trueAt - mark.lastAt > 0;
    if (covered && mark.source != null && mark.source.latest == mark) {
      mark.source.latest = null;
    }
    return covered;
  }

  /** Whether no news so far speaks against it. */
  synchronized boolean allows(Stamp stamp) {
    if (!stamp.version().equals(version) || stamp.position() < since) {
      return false;
    }
    for (Long table : stamp.tables()) {
      if (changedAt.getOrDefault(table, 0L) > stamp.position()) {
        return false;
      }
    }
    return true;
  }

  /**
   * What a read must do that came after this mark, and for which there is a result with this stamp.
   */
  synchronized Lookup judge(Stamp stamp, long mark, Lookup hit, long now) {
    if (maxStaleNanos < 0 || now - trueAt >= maxStaleNanos || !allows(stamp)) {
      return Lookup.MISS;
    }
    Mark oldest = marks.peekFirst();
    if (oldest == null || oldest.number > mark) {
      return hit;
    }
    long until = oldest.firstAt + PATIENCE_NANOS;
    return until - now > 0 ? new Lookup.Wait(nextNews, until) : Lookup.MISS;
  }
}
