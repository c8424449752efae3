package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Asks a server whether it is in recovery, how far its log is, and what is read-only. Confined to
 * the monitor loop.
 */
final class Probe {
  static final long UNKNOWN = -1;
  private static final long READ_ONLY_EVERY_NANOS = MILLISECONDS.toNanos(2_500);

  /**
   * Each refusal is a line in the server's log, so a withheld function is left alone for so long.
   */
  private static final long WITHHELD_NANOS = SECONDS.toNanos(60);

  private static final String WRITTEN = "SELECT pg_current_wal_flush_lsn() - '0/0'";

  /** An asynchronous commit is here before it is written. */
  private static final String INSERTED = "SELECT pg_current_wal_insert_lsn() - '0/0'";

  private static final String REPLAYED = "SELECT coalesce(pg_last_wal_replay_lsn(), '0/0') - '0/0'";
  private static final String BEHIND_MS =
      """
      SELECT CASE WHEN pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn()
        THEN coalesce(extract(epoch FROM now() - pg_last_xact_replay_timestamp()) * 1000, 0) ELSE 0 END::bigint\
      """;

  /**
   * What a new session would get, unless its role has a setting of its own. No name stands for the
   * server.
   */
  private static final String READ_ONLY =
      """
      SELECT datname::text, split_part(entry, '=', 2)::bool FROM pg_db_role_setting, pg_database d, unnest(setconfig) entry
        WHERE setrole = 0 AND setdatabase = d.oid AND entry LIKE 'default_transaction_read_only=%'
      UNION ALL SELECT '', current_setting('default_transaction_read_only')::bool
        AND (SELECT source NOT IN ('user', 'database', 'database user') FROM pg_settings WHERE name = 'default_transaction_read_only')\
      """;

  /**
   * What one check has found. A figure that was not asked for, or is withheld, is {@link #UNKNOWN}.
   */
  record Finding(
      @Nullable PgError failure,
      boolean inRecovery,
      long position,
      long behindMs,
      Map<String, Boolean> readOnly,
      BackendDatabase.@Nullable LogEnd logEnd) {
    static Finding failed(PgError error) {
      return new Finding(error, false, UNKNOWN, UNKNOWN, Map.of(), null);
    }

    boolean isUp() {
      return failure == null;
    }

    /** PostgreSQL was reached, and refused this login. */
    boolean isRefusal() {
      return failure != null && BackendDatabase.isAnswer(failure);
    }

    /** Whether the server, the role or the database has no connection to spare. */
    boolean isFull() {
      return failure != null && failure.code().startsWith("53");
    }

    boolean isReadOnly(String database) {
      return readOnly.getOrDefault(database, readOnly.getOrDefault("", false));
    }
  }

  /** When each query that may fail is next asked. */
  private final Map<String, Long> dueAt = new HashMap<>();

  private Map<String, Boolean> readOnly = Map.of();

  /** Only pg_is_in_recovery() can fail it, since managed services withhold much else. */
  CompletableFuture<Finding> ask(ServerConnection server, boolean positions, long now) {
    return server
        .ask("SELECT pg_is_in_recovery()")
        .thenCompose(
            rows -> {
              boolean inRecovery = rows.get(0).get(0).equals("t");
              CompletableFuture<?> settings =
                  inRecovery ? CompletableFuture.completedFuture(null) : askReadOnly(server, now);
              CompletableFuture<Long> position =
                  figure(server, positions, inRecovery ? REPLAYED : WRITTEN, now);
              CompletableFuture<Long> behind =
                  figure(server, positions && inRecovery, BEHIND_MS, now);
              CompletableFuture<Long> inserted =
                  figure(server, positions && !inRecovery, INSERTED, now);
              return CompletableFuture.allOf(settings, position, behind, inserted)
                  .thenApply(
                      all ->
                          new Finding(
                              null,
                              inRecovery,
                              position.join(),
                              behind.join(),
                              readOnly,
                              inserted.join() == UNKNOWN
                                  ? null
                                  : new BackendDatabase.LogEnd(now, inserted.join())));
            });
  }

  private CompletableFuture<?> askReadOnly(ServerConnection server, long now) {
    return optional(server, READ_ONLY, READ_ONLY_EVERY_NANOS, now)
        .thenAccept(
            rows -> {
              if (!rows.isEmpty()) {
                readOnly =
                    rows.stream()
                        .collect(
                            Collectors.toMap(row -> row.get(0), row -> row.get(1).equals("t")));
              }
            });
  }

  private CompletableFuture<Long> figure(
      ServerConnection server, boolean wanted, String query, long now) {
    return wanted
        ? optional(server, query, 0, now)
            .thenApply(rows -> rows.isEmpty() ? UNKNOWN : Long.parseLong(rows.get(0).get(0)))
        : CompletableFuture.completedFuture(UNKNOWN);
  }

  /** No rows if it is not due, or is refused. */
  private CompletableFuture<List<List<String>>> optional(
      ServerConnection server, String query, long everyNanos, long now) {
    if (now - dueAt.getOrDefault(query, now) < 0) {
      return CompletableFuture.completedFuture(List.of());
    }
    dueAt.put(query, now + everyNanos);
    return server
        .ask(query)
        .exceptionally(
            failure -> {
              PgError error = PgException.errorOf(failure);
              if (error.isFatal()) {
                throw new PgException(error);
              }
              dueAt.put(query, now + WITHHELD_NANOS);
              return List.of();
            });
  }
}
