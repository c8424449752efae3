package dev.pgquiver.appliance.backend;

import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.ROLES_CHANGED;
import static dev.pgquiver.appliance.invalidation.Invalidation.Cause.SERVER_CHANGED;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.invalidation.Invalidation;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.HostPort;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Notices what changes a server's greetings and roles while nobody logs in, because edges answer
 * from memory. It asks along with the health checks, and is confined to the monitor loop.
 */
final class ServerWatch {
  private static final long EVERY_NANOS = MILLISECONDS.toNanos(500);

  /** When a health check is this late, a change may have been missed. */
  private static final long GRACE_NANOS = SECONDS.toNanos(3);

  /** Each refusal is a line in the server's log. */
  private static final long WITHHELD_NANOS = SECONDS.toNanos(60);

  /**
   * Gives the time, that of the last reload, and digests of what else greetings and roles hang on.
   * Only the count of deleted rows shows a role that was granted and revoked between two looks.
   */
  private static final String QUERY =
      """
      SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint, (extract(epoch FROM pg_conf_load_time()) * 1e6)::bigint,
        concat(pg_is_in_recovery(), sum(hashtext(concat(setdatabase, ' ', setrole, ' ', entry)))),
        concat((SELECT sum(hashtext(members::text)) FROM pg_auth_members members), ' ',
          pg_stat_get_tuples_deleted('pg_auth_members'::regclass))
      FROM pg_db_role_setting, unnest(setconfig) entry
      WHERE lower(split_part(entry, '=', 1) COLLATE "C") IN ('application_name', 'client_encoding', 'datestyle',
        'default_transaction_read_only', 'intervalstyle', 'role', 'search_path', 'standard_conforming_strings', 'timezone')\
      """;

  /** Any thread may read it. */
  volatile long reloadedAt = System.nanoTime();

  private final Consumer<Invalidation> changed;
  private final HostPort address;
  private @Nullable String roles;
  private @Nullable String digest;
  private long serverTime;
  private long dueAt = System.nanoTime();
  private long lateAt;
  private boolean watching;

  ServerWatch(HostPort address, Consumer<Invalidation> changed) {
    this.address = address;
    this.changed = changed;
  }

  /** Call it with each health check, which limits the wait. */
  void ask(ServerConnection server, long intervalMs, long now) {
    if (now - dueAt < 0) {
      return;
    }
    dueAt = now + EVERY_NANOS;
    server
        .ask(QUERY)
        .thenAccept(rows -> found(rows.get(0), now + MILLISECONDS.toNanos(intervalMs)))
        .exceptionally(
            failure -> {
              dueAt = PgException.errorOf(failure).isFatal() ? dueAt : now + WITHHELD_NANOS;
              return null;
            });
  }

  private void found(List<String> row, long nextCheckAt) {
    // Each process has its own time of the same reload, so that is compared with the last look.
    boolean reloaded = digest != null && Long.parseLong(row.get(1)) > serverTime;
    boolean differs = reloaded || (digest != null && !digest.equals(row.get(2)));
    if (reloaded) {
      reloadedAt = System.nanoTime();
    }
    serverTime = Long.parseLong(row.get(0));
    digest = row.get(2);
    lateAt = nextCheckAt + GRACE_NANOS;
    watching = true;
    if (differs) {
      changed.accept(SERVER_CHANGED.onServer(address));
    } else if (roles != null && !roles.equals(row.get(3))) {
      changed.accept(ROLES_CHANGED.onServer(address));
    }
    roles = row.get(3);
  }

  void tick(long now) {
    if (watching && now - lateAt > 0) {
      watching = false;
      changed.accept(SERVER_CHANGED.onServer(address));
    }
  }
}
