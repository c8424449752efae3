package dev.pgquiver.core.state;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.pgquiver.core.protocol.ClientMessages;
import io.netty.buffer.ByteBuf;
import java.util.Locale;

/**
 * The statements that the pooler runs for itself, prepared on a server at their first use.
 *
 * <p>Names and values pass as bytea, which no client encoding touches, and every name is qualified,
 * so that no search path does. A question's rows are a kind, a name and perhaps a value.
 */
public enum OwnStatement {
  /** With a client's defaults, a deferrable transaction could wait for others. */
  BEGIN("BEGIN ISOLATION LEVEL READ COMMITTED"),
  /** For a transaction that has begun already, and whose isolation level is fixed. */
  BEGIN_BLOCK("BEGIN"),
  COMMIT("COMMIT"),
  ROLLBACK("ROLLBACK"),
  NO_TIMEOUT("SET LOCAL statement_timeout = 0"),
  RESET_ALL("RESET ALL"),
  FORGET_SEQUENCES("DISCARD SEQUENCES"),
  FORGET_PLANS("DISCARD PLANS"),
  /** Divides by zero unless the current role may signal the sessions of this one. */
  MAY_SIGNAL(
      "SELECT 1 OPERATOR(pg_catalog./) pg_catalog.count(*) FROM pg_catalog.pg_roles me,"
          + " pg_catalog.pg_roles other WHERE me.rolname OPERATOR(pg_catalog.=) current_user AND"
          + " other.rolname OPERATOR(pg_catalog.=) "
          + text("$1")
          + " AND (me.rolsuper OR NOT other.rolsuper AND (pg_catalog.pg_has_role(other.oid,'USAGE')"
          + " OR pg_catalog.pg_has_role('pg_signal_backend','USAGE')))"),
  /** Finds a row if the transaction has written nothing, and is not serializable. */
  FIND_READER(
      "SELECT pg_catalog.current_setting('transaction_isolation') OPERATOR(pg_catalog.=) 'read"
          + " committed' WHERE pg_catalog.pg_current_xact_id_if_assigned() IS NULL AND"
          + " pg_catalog.current_setting('transaction_isolation') OPERATOR(pg_catalog.<>)"
          + " 'serializable'"),
  UNLISTEN("UNLISTEN *"),
  ASSIGN("SELECT pg_catalog.set_config(" + text("$1") + "," + text("$2") + ",false) IS NULL"),
  /**
   * For a custom setting that was read back as empty. If a library has given it a type since, that
   * can only have meant its default.
   */
  ASSIGN_EMPTY(
      "SELECT pg_catalog.set_config(wanted, CASE WHEN pg_catalog.set_config(wanted,NULL,false)"
          + " OPERATOR(pg_catalog.=) '' THEN NULL WHEN EXISTS (SELECT FROM pg_catalog.pg_settings"
          + " WHERE pg_catalog.lower(name) OPERATOR(pg_catalog.=) wanted AND vartype"
          + " OPERATOR(pg_catalog.<>) 'string') THEN NULL ELSE '' END, false) IS NULL FROM "
          + text("$1")
          + " wanted"),
  /** Makes a custom setting exist. */
  DEFINE(
      "SELECT pg_catalog.set_config(wanted,NULL,false) IS NULL FROM "
          + text("$1")
          + " wanted WHERE pg_catalog.current_setting(wanted,true) IS NULL"),
  /**
   * Each value that these give is a mark, to be set against the catalog's. Those for one name take
   * it as it is, so it must be ASCII.
   */
  CHECK_FUNCTION(functionMarks("$1")),
  CHECK_FUNCTIONS(forEachName(functionMarks("wanted"))),
  CHECK_RELATION(relationMarks("relname OPERATOR(pg_catalog.=) $1")),
  CHECK_RELATIONS(forEachName(relationMarks("relname OPERATOR(pg_catalog.=) wanted"))),
  CHECK_VISIBLE_RELATIONS(
      forEachName(
          relationMarks(
              "c.oid OPERATOR(pg_catalog.=)"
                  + " pg_catalog.to_regclass(pg_catalog.quote_ident(wanted))::pg_catalog.oid"))),
  CHECK_EVENT_TRIGGERS("SELECT xmin FROM pg_catalog.pg_event_trigger"),
  CHECK_DOMAINS(
      "SELECT xmin FROM pg_catalog.pg_constraint WHERE contypid OPERATOR(pg_catalog.>=) '16384'"),
  READ_SETTING("SELECT 'setting',$1::pg_catalog.bytea," + valueOfSetting(text("$1"))),
  /** Those that a session has set, and those of extensions that it has not. */
  READ_ALL_SETTINGS(
      "SELECT kind,"
          + bytes("name")
          + ",CASE WHEN kind OPERATOR(pg_catalog.<>) 'default' THEN "
          + valueOfSetting("name")
          + " END FROM (SELECT name, CASE WHEN source OPERATOR(pg_catalog.<>) 'session' THEN"
          + " 'default' WHEN context OPERATOR(pg_catalog.<>) 'superuser' THEN 'setting' WHEN"
          + " setting OPERATOR(pg_catalog.=) reset_val THEN 'default' ELSE 'privileged' END AS kind"
          + " FROM pg_catalog.pg_settings WHERE source OPERATOR(pg_catalog.=) 'session' OR name"
          + " OPERATOR(pg_catalog.~~) '%.%') found"),
  /** Finds a row once the server has had a temporary object. */
  FIND_TEMP_SCHEMA(
      "SELECT 'temp','' WHERE pg_catalog.pg_my_temp_schema() OPERATOR(pg_catalog.<>) 0"),
  READ_CHANNELS(
      "SELECT 'channel'," + bytes("name") + " FROM pg_catalog.pg_listening_channels() name"),
  FIND_LOCK(
      finds(
          Pin.ADVISORY_LOCK,
          "pg_locks WHERE locktype OPERATOR(pg_catalog.=) 'advisory' AND pid OPERATOR(pg_catalog.=)"
              + " pg_catalog.pg_backend_pid()")),
  FIND_TEMPORARY(
      finds(
          Pin.TEMPORARY_TABLE,
          "pg_depend WHERE refclassid OPERATOR(pg_catalog.=)"
              + " 'pg_catalog.pg_namespace'::pg_catalog.regclass::pg_catalog.oid AND refobjid"
              + " OPERATOR(pg_catalog.=) pg_catalog.pg_my_temp_schema()")),
  FIND_SLOT(
      finds(
          Pin.REPLICATION_SLOT,
          "pg_replication_slots WHERE temporary AND active_pid OPERATOR(pg_catalog.=)"
              + " pg_catalog.pg_backend_pid()")),
  FIND_CURSOR(finds(Pin.HELD_CURSOR, "pg_cursors WHERE is_holdable")),
  FIND_PREPARED(
      finds(
          Pin.PREPARED_STATEMENT,
          "pg_prepared_statements WHERE from_sql OR name OPERATOR(pg_catalog.!~) '^"
              + StatementCache.PREFIX
              + "'"));

