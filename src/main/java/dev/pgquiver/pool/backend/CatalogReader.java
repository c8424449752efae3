package dev.pgquiver.pool.backend;

import dev.pgquiver.catalog.Catalog;
import dev.pgquiver.catalog.CatalogBuilder;
import dev.pgquiver.catalog.CatalogQueries;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Reads one database's catalog, again only when it has changed. Confined to the monitor loop. */
final class CatalogReader {
  private static final int MAX_BYTES = 128 << 20;

  /** Below the default limit of the health check, which shares the connection. */
  private static final String LIMITS =
      "SET LOCAL statement_timeout = 4000; SET LOCAL lock_timeout = 500; SET LOCAL jit = off; SET"
          + " LOCAL max_parallel_workers_per_gather = 0; ";

  /** A survey takes at most this share of the time, and so does reading after changes elsewhere. */
  private static final int SURVEY_SHARE = 300;

  private static final int READING_SHARE = 5;

  private final Threads threads;
  private final DatabaseServer host;
  private @Nullable Catalog catalog;
  private List<List<String>> builtIns = List.of();
  private long builtInsFrom;
  private String glance = "";
  private String survey = "";
  private long surveyDue;
  private long readingDue;

  CatalogReader(Threads threads, DatabaseServer host) {
    this.host = host;
    this.threads = threads;
  }

  /** Gives null if the catalog has changed so soon after it was read that it must wait. */
  CompletableFuture<@Nullable Catalog> read(
      ServerConnection server, boolean knownChanged, long now) {
    Catalog known = catalog;
    boolean urgent = knownChanged || known == null;
    return value(server, CatalogQueries.GLANCE)
        .thenCompose(
            glanced -> {
              boolean differs = urgent || !glanced.equals(glance);
              if (differs && !urgent && now - readingDue < 0) {
                return CompletableFuture.completedFuture(null);
              }
              if (!differs && now - surveyDue < 0) {
                return CompletableFuture.completedFuture(known);
              }
              return survey(server)
                  .thenCompose(
                      surveyed ->
                          differs || !surveyed.equals(survey)
                              ? load(server, glanced, surveyed)
                              : CompletableFuture.completedFuture(known));
            });
  }

  private CompletableFuture<String> survey(ServerConnection server) {
    long start = System.nanoTime();
    return value(server, CatalogQueries.SURVEY)
        .whenComplete(
            (surveyed, failure) -> surveyDue = start + SURVEY_SHARE * (System.nanoTime() - start));
  }

  /** The two values were taken first, so that a change made meanwhile is noticed next time. */
  private CompletableFuture<@Nullable Catalog> load(
      ServerConnection server, String glanced, String surveyed) {
    long start = System.nanoTime();
    int version =
        Integer.parseInt(
            server
                .state
                .reported()
                .values()
                .getOrDefault("server_version", "13")
                .split("\\D", 2)[0]);
    CatalogBuilder builder = new CatalogBuilder();
    // Should this fail, the change must not pass for known.
    glance = "";
    return builtIns(server)
        .thenAcceptAsync(builder::builtIns, threads.workers())
        .thenCompose(done -> feed(server, CatalogQueries.FUNCTIONS, builder::functions))
        .thenCompose(
            done -> feed(server, CatalogQueries.definitions(version), builder::definitions))
        .thenCompose(done -> feed(server, CatalogQueries.LOCKERS, builder::lockers))
        .thenCompose(
            done ->
                builder.needsLinks()
                    ? feed(server, CatalogQueries.LINKS, builder::links)
                    : CompletableFuture.completedFuture(null))
        .thenApplyAsync(done -> builder.build(), threads.workers())
        .whenCompleteAsync(
            (built, failure) -> readingDue = start + READING_SHARE * (System.nanoTime() - start),
            threads.monitorLoop())
        .thenApplyAsync(
            built -> {
              glance = glanced;
              survey = surveyed;
              catalog = built;
              return built;
            },
            threads.monitorLoop());
  }

  private CompletableFuture<List<List<String>>> builtIns(ServerConnection server) {
    if (server.id == builtInsFrom) {
      return CompletableFuture.completedFuture(builtIns);
    }
    return rows(server, CatalogQueries.BUILT_INS)
        .thenApply(
            rows -> {
              builtIns = host.shareBuiltIns(rows);
              builtInsFrom = server.id;
              return rows;
            });
  }

  /** Any thread may call this. The rows are taken in off the loop. */
  private CompletableFuture<Void> feed(
      ServerConnection server, String query, Consumer<List<List<String>>> builder) {
    return CompletableFuture.supplyAsync(() -> rows(server, query), threads.monitorLoop())
        .thenCompose(Function.identity())
        .thenAcceptAsync(builder, threads.workers());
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
