package dev.pgquiver.admin;

import static dev.pgquiver.support.Messages.FLUSH;
import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bind;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.closing;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.execute;
import static dev.pgquiver.support.Messages.message;
import static dev.pgquiver.support.Messages.parse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.core.console.ConsoleProtocol;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Served;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The console answers the extended protocol, and what drivers send unasked. */
class ConsoleIT {
  private static final byte[] DESCRIBE_PORTAL = message('D', "P\0");

  @AutoClose static Served served;

  @AutoClose
  final RawClient console =
      RawClient.open(served.tcpPort).logIn("admin", Served.ADMIN_PASSWORD, "pgbouncer");

  @BeforeAll
  static void start(@TempDir Path data) {
    served = new Served(data).start();
    served.api("PUT", "/pools/shop", Postgres.pool(Postgres.newDatabase(), 7, ""));
  }

  private static boolean isDisabled() {
    return served.get("/pools/shop/status").get("disabled").asBoolean();
  }

  @Test
  void pgjdbcReadsTextAndBinaryAndActs() throws SQLException {
    try (RawClient client = Postgres.connect(served.tcpPort, "shop");
        Connection jdbc =
            DriverManager.getConnection(
                "jdbc:postgresql://127.0.0.1:" + served.tcpPort + "/pgbouncer",
                "admin",
                Served.ADMIN_PASSWORD);
        PreparedStatement databases = jdbc.prepareStatement("SHOW DATABASES");
        PreparedStatement stats = jdbc.prepareStatement("SHOW STATS_TOTALS")) {
      client.sql("SELECT repeat('x', 123456)");
      long sent = Long.parseLong(console.value("SHOW STATS_TOTALS").split("\\|")[5]);
      assertThat(jdbc.isValid(5)).isTrue();
      assertThat(jdbc.getTransactionIsolation()).isEqualTo(Connection.TRANSACTION_READ_COMMITTED);
      // From its sixth run, pgjdbc asks for a statement's numbers in binary.
      for (int run = 0; run < 8; run++) {
        ResultSet database = databases.executeQuery();
        ResultSet totals = stats.executeQuery();
        assertThat(database.next() && totals.next()).isTrue();
        assertThat(database.getString("name") + database.getInt("pool_size")).isEqualTo("shop7");
        assertThat(totals.getLong("bytes_sent")).isGreaterThanOrEqualTo(sent).isLessThan(200_000);
      }
      assertThatThrownBy(() -> jdbc.createStatement().execute("SHOW NOTHING"))
          .hasMessageContaining("use SHOW HELP");
      jdbc.createStatement().execute("DISABLE shop");
      assertThat(isDisabled()).isTrue();
      jdbc.setAutoCommit(false);
      PreparedStatement lists = jdbc.prepareStatement("SHOW LISTS");
      lists.setFetchSize(3);
      int rows = 0;
      for (ResultSet row = lists.executeQuery(); row.next(); ) {
        rows++;
      }
      assertThat(rows).isEqualTo(14);
      jdbc.createStatement().execute("ENABLE shop");
      jdbc.rollback();
      assertThat((Throwable) jdbc.getWarnings()).hasMessageContaining("stay in force");
      assertThat(isDisabled()).isFalse();
    }
  }

  @Test
  @org.junit.jupiter.api.Tag("drivers")
  void psycopgWorksWithItsDefaults() {
    Program script =
        new Program(
            Map.of(
                "PGHOST", "127.0.0.1",
                "PGPORT", "" + served.tcpPort,
                "PGUSER", "admin",
                "PGPASSWORD", Served.ADMIN_PASSWORD,
                "PGDATABASE", "pgbouncer"),
            List.of("/usr/bin/python3", Program.path("src/test/drivers/console_with_psycopg.py")));
    assertThat(script.finish(0).strip()).isEqualTo("7");
  }