  /** Stands between the names that a check is given. */
  public static final String SEPARATOR = "\037";

  private final String serverName = StatementCache.PREFIX + name().toLowerCase(Locale.ROOT);
  private final String sql;

  OwnStatement(String sql) {
    this.sql = sql;
  }

  public String serverName() {
    return serverName;
  }

  public String sql() {
    return sql;
  }

  public void writeParse(ByteBuf out) {
    ClientMessages.parse(out, serverName, sql.getBytes(US_ASCII));
  }

  private static String text(String bytes) {
    return "pg_catalog.convert_from(" + bytes + ",'UTF8')";
  }

  private static String bytes(String text) {
    return "pg_catalog.convert_to(" + text + ",'UTF8')";
  }

  private static String valueOfSetting(String name) {
    return bytes("pg_catalog.current_setting(" + name + ",true)");
  }

  /**
   * The subqueries keep the planner from planning for each value anew, and from scanning a catalog.
   */
  private static String forEachName(String query) {
    return "SELECT marks.* FROM pg_catalog.unnest((SELECT pg_catalog.string_to_array("
        + text("$1")
        + ",'"
        + SEPARATOR
        + "')::pg_catalog.name[])) wanted, LATERAL ("
        + query
        + " OFFSET 0) marks";
  }

  private static String functionMarks(String name) {
    return "SELECT xmin AS mark FROM pg_catalog.pg_proc WHERE proname OPERATOR(pg_catalog.=) "
        + name
        + " AND oid OPERATOR(pg_catalog.>=) '16384'";
  }

  private static String relationMarks(String condition) {
    return "SELECT pg_catalog.hashname(relname) OPERATOR(pg_catalog.#) c.oid::pg_catalog.int4 AS"
        + " own, d.xmin AS mark FROM pg_catalog.pg_class c, LATERAL (SELECT xmin FROM"
        + " pg_catalog.pg_depend WHERE refclassid OPERATOR(pg_catalog.=) '1259' AND refobjid"
        + " OPERATOR(pg_catalog.=) c.oid OFFSET 0) d WHERE relkind OPERATOR(pg_catalog.=)"
        + " ANY ('{r,p,v,m,f}') AND relpersistence OPERATOR(pg_catalog.<>) 't' AND "
        + condition;
  }

  private static String finds(Pin pin, String source) {
    return "SELECT 'pin','" + pin + "' FROM pg_catalog." + source + " LIMIT 1";
  }
}
