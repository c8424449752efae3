package dev.pgquiver.admin.monitoring;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.admin.fleet.FleetCalls;
import dev.pgquiver.admin.store.Vault;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.appliance.usage.Figures;
import dev.pgquiver.appliance.usage.SlowQuery;
import dev.pgquiver.appliance.usage.Spread;
import dev.pgquiver.appliance.usage.UsageCollector;
import dev.pgquiver.appliance.usage.UsageKey;
import dev.pgquiver.appliance.usage.UsageWindow;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Spelling;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** Who and what has used the servers, and the slow log. Each appliance keeps its own in memory. */
@Service
public class Usage {

  private static final int SLOW_KEPT = 1_000;
  private static final String HIDDEN = "(statement ";

  /** {@code p99Ms} is of the time on the server, and null if none was asked. */
  public record Line(
      String key,
      String pool,
      long calls,
      long errors,
      double serverMs,
      double waitMs,
      @Nullable Double p99Ms,
      long hits,
      long roundTrips,
      double linkMs,
      List<String> appliances) {}

  /** A line of the slow log. */
  public record Slow(@JsonUnwrapped SlowQuery query, String appliance) {}

  /** {@code pools} are the only ones that the asker may see; empty for all. */
  record Search(@Nullable String pool, List<String> pools, UsageKey.By by, String window) {}

  /** One appliance's part of a line. */
  record Part(
      UsageKey key,
      long calls,
      long errors,
      long serverNanos,
      long waitNanos,
      Spread.Counts spread,
      long hits,
      long roundTrips,
      long linkNanos) {}

  private static final Call<Search, Part[]> PARTS = Call.of("usage", Search.class, Part[].class);
  private static final Call<Search, SlowQuery[]> SLOW =
      Call.of("slow", Search.class, SlowQuery[].class);

  /** By default: all pools, by statement, over 5m. */
  public record Query(
      @Nullable String pool,
      @Nullable String by,
      @Nullable String window,
      @Nullable String appliance) {
    public Query {
      pool = pool == null || pool.isEmpty() ? null : pool;
      by = requireNonNullElse(by, "statement");
      window = requireNonNullElse(window, "5m");
    }
  }

  private final Engine engine;
  private final Journal events;
  private final Deque<SlowQuery> slow = new ArrayDeque<>();
  private final Map<String, UsageWindow> windows =
      Map.of(
          "5m", new UsageWindow(Duration.ofMinutes(5), 10),
          "1h", new UsageWindow(Duration.ofHours(1), 12),
          "24h", new UsageWindow(Duration.ofDays(1), 24));

  private final FleetCalls calls;

  /** The same in a fleet, so that a hidden statement has one name. */
  private final byte[] hidingKey;

  Usage(Engine engine, Journal events, Vault vault) {
    this.calls = new FleetCalls(engine.fleet());
    this.hidingKey = vault.derive("engine");
    engine.fleet().serve(PARTS, this::ownParts);
    engine.fleet().serve(SLOW, this::ownSlow);
    this.engine = engine;
    this.events = events;
  }

  /** Takes what the loops have counted, and returns how long all of those queries took. */
  public synchronized Spread collect() {
    Spread all = new Spread();
    long now = seconds();
    for (UsageCollector.Round round : engine.takeUsage()) {
      for (UsageCollector.Counted counted : round.counted()) {
        for (UsageKey key : counted.keys()) {
          UsageKey shown = shown(key);
          windows.values().forEach(window -> window.add(shown, counted.figures(), now));
          if (key.by() == UsageKey.By.USER) {
            all.add(counted.figures().spread);
          }
        }
      }
      round.slow().stream().map(this::shown).forEach(this::noteSlow);
    }
    return all;
  }

  private static long seconds() {
    return Instant.now().getEpochSecond();
  }

  private void noteSlow(SlowQuery query) {
    slow.addFirst(query);
    if (slow.size() > SLOW_KEPT) {
      slow.removeLast();
    }
    events.log(
        "slow waitMs=%s serverMs=%s session=%d pool=%s user=%s application=%s"
                .formatted(
                    query.waitMs(),
                    query.serverMs(),
                    query.sessionId(),
                    Event.quoted(query.pool()),
                    Event.quoted(query.user()),
                    Event.quoted(query.applicationName()))
            + field("edge", query.edgeName())
            + field("traceId", query.traceId())
            + field("error", query.errorCode())
            + field("statement", query.statement()));
  }

  private static String field(String name, @Nullable String value) {
    return value == null ? "" : " " + name + "=" + Event.quoted(value);
  }

