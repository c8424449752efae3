package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bind;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.closing;
import static dev.pgquiver.support.Messages.execute;
import static dev.pgquiver.support.Messages.message;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What one client does wrong, or oddly, costs no other client anything. */
class UnusualClientsIT {
  private static final byte[] EMPTY_DESCRIBE = {'D', 0, 0, 0, 4};

  @AutoClose final Rig rig = new Rig();

  @Test
  void aSessionWithTooManySettingsLeavesNoneBehind() {
    RawClient a = rig.pool(1, "").connect();
    RawClient b = rig.connect();
    a.send(
        query(
            "SET app.tenant = alice; SET search_path = alice; SET app.claims = "
                + "'"
                + "x".repeat(300_000)
                + "'"));
    assertThat(a.until('E')).contains("E 54000");
    assertThat(
            b.value("SELECT current_setting('app.tenant', true), current_setting('search_path')"))
        .doesNotContain("alice");
  }

  @Test
  void aMalformedMessageThatWaitedSkipsNoReplay() {
    RawClient a = rig.pool(1, "").connect();
    RawClient b = rig.connect();
    b.sql("LISTEN news");
    a.sql("SET app.tenant = alice");
    a.sql("BEGIN; SELECT 1");
    b.send(
        parse("", "SELECT current_setting('app.tenant', true)"),
        bindAndRun(""),
        closing(""),
        EMPTY_DESCRIBE);
    rig.awaitWaiting(1);
    a.sql("COMMIT");
    assertThat(b.until('E')).containsExactly("E 08P01");
  }

  @Test
  void aMalformedMessageStrandsNobodyWhoWaitsBehindIt() {
    RawClient innocent = rig.pool(1, "").connect();
    // Puts both on one loop, for up to four loops.
    for (int i = 0; i < 11; i++) {
      rig.connect();
    }
    RawClient broken = rig.connect();
    broken.sql("LISTEN news");
    rig.pool().setPaused(true, false);
    broken.send(parse("", "SELECT 1"), EMPTY_DESCRIBE);
    rig.awaitWaiting(1);
    innocent.send(query("SELECT 1"));
    rig.awaitWaiting(2);
    rig.pool().setPaused(false, false);
    assertThat(innocent.until('Z')).contains("D 1");
  }

  @Test
  void aCommitCanBeBoundInOneBatchAndRunInTheNext() {
    RawClient client = rig.pool(1, "").connect();
    client.sql("BEGIN; SET work_mem = '6MB'");
    client.ask(parse("", "COMMIT"), bind("", ""), SYNC);
    assertThat(client.ask(execute("", 0), SYNC)).containsExactly("C COMMIT", "Z I");
  }

  @Test
  void codeThatDropsAllStatementsPinsNothing() {
    RawClient a = rig.pool(1, "'timeouts':{'waitMs':2000}").connect();
    RawClient b = rig.connect();
    a.sql("DO $$BEGIN NULL; END$$");
    assertThat(a.sql("DO $$BEGIN SET work_mem = '5MB'; EXECUTE 'DEALLOCATE ALL'; END$$"))
        .containsExactly("C DO", "Z I");
    assertThat(b.value("SHOW work_mem")).isEqualTo("4MB");
    assertThat(a.value("SHOW work_mem")).isEqualTo("5MB");
  }

  @Test
  void halfAMessageAfterAFailedCopyHoldsTheServerNoLongerThanTheLimit() {
    RawClient a = rig.pool(1, "'timeouts':{'waitMs':5000,'idleInTransactionMs':300}").connect();
    rig.direct("CREATE TABLE t(n int); GRANT ALL ON t TO PUBLIC");
    RawClient b = rig.connect();
    a.send(query("COPY t FROM STDIN")).until('G');
    a.send(message('d', "x\n"), new byte[] {'d', 0, 0, 1, 0, '1'});
    assertThat(a.until('Z')).contains("E 22P02");
    assertThat(b.value("SELECT 2")).isEqualTo("2");
  }

