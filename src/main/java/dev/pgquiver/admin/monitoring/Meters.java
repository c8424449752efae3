package dev.pgquiver.admin.monitoring;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.admin.configuration.ConfigHash;
import dev.pgquiver.appliance.engine.BackendSnapshot;
import dev.pgquiver.appliance.engine.BudgetSnapshot;
import dev.pgquiver.appliance.engine.CacheStatus;
import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.Durations;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.appliance.engine.QuicConnections;
import dev.pgquiver.appliance.engine.RoundTrips;
import dev.pgquiver.appliance.engine.TrafficTotals;
import dev.pgquiver.appliance.journal.LoginFailures;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.core.memory.MemoryBudget;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.prometheus.metrics.model.snapshots.ClassicHistogramBuckets;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import io.prometheus.metrics.model.snapshots.Unit;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.stereotype.Component;
import org.springframework.web.filter.OncePerRequestFilter;

/**
 * The {@code pgquiver_} metrics. Labels hold only configured names and fixed words, never a
 * client's text.
 */
@Component
class Meters extends OncePerRequestFilter {
  private final Engine engine;
  private final PoolStatuses statuses;
  private final Diagnosis diagnosis;
  private final MeterRegistry registry;
  private final Map<Meter.Id, double[]> values = new HashMap<>();
  private final Set<Meter.Id> current = new HashSet<>();
  private final Map<Long, long[]> packetsByConnection = new HashMap<>();
  private final long[] packets = new long[2];

  Meters(
      Engine engine,
      PoolStatuses statuses,
      Diagnosis diagnosis,
      MeterRegistry registry,
      ObjectProvider<PrometheusRegistry> prometheus) {
    this.engine = engine;
    this.statuses = statuses;
    this.diagnosis = diagnosis;
    this.registry = registry;
    // Micrometer cannot adopt buckets that were counted elsewhere, and the loops count their own.
    prometheus.ifAvailable(
        scraper ->
            scraper.register(
                (MultiCollector)
                    () ->
                        MetricSnapshots.of(
                            histogram(
                                "wait",
                                "Time that transactions waited for a server",
                                TrafficTotals::waits),
                            histogram(
                                "query",
                                "Time from a query's first message to its ReadyForQuery",
                                TrafficTotals::queries),
                            histogram(
                                "transaction",
                                "Time that transactions held a server",
                                TrafficTotals::transactions))));
  }

  @Override
  protected void doFilterInternal(
      HttpServletRequest request, HttpServletResponse response, FilterChain chain)
      throws ServletException, IOException {
    // After the login filters, so that strangers cannot make the appliance count.
    if (request.getRequestURI().startsWith("/actuator/prometheus")
        || request.getRequestURI().startsWith("/actuator/metrics")) {
      refresh();
    }
    chain.doFilter(request, response);
  }

  private synchronized void refresh() {
    current.clear();
    List<PoolStatuses.Counted> pools = statuses.count();
    pools.forEach(this::measure);
    measureProblems(diagnosis.problems(pools));
    measureLoginFailures("", engine.loginFailures());
    gauge(
        "config.hash",
        "The hash of the configuration in force, without its passwords",
        Tags.of("hash", ConfigHash.of(engine.config())),
        1);
    measure(engine.connections());
    measure(engine.budget());
    engine.budgets().forEach(this::measure);
    gauge(
        "certificate.expiry.seconds",
        "When the certificate expires, in Unix time",
        Tags.empty(),
        engine.tls().certificate().leaf().getNotAfter().getTime() / 1e3);
    values.keySet().stream()
        .filter(id -> !current.contains(id))
        .forEach(registry::removeByPreFilterId);
    values.keySet().retainAll(current);
  }

