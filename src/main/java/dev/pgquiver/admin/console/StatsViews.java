package dev.pgquiver.admin.console;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.admin.monitoring.History;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.appliance.engine.TrafficTotals;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.PrimitiveIterator;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** SHOW STATS and its variants. Times are in microseconds; averages are over the last minute. */
final class StatsViews {
  private static final List<String> NAMES =
      List.of(
          "server_assignment_count",
          "xact_count",
          "query_count",
          "received",
          "sent",
          "xact_time",
          "query_time",
          "wait_time",
          "client_parse_count",
          "server_parse_count",
          "bind_count");

  private final Engine engine;
  private final History history;

  StatsViews(Engine engine, History history) {
    this.engine = engine;
    this.history = history;
  }

  private static long[] totalsOf(TrafficTotals traffic) {
    return new long[] {
      traffic.waits().count(),
      traffic.transactions().count(),
      traffic.queries().count(),
      traffic.bytesReceived(),
      traffic.bytesSent(),
      traffic.transactions().totalNanos() / 1_000,
      traffic.queries().totalNanos() / 1_000,
      traffic.waits().totalNanos() / 1_000,
      traffic.clientParses(),
      traffic.serverParses(),
      traffic.binds()
    };
  }

  /** Counts are per second, and each time is per one of the things that it times. */
  private static long[] averagesOf(History.Span span) {
    long[] totals = totalsOf(span.traffic());
    Map<String, Long> counts =
        Map.of("xact_time", totals[1], "query_time", totals[2], "wait_time", totals[0]);
    return IntStream.range(0, totals.length)
        .mapToLong(
            i ->
                counts.containsKey(NAMES.get(i))
                    ? totals[i] / Math.max(1, requireNonNull(counts.get(NAMES.get(i))))
                    : Math.round(totals[i] / span.seconds()))
        .toArray();
  }

  private static Stream<String> fullNames() {
    return Stream.concat(
        NAMES.stream().map(name -> "total_" + name),
        NAMES.stream().map(name -> "avg_" + name.replace("received", "recv")));
  }

  private static Stream<String> shortNames() {
    return NAMES.stream().map(name -> name.matches("received|sent") ? "bytes_" + name : name);
  }

  private Table byPool(Stream<String> names, Function<PoolSnapshot, LongStream> values) {
    Table table = new Table("database " + names.map(name -> name + ":n").collect(joining(" ")));
    engine
        .pools()
        .forEach(
            pool ->
                table.add(
                    Stream.concat(Stream.of(pool.name()), values.apply(pool).boxed()).toArray()));
    return table;
  }

  /**
   * Debian's exporter needs total_requests, which was total_query_count's name until PgBouncer 1.8.
   */
  Table stats() {
    return byPool(
        Stream.concat(fullNames(), Stream.of("total_requests")),
        pool -> {
          TrafficTotals totals = pool.traffic();
          return Stream.of(
                  totalsOf(totals),
                  averagesOf(history.lastMinute(pool)),
                  new long[] {totals.queries().count()})
              .flatMapToLong(Arrays::stream);
        });
  }

  Table statsTotals() {
    return byPool(shortNames(), pool -> Arrays.stream(totalsOf(pool.traffic())));
  }

  Table statsAverages() {
    return byPool(
        shortNames().map(name -> name.matches(".*parse_count|bind_count") ? "avg_" + name : name),
        pool -> Arrays.stream(averagesOf(history.lastMinute(pool))));
  }

  Table totals() {
    TrafficTotals all = TrafficTotals.NONE;
    TrafficTotals recent = TrafficTotals.NONE;
    double seconds = 1;
    for (PoolSnapshot pool : engine.pools()) {
      History.Span span = history.lastMinute(pool);
      all = all.plus(pool.traffic());
      recent = recent.plus(span.traffic());
      seconds = Math.max(seconds, span.seconds());
    }
    PrimitiveIterator.OfLong values =
        LongStream.concat(
                Arrays.stream(totalsOf(all)),
                Arrays.stream(averagesOf(new History.Span(recent, seconds))))
            .iterator();
    Table table = new Table("name value:n");
    fullNames()
        .forEach(
            name ->
                table.add(
                    name.replaceFirst("(received|recv)$", "client_bytes")
                        .replaceFirst("sent$", "server_bytes"),
                    values.nextLong()));
    return table;
  }
}
