package dev.pgquiver.state;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.pgquiver.protocol.Frontend;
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
  COMMIT("COMMIT"),
  ROLLBACK("ROLLBACK"),
  NO_TIMEOUT("SET LOCAL statement_timeout = 0"),
  UNLISTEN("UNLISTEN *"),
  ASSIGN("SELECT pg_catalog.set_config(" + text("$1") + "," + text("$2") + ",false) IS NULL"),
  READ_SETTING("SELECT 'setting',$1::pg_catalog.bytea," + valueOfSetting(text("$1"))),
  /** Those that a session has set, and those of extensions that it has not. */
  READ_ALL_SETTINGS(
      "SELECT CASE WHEN source OPERATOR(pg_catalog.=) 'session' THEN 'setting' ELSE 'default' END,"
          + bytes("name")
          + ",CASE WHEN source OPERATOR(pg_catalog.=) 'session' THEN "
          + valueOfSetting("name")
          + " END FROM pg_catalog.pg_settings WHERE source OPERATOR(pg_catalog.=) 'session' OR name"
          + " OPERATOR(pg_catalog.~~) '%.%'"),
  /** pg_settings does not list custom settings, so their names are looked for in the source. */
  READ_FUNCTION_SETTINGS(
      "SELECT 'setting',"
          + bytes("word[1]")
          + ","
          + valueOfSetting("word[1]")
          + " FROM pg_catalog.pg_proc,"
          + " pg_catalog.regexp_matches(prosrc,'[a-z_][a-z0-9_]*[.][a-z0-9_.]+','gi') word WHERE"
          + " proname OPERATOR(pg_catalog.=) "
          + text("$1")
          + " AND prosrc OPERATOR(pg_catalog.~*) 'set' AND pg_catalog.current_setting(word[1],true)"
          + " OPERATOR(pg_catalog.<>) ''"),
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
  FIND_CURSOR(finds(Pin.HELD_CURSOR, "pg_cursors WHERE is_holdable")),
  FIND_PREPARED(
      finds(
          Pin.PREPARED_STATEMENT,
          "pg_prepared_statements WHERE from_sql OR name OPERATOR(pg_catalog.!~) '^"
              + StatementCache.PREFIX
              + "'"));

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
    Frontend.parse(out, serverName, sql.getBytes(US_ASCII));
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

  private static String finds(Pin pin, String source) {
    return "SELECT 'pin','" + pin + "' FROM pg_catalog." + source + " LIMIT 1";
  }
}
