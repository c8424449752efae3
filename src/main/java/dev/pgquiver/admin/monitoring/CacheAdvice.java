package dev.pgquiver.admin.monitoring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.readcache.Publication;
import dev.pgquiver.core.readcache.ReadMap;
import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Quoting;
import dev.pgquiver.core.sql.Sql;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** Ranks the tables whose caching would save the most round trips, by the statements in Usage. */
@Service
public class CacheAdvice {
  private static final int MAX_POOLS = 3;
  private static final int MAX_TABLES = 10;

  /**
   * @param roundTrips those of the reads that need it, less one for each write that names it
   * @param alsoNeeds the other tables that some of those reads need
   * @param statement the SQL that publishes it
   */
  public record Table(
      String pool,
      String table,
      long roundTrips,
      long writes,
      List<String> alsoNeeds,
      String statement) {}

  private final Usage usage;
  private final Engine engine;
  private final com.github.benmanes.caffeine.cache.LoadingCache<String, Optional<ReadMap>> maps;

  CacheAdvice(Usage usage, Engine engine) {
    this.usage = usage;
    this.engine = engine;
    this.maps =
        Caffeine.newBuilder()
            .maximumSize(2 * MAX_POOLS)
            .expireAfterWrite(Duration.ofSeconds(20))
            .build(engine::readMap);
  }

  /** For the chosen pool, or the few with the most round trips. */
  public List<Table> find(Usage.Query query, Actor actor) {
    return usage
        .find(new Usage.Query(query.pool(), "statement", query.window(), query.appliance()), actor)
        .stream()
        .collect(Collectors.groupingBy(Usage.Line::pool))
        .values()
        .stream()
        .filter(lines -> tripsOf(lines) > 0)
        .sorted(Comparator.comparingLong(lines -> -tripsOf(lines)))
        .limit(MAX_POOLS)
        .flatMap(lines -> rank(lines.get(0).pool(), lines))
        .filter(table -> table.roundTrips > 0)
        .sorted(Comparator.comparingLong(Table::roundTrips).reversed().thenComparing(Table::table))
        .limit(MAX_TABLES)
        .toList();
  }

  private static long tripsOf(List<Usage.Line> lines) {
    return lines.stream().mapToLong(Usage.Line::roundTrips).sum();
  }

  private Stream<Table> rank(String pool, List<Usage.Line> lines) {
    PoolConfig config = engine.config().pools().get(pool);
    ReadMap map = config == null || config.shardCount() > 1 ? null : maps.get(pool).orElse(null);
    if (config == null || map == null) {
      return Stream.empty();
    }
    Map<Publication.Table, Long> trips = new HashMap<>();
    Map<Publication.Table, Set<String>> partners = new HashMap<>();
    Map<Long, Long> writes = new HashMap<>();
    for (Usage.Line line : lines) {
      Sql sql = Analyzer.analyze(line.key().getBytes(UTF_8), Dialect.STANDARD);
      List<Publication.Table> needed = map.verdictOn(sql).unpublished();
      for (Publication.Table table : needed) {
        trips.merge(table, line.roundTrips(), Long::sum);
        needed.stream()
            .filter(other -> other != table)
            .forEach(
                other -> partners.computeIfAbsent(table, key -> new TreeSet<>()).add(other.quoted));
      }
      if (sql.runs().writes()) {
        LongStream.of(sql.runs().relations())
            .distinct()
            .forEach(name -> writes.merge(name, line.calls(), Long::sum));
      }
    }
    return trips.entrySet().stream()
        .map(
            each -> {
              Publication.Table table = each.getKey();
              long written = writes.getOrDefault(table.name, 0L);
              return new Table(
                  pool,
                  table.quoted,
                  each.getValue() - written,
                  written,
                  List.copyOf(partners.getOrDefault(table, Set.of())),
                  publishing(table, config.cache(), map));
            });
  }

  private static String publishing(
      Publication.Table table, PoolConfig.@Nullable Cache cache, ReadMap map) {
    String name =
        Quoting.identifier(
            cache == null ? PoolConfig.Cache.USUAL_PUBLICATION : cache.publication());
    return table.withoutReplicaIdentity().stream()
            .map(each -> "ALTER TABLE " + each + " REPLICA IDENTITY FULL; ")
            .collect(joining())
        + (map.publication.exists()
            ? "ALTER PUBLICATION " + name + " ADD"
            : "CREATE PUBLICATION " + name + " FOR")
        + " TABLE "
        + table.quoted
        + ";";
  }
}
