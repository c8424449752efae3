package dev.pgquiver.appliance.feed;

import dev.pgquiver.core.readcache.ReadQueries;
import dev.pgquiver.core.sql.Quoting;
import java.util.Map;

/** What a feed asks its server, besides the catalog. */
final class FeedQueries {
  /** No default of the role may change how these queries behave. */
  static final Map<String, String> PARAMETERS =
      Map.of(
          "application_name", "pgquiver cache",
          "client_encoding", "UTF8",
          "search_path", "pg_catalog,pg_temp",
          "default_transaction_isolation", "read committed",
          "default_transaction_read_only", "off",
          "synchronous_commit", "local",
          "statement_timeout", "10s",
          "plan_cache_mode", "force_generic_plan",
          "max_parallel_workers_per_gather", "0",
          "jit", "off");

  /** The server drops the slot of an appliance that stands still. */
  static final Map<String, String> FOR_SLOT =
      Map.of(
          "application_name", "pgquiver feed",
          "replication", "database",
          "wal_sender_timeout", "30s",
          "statement_timeout", "0",
          "lock_timeout", "0");

  /** A commit of its own makes the server write its log out, so that the slot can read the rest. */
  static final String FLUSH_LOG = "SELECT pg_logical_emit_message(true, 'pgquiver', '')";

  static final String NEW_XID = "SELECT pg_current_xact_id()";
  static final String GLANCE = "EXECUTE glance";

  /** The snapshot is taken first, so the log's end is behind each commit that it sees. */
  private static final String POSITIONS =
      "SELECT pg_current_snapshot(), pg_current_wal_insert_lsn() - '0/0',"
          + " pg_current_wal_flush_lsn() - '0/0'";

  private FeedQueries() {}

  /** Prepares {@link #GLANCE} and {@link #survey}. */
  static String prepare(String publication, String slot, int majorVersion) {
    return """
    PREPARE glance AS %1$s;
    PREPARE survey (text) AS %1$s, CASE WHEN $1 = pg_current_snapshot()::text THEN '' ELSE %2$s END,
      coalesce((SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = %3$s), 0),
      strpos(current_setting('synchronous_standby_names'), '*') > 0\
    """
        .formatted(POSITIONS, ReadQueries.version(publication, majorVersion), Quoting.text(slot));
  }

  /**
   * Adds the catalog's version, unless the snapshot is still this one; how much log the slot holds
   * back; and whether commits could take the feed for a synchronous standby.
   */
  static String survey(String lastSnapshot) {
    return "EXECUTE survey (" + Quoting.text(lastSnapshot) + ")";
  }

  static String createSlot(String slot) {
    return "CREATE_REPLICATION_SLOT " + slot + " TEMPORARY LOGICAL pgoutput NOEXPORT_SNAPSHOT";
  }

  static String start(String slot, String publication) {
    return "START_REPLICATION SLOT %s LOGICAL 0/0 (proto_version '1', publication_names '\"%s\"')"
        .formatted(slot, publication.replace("\"", "\"\"").replace("'", "''"));
  }
}
