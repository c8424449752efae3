package dev.pgquiver.admin.monitoring;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import dev.pgquiver.admin.fleet.FleetCalls;
import dev.pgquiver.admin.store.LocalCopy;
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
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Spelling;
import jakarta.annotation.PreDestroy;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Service;

/** Who and what has used the servers, and the slow log. Each appliance keeps its own. */
@Service
public class Usage {

  private static final int SAVE_MS = 10_000;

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

  private static final Call<Search, Figures.Totals[]> PARTS =
      Call.of("usage", Search.class, Figures.Totals[].class);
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
  private final UsageRecord own;
  private final FleetCalls calls;
  private Spread durations = new Spread();

  Usage(Engine engine, Journal events, LocalCopy copy) {
    this.calls = new FleetCalls(engine.fleet());
    this.own = new UsageRecord(copy);
    this.engine = engine;
    this.events = events;
    engine.fleet().serve(PARTS, this::ownParts);
    engine.fleet().serve(SLOW, this::ownSlow);
  }

  /** Returns how long the queries took that have ended since the last call. */
  public synchronized Spread collect() {
    catchUp();
    Spread taken = durations;
    durations = new Spread();
    return taken;
  }

  /** Takes what the loops have counted. */
  private synchronized void catchUp() {

    for (UsageCollector.Round round : engine.takeUsage()) {
      for (UsageCollector.Counted counted : round.counted()) {
        for (UsageKey key : counted.keys()) {
          own.add(shown(key), counted.figures());
          if (key.by() == UsageKey.By.USER) {
            durations.add(counted.figures().spread);
          }
        }
      }
      round.slow().stream().map(this::shown).forEach(this::noteSlow);
    }
  }

  @Scheduled(fixedDelay = SAVE_MS, initialDelay = SAVE_MS)
  void save() {
    own.save();
  }

  @PreDestroy
  void close() {
    catchUp();
    save();
  }

  private void noteSlow(SlowQuery query) {
    own.add(query);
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
    return key.by() != UsageKey.By.STATEMENT || showsQueries(key.pool())
        ? key
        : key.named(engine.settings().hiddenKeys().hide(key.name()));
  }

  private SlowQuery shown(SlowQuery query) {
    return showsQueries(query.pool()) ? query : query.withoutText(engine.settings().hiddenKeys());
  }

  /** The most time on the server first. */
  public List<Line> find(Query query, Actor actor) {
    if (!own.hasWindow(requireNonNull(query.window))) {
      throw new InvalidConfig("window", "must be one of 5m, 1h, 24h");
    }
    UsageKey.By by;
    try {
      by = Spelling.read(UsageKey.By.class, requireNonNull(query.by));
    } catch (IllegalArgumentException wrong) {
      throw new InvalidConfig("by", String.valueOf(wrong.getMessage()));
    }
    Map<UsageKey, Map<String, Figures.Totals>> parts = new HashMap<>();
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
                                .computeIfAbsent(part.key(), key -> new TreeMap<>())
                                .put(appliance, part)));
    return parts.entrySet().stream()
        .map(each -> line(each.getKey(), each.getValue()))
        .sorted(Comparator.comparingDouble(Line::serverMs).reversed().thenComparing(Line::key))
        .toList();
  }

  private Figures.Totals[] ownParts(Search search) {
    catchUp();
    return own
        .sum(search.window, search.by, key -> isWanted(key.pool(), search) ? shown(key) : null)
        .entrySet()
        .stream()
        .map(each -> each.getValue().totals(each.getKey()))
        .toArray(Figures.Totals[]::new);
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

  private static Line line(UsageKey key, Map<String, Figures.Totals> byAppliance) {
    Figures sum = new Figures();
    byAppliance.values().forEach(part -> sum.add(part.figures()));
    return new Line(
        key.name(),
        key.pool(),
        sum.calls,
        sum.errors,
        sum.serverNanos / 1_000 / 1e3,
        sum.waitNanos / 1_000 / 1e3,
        sum.spread.percentileMs(0.99),
        sum.hits,
        sum.roundTrips,
        sum.linkNanos / 1_000 / 1e3,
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

  /** The pools among those asked for whose slow log is off. */
  List<String> withoutSlowLog(@Nullable String pool) {
    Config config = engine.config();
    return (pool == null || pool.isEmpty() ? config.pools().keySet() : Set.of(pool))
        .stream()
            .filter(
                name -> {
                  PoolConfig serving = config.serving(name);
                  return serving != null && serving.log().slowMs() == 0;
                })
            .toList();
  }

  private SlowQuery[] ownSlow(Search search) {
    catchUp();
    return own.slow().stream()
        .filter(query -> isWanted(query.pool(), search))
        .map(this::shown)
        .toArray(SlowQuery[]::new);
  }
}