  private void measure(PoolStatuses.Counted counted) {
    PoolStatus status = counted.status();
    PoolSnapshot pool = counted.pool();
    TrafficTotals traffic = pool.traffic();
    Tags tags = Tags.of("pool", pool.name());
    for (ClientState state : ClientState.values()) {
      for (String transport : List.of("tcp", "quic")) {
        gauge(
            "clients",
            "Clients by state and transport",
            tags.and("state", Spelling.of(state), "transport", transport),
            counted.clients().count(state, transport.equals("quic")));
      }
    }
    gauge(
        "servers", "Server connections by state", tags.and("state", "busy"), status.busyServers());
    gauge(
        "servers", "Server connections by state", tags.and("state", "idle"), status.idleServers());
    gauge(
        "pinned.sessions",
        "Sessions that keep a server between transactions",
        tags,
        status.pinned());
    gauge("pool.size", "The cap on server connections, per user and backend", tags, status.size());
    gauge("pool.paused", "1 while the pool is paused", tags, status.paused() ? 1 : 0);
    gauge(
        "pool.writable",
        "1 if each shard has one primary that is not down",
        tags,
        status.shardsWithoutPrimary().isEmpty() ? 1 : 0);
    gauge(
        "longest.wait.seconds",
        "How long the oldest waiting client has waited",
        tags,
        status.longestWaitMs() / 1e3);
    measureLoginFailures(pool.name(), pool.loginFailures());
    counter(
        "previous.password.logins",
        "Logins with a user's previous password",
        tags,
        pool.previousPasswordLogins());
    counter("pins", "Times that a session became pinned", tags, traffic.pins());
    counter(
        "errors", "Errors sent to clients", tags.and("source", "server"), traffic.serverErrors());
    counter(
        "errors", "Errors sent to clients", tags.and("source", "pooler"), traffic.poolerErrors());
    for (RoundTrips trips : traffic.roundTrips()) {
      counter(
          "round.trips",
          "Waits of clients for the appliance",
          tags.and("kind", trips.kind()),
          trips.made());
      counter(
          "round.trips.saved",
          "Waits that an edge ended by itself",
          tags.and("kind", trips.kind()),
          trips.saved());
    }
    Optional.ofNullable(status.cache()).ifPresent(cache -> measure(cache, tags));
    counter("received.bytes", "Bytes from clients", tags, traffic.bytesReceived());
    counter("sent.bytes", "Bytes to clients", tags, traffic.bytesSent());
    counter("mirror.drops", "Transactions that a mirror missed", tags, status.mirrorDrops());
    for (PoolStatus.BackendStatus backend : status.backends()) {
      gauge(
          "backend.up",
          "0 if the backend does not answer its check",
          tags.and("backend", backend.name()),
          backend.health() == BackendSnapshot.State.DOWN ? 0 : 1);
      gauge(
          "backend.lag.seconds",
          "How far a replica is behind",
          tags.and("backend", backend.name()),
          backend.lagMs() / 1e3);
    }
  }

  private void measure(CacheStatus cache, Tags tags) {
    counter("cache.hits", "Reads that edges answered from memory", tags, cache.hits());
    counter("cache.misses", "Reads that could be cached, and crossed", tags, cache.misses());
    gauge("cache.bytes", "What edges hold", tags, cache.bytes());
    gauge("cache.feed.up", "1 while the publication is followed", tags, cache.live() ? 1 : 0);
    gauge(
        "cache.feed.lag.seconds",
        "How long the feed last took to catch up",
        tags,
        cache.lagMs() / 1e3);
  }

  private void measureLoginFailures(String pool, Map<LoginFailures.Reason, Long> counts) {
    counts.forEach(
        (reason, count) ->
            counter(
                "login.failures",
                "Clients that did not get in",
                Tags.of("pool", pool, "reason", Spelling.of(reason)),
                count));
  }

  /** Only those that exist have a series, but for one that shows the metric to be there. */
  private void measureProblems(List<Problem> problems) {
    BiFunction<@Nullable String, Problem.Kind, Tags> tags =
        (pool, kind) -> Tags.of("pool", requireNonNullElse(pool, ""), "kind", Spelling.of(kind));
    Map<Tags, Integer> counts =
        new HashMap<>(Map.of(tags.apply(null, Problem.Kind.CONFIG_FILE), 0));
    problems.forEach(
        problem -> counts.merge(tags.apply(problem.pool(), problem.kind()), 1, Integer::sum));
    counts.forEach(
        (labels, count) -> gauge("problems", "What the overview warns of", labels, count));
  }