  @Test
  void npgsqlGetsItsTypesAndThenAllColumnsInBinary() {
    assertThat(
            console.sql(
                """
                SELECT version();

                SELECT ns.nspname, t.oid, t.typname, t.typtype, t.typnotnull, t.elemtypoid
                FROM (
                    -- a comment; with a semicolon
                    SELECT 1) AS t;

                -- another
                SELECT typ.oid, att.attname, att.atttypid
                FROM pg_type AS typ;
                """))
        .containsSubsequence(
            "T version:25", "C SELECT 1", "D pg_catalog|23|int4|b|f|", "C SELECT 4", "C SELECT 0")
        .endsWith("Z I");
    byte[] allInBinary = message('B', "\0\0" + "\0\0" + "\0\0" + "\0\1\0\1");
    assertThat(
            console.ask(
                parse("", "SHOW LISTS"), allInBinary, DESCRIBE_PORTAL, execute("", 1), SYNC))
        .containsExactly("1", "2", "T list:25 items:23", "D databases|\0\0\0\1", "s", "Z I");
  }

  @Test
  void rowsComeInPartsAndAPortalEndsWithItsBatch() {
    assertThat(console.send(parse("state", "SHOW STATE;"), describe("state"), FLUSH).until('T'))
        .containsExactly("1", "t", "T key:25 value:25");
    assertThat(console.ask(bind("p", "state"), execute("p", 2), execute("p", 2), SYNC))
        .containsExactly(
            "2", "D active|yes", "D paused|no", "s", "D suspended|no", "C SHOW", "Z I");
    assertThat(console.ask(execute("p", 0), SYNC)).containsExactly("E 34000", "Z I");
    assertThat(console.ask(parse("state", ""), SYNC)).containsExactly("E 42P05", "Z I");
    assertThat(console.ask(closing("state"), bind("", "state"), SYNC))
        .containsExactly("3", "E 26000", "Z I");
    assertThat(console.ask(parse("", ""), bind("", ""), DESCRIBE_PORTAL, execute("", 0), SYNC))
        .containsExactly("1", "2", "n", "I", "Z I");
  }

  @Test
  void nothingActsWhenItIsDescribedOrAfterAnError() {
    assertThat(
            console.ask(
                parse("off", "DISABLE shop"),
                describe("off"),
                bind("", "off"),
                DESCRIBE_PORTAL,
                SYNC))
        .containsExactly("1", "t", "n", "2", "n", "Z I");
    assertThat(console.ask(parse("", "NONSENSE"), bindAndRun(""), bindAndRun("off"), SYNC))
        .containsExactly("1", "2", "E 42601", "Z I");
    assertThat(console.ask(bindAndRun("off", "value"), SYNC)).containsExactly("E 0A000", "Z I");
    assertThat(console.ask(parse("", "SHOW STATE; DISABLE shop"), bindAndRun(""), SYNC))
        .containsExactly("E 42601", "Z I");
    assertThat(console.ask(message('B', "\0off\0\0"), execute("", 0), SYNC))
        .containsExactly("E 08P01", "Z I");
    assertThat(isDisabled()).isFalse();
  }

  @Test
  void aSessionKeepsOnlySoManyStatementsAndPortals() {
    assertRefusedAfter(ConsoleProtocol.MAX_STATEMENTS, n -> parse("s" + n, "SHOW STATE"));
    assertRefusedAfter(ConsoleProtocol.MAX_PORTALS, n -> bind("p" + n, "s0"));
    assertThat(console.ask(parse("", "SHOW STATE"), bindAndRun(""), SYNC)).contains("C SHOW");
  }

  private void assertRefusedAfter(int limit, IntFunction<byte[]> making) {
    console.send(IntStream.rangeClosed(0, limit).mapToObj(making).toArray(byte[][]::new));
    assertThat(console.ask(SYNC)).hasSize(limit + 2).endsWith("E 54000", "Z I");
  }
}