  /** Asked when a text comes and when it is read, so that a change either way reveals nothing. */
  private boolean showsQueries(String pool) {
    PoolConfig config = engine.config().serving(pool);
    return config != null && config.showQueries();
  }

  private UsageKey shown(UsageKey key) {
    String name = key.name();
    if (key.by() != UsageKey.By.STATEMENT
        || showsQueries(key.pool())
        || name.equals(UsageKey.OTHERS)
        || name.startsWith(HIDDEN)) {
      return key;
    }
    return key.named(
        HIDDEN + HexFormat.of().formatHex(Crypto.hmac(hidingKey, "statement " + name), 0, 4) + ")");
  }

  private SlowQuery shown(SlowQuery query) {
    return showsQueries(query.pool()) ? query : query.withoutText();
  }

  /** The most time on the server first. */
  public List<Line> find(Query query, Actor actor) {
    if (!windows.containsKey(query.window)) {
      throw new InvalidConfig("window", "must be one of 5m, 1h, 24h");
    }
    UsageKey.By by;
    try {
      by = Spelling.read(UsageKey.By.class, requireNonNull(query.by));
    } catch (IllegalArgumentException wrong) {
      throw new InvalidConfig("by", String.valueOf(wrong.getMessage()));
    }
    Map<UsageKey, Map<String, Part>> parts = new HashMap<>();
    calls
        .ask(
            PARTS,
            new Search(query.pool, actor.pools(), by, requireNonNull(query.window)),
            query.appliance)
        .byName()
        .forEach(
            (appliance, its) ->
                Stream.of(its)
                    .forEach(
                        part ->
                            parts
                                .computeIfAbsent(part.key, key -> new TreeMap<>())
                                .put(appliance, part)));
    return parts.entrySet().stream()
        .map(each -> line(each.getKey(), each.getValue()))
        .sorted(Comparator.comparingDouble(Line::serverMs).reversed().thenComparing(Line::key))
        .toList();
  }

  private synchronized Part[] ownParts(Search search) {
    return requireNonNull(windows.get(search.window))
        .sum(search.by, key -> isWanted(key.pool(), search) ? shown(key) : null, seconds())
        .entrySet()
        .stream()
        .map(each -> partOf(each.getKey(), each.getValue()))
        .toArray(Part[]::new);
  }

  private static Part partOf(UsageKey key, Figures own) {
    return new Part(
        key,
        own.calls,
        own.errors,
        own.serverNanos,
        own.waitNanos,
        own.spread.counts(),
        own.hits,
        own.roundTrips,
        own.linkNanos);
  }

  /** The wildcard stands for the pools that it has made. */
  private boolean isWanted(String pool, Search search) {
    String wanted = search.pool;
    return (search.pools.isEmpty() || search.pools.contains(pool))
        && (wanted == null
            || wanted.isEmpty()
            || wanted.equals(pool)
            || (wanted.equals(Config.WILDCARD) && !engine.config().pools().containsKey(pool)));
  }

  private static Line line(UsageKey key, Map<String, Part> byAppliance) {
    Collection<Part> parts = byAppliance.values();
    Spread spread = new Spread();
    parts.forEach(part -> spread.add(part.spread));
    return new Line(
        key.name(),
        key.pool(),
        parts.stream().mapToLong(Part::calls).sum(),
        parts.stream().mapToLong(Part::errors).sum(),
        parts.stream().mapToLong(Part::serverNanos).sum() / 1_000 / 1e3,
        parts.stream().mapToLong(Part::waitNanos).sum() / 1_000 / 1e3,
        spread.percentileMs(0.99),
        parts.stream().mapToLong(Part::hits).sum(),
        parts.stream().mapToLong(Part::roundTrips).sum(),
        parts.stream().mapToLong(Part::linkNanos).sum() / 1_000 / 1e3,
        List.copyOf(byAppliance.keySet()));
  }

  /** Newest first. */
  public List<Slow> slow(@Nullable String pool, @Nullable String appliance, Actor actor) {
    return calls
        .ask(SLOW, new Search(pool, actor.pools(), UsageKey.By.STATEMENT, ""), appliance)
        .byName()
        .entrySet()
        .stream()
        .flatMap(each -> Stream.of(each.getValue()).map(query -> new Slow(query, each.getKey())))
        .sorted(Comparator.comparing((Slow line) -> line.query.time()).reversed())
        .toList();
  }

  private synchronized SlowQuery[] ownSlow(Search search) {
    return slow.stream()
        .filter(query -> isWanted(query.pool(), search))
        .map(this::shown)
        .toArray(SlowQuery[]::new);
  }
}
