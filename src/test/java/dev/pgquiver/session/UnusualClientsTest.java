package dev.pgquiver.session;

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
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What one client does wrong, or oddly, costs no other client anything. */
class UnusualClientsTest {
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
    rig.pool().setPaused(true);
    broken.send(parse("", "SELECT 1"), EMPTY_DESCRIBE);
    rig.awaitWaiting(1);
    innocent.send(query("SELECT 1"));
    rig.awaitWaiting(2);
    rig.pool().setPaused(false);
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
}
