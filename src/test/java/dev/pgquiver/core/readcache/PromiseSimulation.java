package dev.pgquiver.core.readcache;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.SqlCache;
import io.netty.buffer.Unpooled;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/**
 * Two appliances and two edges around one server, with the real logs and caches. Feeds are lost,
 * links stall, and every step takes its own time, so results travel while their tables change.
 */
final class PromiseSimulation {
  private static final int MAX_STALE_MS = 1_000;

  final List<String> broken = new ArrayList<>();
  int hits;
  int overtaken;

  private final Timeline time;
  private final ModelServer server = new ModelServer();
  private final SqlCache statements = new SqlCache();
  private final boolean marks;

  /** Without {@code marks}, the promise must break. */
  PromiseSimulation(long seed, boolean marks) {
    this.time = new Timeline(seed);
    this.marks = marks;
    List<Appliance> appliances = List.of(new Appliance(), new Appliance());
    for (int edges = 0; edges < 2; edges++) {
      PoolCache cache = new ReadCache(1 << 20, new MemoryBudget("a test", 1 << 30)).pool("shop");
      int[] told = new int[ModelServer.TABLES];
      for (Appliance appliance : appliances) {
        Link link = new Link(cache, appliance);
        IntStream.range(0, 3).forEach(each -> new Session(link, told).next());
      }
    }
    time.repeat(700, () -> write(time.random.nextInt(ModelServer.TABLES), value -> {}));
    time.runFor(30);
  }

  private void write(int table, IntConsumer committed) {
    ModelServer.Write write = server.begin(table);
    if (write == null) {
      time.soon(5, () -> write(table, committed));
      return;
    }
    time.soon(
        10,
        () -> {
          server.log.add(write);
          time.soon(
              10,
              () -> {
                server.end(write, time.now);
                committed.accept(write.value());
              });
        });
  }

  private final class Appliance {
    final List<Link> links = new ArrayList<>();
    ChangeLog changes;
    long barriers;
    private int delivered;

    Appliance() {
      follow();
      time.repeat(8, this::deliver);
      time.repeat(15_000, this::loseFeed);
      look();
    }

    private void follow() {
      changes = new ChangeLog("server");
      delivered = server.log.size();
      changes.use(ModelServer.map(), server.emptyTransaction());
    }

    private void loseFeed() {
      if (changes != null) {
        changes = null;
        links.forEach(link -> link.tell(News.lost("shop")));
        time.soon(500, this::follow);
      }
    }

    private void deliver() {
      if (changes != null && delivered < server.log.size()) {
        ModelServer.Write write = server.log.get(delivered++);
        changes.noteCommit((int) write.xid(), Set.of(write.table()), time.now);
      }
    }

    private void look() {
      long number = ++barriers;
      long startedAt = time.now;
      ChangeLog feed = changes;
      time.soon(
          3,
          () ->
              await(
                  feed,
                  new ChangeLog.Barrier(number, startedAt, server.snapshot(), "v1"),
                  server.log.size()));
    }

    private void await(ChangeLog feed, ChangeLog.Barrier barrier, int end) {
      if (feed != null && feed == changes) {
        if (delivered < end) {
          time.soon(2, () -> await(feed, barrier, end));
          return;
        }
        feed.pass(barrier);
        links.forEach(Link::sendNews);
      }
      time.soon(10, this::look);
    }
  }

  private final class Link {
    final PoolCache cache;
    final Appliance appliance;
    final Freshness.Source source = new Freshness.Source();
    long stalledUntil;
    private final Timeline.Lane up = time.new Lane();
    private final Timeline.Lane down = time.new Lane();
    private NewsRequest request;
    private long receivedAt;
    private long known;

    Link(PoolCache cache, Appliance appliance) {
      this.cache = cache;
      this.appliance = appliance;
      appliance.links.add(this);
      time.repeat(1_000, this::ask);
      time.repeat(12_000, () -> stalledUntil = time.now + time.random.nextLong(4_000_000_000L));
    }

    private void ask() {
      NewsRequest asked = new NewsRequest("shop", time.now, cache.freshness.position(), 0, 0);
      up.send(
          stalledUntil,
          () -> {
            request = asked;
            receivedAt = time.now;
            known = asked.position();
          });
    }

    void sendNews() {
      News news =
          request == null
              ? null
              : appliance.changes.news(request, receivedAt, known, 0, MAX_STALE_MS);
      if (news != null) {
        known = news.to();
        tell(news);
      }
    }

    void tell(News news) {
      down.send(stalledUntil, () -> cache.freshness.noteNews(source, news, time.now));
    }
  }

  private final class Session {
    private final Link link;

    /** The newest value of each table that any client of its edge has been told of, or has read. */
    private final int[] told;

    private final Timeline.Lane stream = time.new Lane();

    Session(Link link, int[] told) {
      this.link = link;
      this.told = told;
    }

    void next() {
      time.soon(
          40,
          () -> {
            int table = time.random.nextInt(ModelServer.TABLES);
            if (time.random.nextInt(50) == 0) {
              cross(() -> write(table, value -> reply(() -> learn(table, value))));
            } else {
              read(table, told[table], link.cache.lastMark());
            }
          });
    }

    private void cross(Runnable step) {
      stream.send(link.stalledUntil, step);
    }

    private void reply(Runnable arrival) {
      long barrier = link.appliance.barriers + 1;
      cross(
          () -> {
            if (marks) {
              link.cache.freshness.noteMark(link.source, barrier, time.now);
            }
            arrival.run();
          });
    }

    private void learn(int table, int value) {
      told[table] = Math.max(told[table], value);
      next();
    }

    private void read(int table, int least, long mark) {
      ByteBuffer key = ByteBuffer.wrap(new byte[] {(byte) table});
      Lookup found = link.cache.find(key, mark, time.now);
      if (found instanceof Lookup.Hit hit) {
        hits++;
        check(table, ByteBuffer.wrap(hit.reply()).getInt(), least);
      } else if (found instanceof Lookup.Wait) {
        time.soon(2, () -> read(table, least, mark));
      } else {
        link.cache.noteCacheable(table);
        fetch(table, link.cache.fetch(key, table, time.now));
      }
    }

    private void fetch(int table, PoolCache.Fetch fetch) {
      byte[] text = ("SELECT n FROM t" + table).getBytes(UTF_8);
      Sql sql = statements.get(Unpooled.wrappedBuffer(text), 0, text.length, Dialect.STANDARD);
      cross(
          () -> {
            ChangeLog changes = link.appliance.changes;
            Stamp stamp = changes == null ? null : changes.stamp(sql, 0, time.now);
            time.soon(10, () -> run(table, fetch, stamp));
          });
    }

    private void run(int table, PoolCache.Fetch fetch, Stamp stamp) {
      int value = server.read(table);
      Lookup.Hit result = new Lookup.Hit(ByteBuffer.allocate(4).putInt(value).array(), false);
      time.soon(
          10,
          () ->
              reply(
                  () -> {
                    overtaken += stamp != null && server.read(table) > value ? 1 : 0;
                    fetch.end(stamp, result, time.now);
                    learn(table, value);
                  }));
    }

    private void check(int table, int value, int least) {
      List<Long> visibleAt = server.visibleAt.get(table);
      if (value < least) {
        broken.add("read " + value + " after " + least + " was told");
      }
      if (value + 1 < visibleAt.size()
          && time.now - visibleAt.get(value + 1) > MILLISECONDS.toNanos(MAX_STALE_MS)) {
        broken.add("read " + value + " too long after it was replaced");
      }
      learn(table, value);
    }
  }
}