  private void measure(BudgetSnapshot server) {
    Tags tags = Tags.of("server", server.address());
    gauge(
        "server.connections",
        "Connections of all pools to a server, the pooler's own included",
        tags,
        server.connections());
    if (server.maxConnections() != null) {
      gauge("server.max.connections", "The budget of a server", tags, server.maxConnections());
    }
  }

  private void measure(MemoryBudget budget) {
    gauge("memory.budget.bytes", "What sessions may hold in all", Tags.empty(), budget.limit());
    gauge("memory.used.bytes", "What sessions hold", Tags.empty(), budget.used());
    gauge(
        "memory.waiting.sessions",
        "Sessions whose large message waits for memory",
        Tags.empty(),
        budget.waiting());
    counter(
        "memory.evictions",
        "Sessions that were ended for holding the most",
        Tags.empty(),
        budget.evictions());
  }

  private void measure(List<QuicConnections.Snapshot> connections) {
    Map<Long, long[]> seen = new HashMap<>();
    for (QuicConnections.Snapshot connection : connections) {
      long[] now = {connection.sentPackets(), connection.lostPackets()};
      long[] before = packetsByConnection.getOrDefault(connection.id(), new long[2]);
      Arrays.setAll(packets, i -> packets[i] + Math.max(0, now[i] - before[i]));
      seen.put(connection.id(), now);
    }
    packetsByConnection.clear();
    packetsByConnection.putAll(seen);
    DoubleSummaryStatistics rtt =
        connections.stream()
            .mapToDouble(connection -> connection.rttMs() / 1e3)
            .summaryStatistics();
    gauge("quic.connections", "Open QUIC connections", Tags.empty(), connections.size());
    gauge(
        "quic.rtt.seconds",
        "Round-trip time over the open connections",
        Tags.of("statistic", "mean"),
        rtt.getAverage());
    gauge(
        "quic.rtt.seconds",
        "Round-trip time over the open connections",
        Tags.of("statistic", "max"),
        Math.max(0, rtt.getMax()));
    counter(
        "quic.sent.packets",
        "Packets sent on connections that were open at a scrape",
        Tags.empty(),
        packets[0]);
    counter(
        "quic.lost.packets",
        "Packets lost on connections that were open at a scrape",
        Tags.empty(),
        packets[1]);
  }

  private void gauge(String name, String help, Tags tags, double value) {
    set(
        name,
        tags,
        value,
        (full, cell) ->
            Gauge.builder(full, cell, held -> held[0])
                .description(help)
                .tags(tags)
                .register(registry));
  }

  private void counter(String name, String help, Tags tags, double value) {
    set(
        name,
        tags,
        value,
        (full, cell) ->
            FunctionCounter.builder(full, cell, held -> held[0])
                .description(help)
                .tags(tags)
                .register(registry));
  }

  private void set(String name, Tags tags, double value, BiConsumer<String, double[]> register) {
    Meter.Id id = new Meter.Id("pgquiver." + name, tags, null, null, Meter.Type.OTHER);
    current.add(id);
    values
            .computeIfAbsent(
                id,
                key -> {
                  double[] cell = new double[1];
                  register.accept(id.getName(), cell);
                  return cell;
                })[0] =
        value;
  }

  private HistogramSnapshot histogram(
      String name, String help, Function<TrafficTotals, Durations> field) {
    HistogramSnapshot.Builder builder =
        HistogramSnapshot.builder()
            .name("pgquiver_" + name + "_duration_seconds")
            .help(help)
            .unit(Unit.SECONDS);
    for (PoolSnapshot pool : engine.pools()) {
      Durations histogram = field.apply(pool.traffic());
      builder.dataPoint(
          HistogramSnapshot.HistogramDataPointSnapshot.builder()
              .labels(Labels.of("pool", pool.name()))
              .sum(histogram.totalNanos() / 1e9)
              .classicHistogramBuckets(
                  ClassicHistogramBuckets.of(Durations.boundsInSeconds(), histogram.counts()))
              .build());
    }
    return builder.build();
  }
}
