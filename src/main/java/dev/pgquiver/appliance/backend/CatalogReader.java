package dev.pgquiver.appliance.backend;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.catalog.CatalogBuilder;
import dev.pgquiver.core.catalog.CatalogQueries;
import dev.pgquiver.core.catalog.Schema;
import dev.pgquiver.core.protocol.PgException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads what has changed in one database's catalog. Confined to the monitor loop. */
final class CatalogReader {
  private static final int MAX_BYTES = 128 << 20;

  /** Below the default limit of the health check, which shares the connection. */
  private static final String LIMITS =
      "SET LOCAL statement_timeout = 4000; SET LOCAL lock_timeout = 500; SET LOCAL jit = off; SET"
          + " LOCAL max_parallel_workers_per_gather = 0; ";

  /** A survey takes at most this share of the time, and so does reading what nobody waits for. */
  private static final int SURVEY_SHARE = 300;

  private static final int READING_SHARE = 5;
  private static final String LOCK_NOT_AVAILABLE = "55P03";

  private final Threads threads;
  private final DatabaseServer host;
  private final CatalogBuilder builder = new CatalogBuilder();
  private @Nullable Catalog catalog;
  private List<List<String>> builtIns = List.of();
  private long builtInsFrom;

  /** The versions that the builder has. Each was taken before what it stands for was read. */
  private Map<Integer, String> buckets = Map.of();

  private String glance = "";
  private String survey = "";

  /** Whether a lock has kept definitions from being printed, so that all is read again soon. */
  private boolean rough;

  private long surveyDue;
  private long readingDue = System.nanoTime();

  CatalogReader(Threads threads, DatabaseServer host) {
    this.host = host;
    this.threads = threads;
  }

  /** Gives null if the catalog has changed so soon after it was read that it must wait. */
  CompletableFuture<@Nullable Catalog> read(
      ServerConnection server, boolean knownChanged, long now) {
    boolean urgent = knownChanged || catalog == null;
    return rows(server, CatalogQueries.FUNCTION_VERSIONS)
        .thenCombine(
            value(server, CatalogQueries.GLANCE),
            (rows, glanced) -> {
              Map<Integer, String> versions =
                  rows.stream()
                      .collect(
                          Collectors.toMap(row -> Integer.valueOf(row.get(0)), row -> row.get(1)));
              boolean differs = !versions.equals(buckets) || !glanced.equals(glance);
              if (!urgent && (differs ? now - readingDue : now - surveyDue) < 0) {
                return CompletableFuture.<@Nullable Catalog>completedFuture(
                    differs ? null : catalog);
              }
              return update(server, versions, glanced);
            })
        .thenCompose(Function.identity());
  }

  private CompletableFuture<@Nullable Catalog> update(
      ServerConnection server, Map<Integer, String> versions, String glanced) {
    long start = System.nanoTime();
    rough = false;
    return value(server, CatalogQueries.SURVEY)
        .whenComplete(
            (surveyed, failure) -> surveyDue = start + SURVEY_SHARE * (System.nanoTime() - start))
        .thenCompose(
            surveyed ->
                readBuiltIns(server)
                    .thenCompose(done -> readFunctions(server, versions))
                    .thenCompose(done -> readSchema(server, surveyed)))
        .thenCompose(
            done ->
                catalog != null
                    ? CompletableFuture.completedFuture(catalog)
                    : offLoop(builder::build))
        .whenComplete(
            (built, failure) -> readingDue = start + READING_SHARE * (System.nanoTime() - start))
        .thenApply(
            built -> {
              glance = rough ? "" : glanced;
              catalog = built;
              return built;
            });
  }

  private CompletableFuture<?> readBuiltIns(ServerConnection server) {
    if (server.id == builtInsFrom) {
      return CompletableFuture.completedFuture(null);
    }
    return rows(server, CatalogQueries.BUILT_INS)
        .thenCompose(
            rows -> {
              builtInsFrom = server.id;
              if (rows.equals(builtIns)) {
                return CompletableFuture.completedFuture(builder);
              }
              builtIns = host.shareBuiltIns(rows);
              catalog = null;
              return offLoop(() -> builder.builtIns(rows));
            });
  }

  private CompletableFuture<?> readFunctions(
      ServerConnection server, Map<Integer, String> versions) {
    Set<Integer> changed =
        Stream.concat(versions.keySet().stream(), buckets.keySet().stream())
            .filter(bucket -> !Objects.equals(versions.get(bucket), buckets.get(bucket)))
            .collect(Collectors.toSet());
    if (changed.isEmpty()) {
      return CompletableFuture.completedFuture(null);
    }
    int major = server.majorVersion();
    return printed(server, prints -> CatalogQueries.functions(major, changed, prints))
        .thenCompose(rows -> offLoop(() -> builder.functions(changed, rows)))
        .thenAccept(
            renamed -> {
              catalog = null;
              buckets = new HashMap<>(versions);
              if (rough) {
                changed.forEach(bucket -> buckets.put(bucket, ""));
              }
              survey = renamed ? "" : survey;
            });
  }

  private CompletableFuture<?> readSchema(ServerConnection server, String surveyed) {
    if (surveyed.equals(survey)) {
      return CompletableFuture.completedFuture(null);
    }
    Schema schema = new Schema();
    // The marks come first, so that none stands for a change that the rest lacks.
    return feed(server, CatalogQueries.RELATIONS, schema::relations)
        .thenCompose(
            done ->
                printed(server, CatalogQueries::definitions)
                    .thenCompose(rows -> offLoop(() -> schema.definitions(rows))))
        .thenCompose(done -> feed(server, CatalogQueries.SETTING_READS, schema::settingReads))
        .thenCompose(done -> feed(server, CatalogQueries.LOCKERS, schema::lockers))
        .thenCompose(done -> feed(server, CatalogQueries.LINKS, schema::links))
        .thenRun(
            () -> {
              builder.schema(schema);
              catalog = null;
              survey = rough ? "" : surveyed;
            });
  }

  /** One locked table must not keep the whole catalog from being read. */
  private CompletableFuture<List<List<String>>> printed(
      ServerConnection server, Function<Boolean, String> query) {
    return rows(server, query.apply(true))
        .exceptionallyCompose(
            failure -> {
              if (!PgException.errorOf(failure).code().equals(LOCK_NOT_AVAILABLE)) {
                return CompletableFuture.failedFuture(failure);
              }
              rough = true;
              return rows(server, query.apply(false));
            });
  }

  private CompletableFuture<Schema> feed(
      ServerConnection server, String query, Function<List<List<String>>, Schema> reader) {
    return rows(server, query).thenCompose(rows -> offLoop(() -> reader.apply(rows)));
  }

  /** The result arrives on the monitor loop. */
  private <T> CompletableFuture<T> offLoop(Supplier<T> work) {
    return Threads.onLoop(
        CompletableFuture.supplyAsync(work, threads.workers()), threads.monitorLoop());
  }

  private static CompletableFuture<String> value(ServerConnection server, String query) {
    return rows(server, query).thenApply(rows -> rows.get(0).get(0));
  }

  private static CompletableFuture<List<List<String>>> rows(ServerConnection server, String query) {
    // Such a database may hold bytes that it would refuse to send as UTF-8.
    boolean raw = "SQL_ASCII".equals(server.state.reported().values().get("server_encoding"));
    return server.ask(
        LIMITS + (raw ? "SET LOCAL client_encoding = SQL_ASCII; " : "") + query, MAX_BYTES);
  }
}
