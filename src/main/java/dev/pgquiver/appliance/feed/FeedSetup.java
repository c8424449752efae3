package dev.pgquiver.appliance.feed;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.readcache.Publication;
import dev.pgquiver.core.readcache.ReadMap;
import dev.pgquiver.core.readcache.ReadQueries;
import dev.pgquiver.core.sql.Quoting;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Says what a server lacks for a pool's cache. Call it on the connection's loop. */
public final class FeedSetup {
  private static final int MAX_MAP_BYTES = 128 << 20;

  /** Below the limit of the health check, which may share the connection. */
  private static final String LIMITS =
      "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL statement_timeout = 4000; SET LOCAL"
          + " lock_timeout = 500; SET LOCAL jit = off; ";

  /** Managed services give a role of their own in place of the attribute. */
  private static final String NEEDS =
      LIMITS
          + """
          SELECT current_setting('wal_level'),
            (SELECT bool_or(rolname = session_user AND (rolsuper OR rolreplication) OR rolname ~ '_replication$' AND pg_has_role(session_user, oid, 'MEMBER')) FROM pg_roles),
            EXISTS (SELECT FROM pg_publication WHERE pubname = %s),
            concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), (SELECT oid FROM pg_database WHERE datname = current_database()))\
          """;

  /** {@code origin} names this run of the server, the database and the publication. */
  record Finding(List<String> faults, String origin) {}

  private FeedSetup() {}

  static CompletableFuture<Finding> check(ServerConnection server, PoolConfig.Cache cache) {
    return server
        .ask(NEEDS.formatted(Quoting.text(cache.publication())))
        .thenApply(
            rows ->
                new Finding(
                    faultsIn(rows.get(0), cache), rows.get(0).get(3) + " " + cache.publication()));
  }

  private static List<String> faultsIn(List<String> row, PoolConfig.Cache cache) {
    List<String> faults = new ArrayList<>();
    if (!row.get(0).equals("logical")) {
      faults.add("wal_level is " + row.get(0) + "; set it to logical, and restart PostgreSQL");
    }
    if (!row.get(1).equals("t")) {
      faults.add(
          "role "
              + Quoting.identifier(cache.user())
              + " may not replicate; run ALTER ROLE "
              + Quoting.identifier(cache.user())
              + " REPLICATION");
    }
    if (!row.get(2).equals("t")) {
      faults.add(Publication.missing(cache.publication()));
    }
    return faults;
  }

  /** All that an operator should change; empty if the cache would work. */
  public static CompletableFuture<List<String>> faults(
      ServerConnection server, PoolConfig.Cache cache, Threads threads) {
    return check(server, cache)
        .thenCombine(
            readMap(server, cache.publication(), threads),
            (found, map) ->
                Stream.concat(found.faults.stream(), map.publication.faults().stream())
                    .distinct()
                    .toList());
  }

  /** The result arrives on the monitor loop. */
  public static CompletableFuture<ReadMap> readMap(
      ServerConnection server, String publication, Threads threads) {
    return Threads.onLoop(
        server
            .ask(LIMITS + ReadQueries.map(publication, server.majorVersion()), MAX_MAP_BYTES)
            .thenApplyAsync(rows -> new ReadMap(publication, rows), threads.workers()),
        threads.monitorLoop());
  }
}