  @Test
  void aServerThatListensForItsSessionGoesOnAfterANotify() {
    RawClient client = rig.pool(2, "").connect();
    client.sql("LISTEN shared");
    client.sql("SET client_encoding = LATIN1");
    client.sql("LISTEN news");
    client.sql("SET client_encoding = UTF8");
    client.sql("NOTIFY other");
    rig.direct("NOTIFY news");
    Attempt.eventually(
        () -> {
          client.sql("SELECT 1");
          assertThat(client.notifications).hasSize(1);
        });
  }

  @Test
  void discardAllAlsoRemovesWhatNoQuestionCanFind() {
    RawClient client = rig.pool(1, "").connect();
    client.sql(
        "CREATE FUNCTION run(what text) RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE 'SELECT '"
            + " || what; END$$");
    client.ask(
        Messages.parse("", "SELECT run($1)"),
        Messages.bindAndRun("", "set_config('app.tenant', 'acme', false)"),
        Messages.SYNC);

    client.sql("DISCARD ALL");
    assertThat(client.value("SELECT current_setting('app.tenant', true)")).isEmpty();
  }

  @Test
  void oneClientsTempBuffersDoNotCostServersForGood() {
    RawClient client = rig.pool(1, "").connect();
    client.sql("CREATE TEMP TABLE mine ON COMMIT DROP AS SELECT 1");
    assertThat(rig.connect("temp_buffers", "64MB").value("SET temp_buffers = '32MB'")).isEmpty();

    List<String> servers =
        Stream.generate(
                () ->
                    client.value(
                        "CREATE TEMP TABLE mine ON COMMIT DROP AS SELECT 1; SELECT"
                            + " pg_backend_pid()"))
            .limit(8)
            .toList();
    assertThat(servers.get(7)).isEqualTo(servers.get(6));
  }

  @Test
  void aSessionThatEndsWhileItsNotificationIsAwaitedLeavesNothing() {
    rig.pool(1, "").connect().sql("LISTEN news");
    RawClient leaver = rig.connect();
    String monitor =
        rig.direct(
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND"
                + " application_name = 'pgquiver monitor'");
    leaver.sql("BEGIN; CREATE TEMP TABLE mine AS SELECT 'secret'; NOTIFY news");
    // With its backend stopped, the shared listener cannot say that it has caught up.
    rig.direct("COPY (SELECT WHERE false) TO PROGRAM 'kill -STOP " + monitor + "'");
    try {
      leaver.send(Messages.query("COMMIT")).close();
      Attempt.eventually(() -> assertThat(rig.engine.sessions()).hasSize(1));
    } finally {
      rig.direct("COPY (SELECT WHERE false) TO PROGRAM 'kill -CONT " + monitor + "'");
    }

    assertThat(rig.connect().value("TABLE mine")).isEqualTo("E 42P01");
  }

  @Test
  void aDefaultIdleLimitOutlastsAnInspectionAndSparesATransaction() {
    Assumptions.assumeFalse(rig.direct("SHOW server_version").startsWith("13"));
    rig.direct("ALTER DATABASE " + rig.database + " SET idle_session_timeout = 1500");
    rig.pool(1, "");
    RawClient inTransaction = rig.connect(rig.port(Rig.Way.EDGE));
    inTransaction.sql("BEGIN");
    RawClient idle = rig.connect();
    idle.sql("DO $$BEGIN EXECUTE 'SELECT 1'; END$$");

    assertThat(idle.until('E')).containsExactly("E 57P05");
    assertThat(inTransaction.value("SELECT 1")).isEqualTo("1");
  }

  @Test
  void aDatabaseWithoutAnEncodingHasItsCatalogRead() {
    String database = rig.database + "_raw";
    rig.direct("CREATE DATABASE " + database + " TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'");
    assertThat(
            Postgres.value(
                Postgres.PORT,
                database,
                "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS E'SELECT 1 -- \\xe9'"))
        .isEmpty();

    rig.pool(1, "'database':'" + database + "'").connect().sql("SELECT f()");
    assertThat(rig.pool().backends.watcher(0).catalog().isCurrent()).isTrue();
  }
}
