package dev.pgquiver.appliance.rules;

import static dev.pgquiver.support.Messages.FLUSH;
import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bind;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.execute;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.pgquiver.appliance.engine.PoolRules;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.Rule;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a client sees of rules, with a real server. */
class RulesIT {
  private static final String COUNT = "SELECT count(*) FROM orders WHERE id > ?";
  private static final String LOCKED = "SELECT pg_advisory_xact_lock_shared(1)";
  private static final String DENIED = "E 42501";

  @AutoClose final Rig rig = new Rig();

  @BeforeEach
  void makePool() {
    rig.direct("CREATE TABLE orders (id int)");
    rig.pool(3, "");
  }

  private void put(String pool, String name, String fields) {
    byte[] json = ("{" + fields + "}").replace('\'', '"').getBytes(UTF_8);
    rig.engine.rules().put(pool, name, Documents.readJson(json, Rule.class));
    rig.engine.rules().awaitEffect();
  }

  private void deny(String fields) {
    put("shop", "stop", fields + ",'action':'deny'");
  }

  private void limit(String fields, int servers) {
    put("shop", "share", fields + ",'action':'limit','maxServers':" + servers);
  }

  private void awaitCounts(int servers, int waiting) {
    Attempt.eventually(
        () ->
            assertThat(rig.engine.rules().all())
                .extracting(PoolRules.Counted::servers, PoolRules.Counted::waiting)
                .containsExactly(tuple(servers, waiting)));
  }

  /** Until it is closed, {@link #LOCKED} runs without ending. */
  private RawClient lock() {
    RawClient direct = rig.own(Postgres.connect(Postgres.PORT, rig.database));
    direct.sql("SELECT pg_advisory_lock(1)");
    return direct;
  }

  private RawClient report() {
    return rig.connect("application_name", "reports");
  }

  @ParameterizedTest
  @EnumSource(Rig.Way.class)
  void aDeniedStatementFailsItsTransactionHoweverItIsSent(Rig.Way way) {
    RawClient client = rig.connect(rig.port(way));
    String text = COUNT.replace("?", "$1");
    client.ask(parse("s", text), bindAndRun("s", "1"), SYNC);
    deny("'statement':'" + COUNT + "'");

    assertThat(client.ask(bindAndRun("s", "1"), SYNC)).contains(DENIED);
    assertThat(client.lastError.message()).startsWith("rule \"stop\" of pool \"shop\" denies");
    assertThat(client.ask(parse("", text), bindAndRun("", "1"), SYNC)).contains(DENIED);
    assertThat(client.value("select COUNT(*) from orders where id>7 -- again")).isEqualTo(DENIED);
    assertThat(client.ask(parse("later", text), SYNC)).doesNotContain(DENIED);

    client.sql("BEGIN");
    client.sql("INSERT INTO orders VALUES (1)");
    assertThat(client.ask(bindAndRun("s", "1"), SYNC)).contains(DENIED);
    assertThat(client.ask(bindAndRun("s", "1"), SYNC)).contains("E 25P02");
    assertThat(client.sql("COMMIT")).contains("C ROLLBACK");
    assertThat(
            client.ask(
                parse("", "INSERT INTO orders VALUES (1)"),
                bindAndRun(""),
                bindAndRun("s", "1"),
                SYNC))
        .contains(DENIED);

    rig.engine.rules().lift("shop", "stop");
    assertThat(client.ask(bindAndRun("later", "0"), SYNC)).contains("D 0");
  }

  @Test
  void aSavepointOutlivesADenialAndAnOpenCursorDoesNot() {
    RawClient client = report();
    client.sql("BEGIN; INSERT INTO orders VALUES (1), (2)");
    client.ask(parse("s", "TABLE orders"), bind("p", "s"), execute("p", 1), SYNC);
    deny("'applicationName':'reports'");

    assertThat(client.sql("SAVEPOINT a")).doesNotContain(DENIED);
    assertThat(client.ask(execute("p", 1), SYNC)).contains(DENIED);
    client.sql("ROLLBACK TO a");
    assertThat(client.sql("COMMIT")).contains("C COMMIT");
    assertThat(rig.connect().value("SELECT count(*) FROM orders")).isEqualTo("2");
  }

  @Test
  void aRuleMatchesOnlyWhatMeetsAllItsConditions() {
    deny("'applicationName':'reports','user':'app','statement':'TABLE orders'");
    RawClient client = report();
    assertThat(client.value("SELECT 1")).isEqualTo("1");
    assertThat(client.value("TABLE orders")).isEqualTo(DENIED);
    client.sql("SET application_name = 'web'");
    assertThat(client.sql("TABLE orders")).doesNotContain(DENIED);
    assertThat(rig.engine.rules().all()).extracting(PoolRules.Counted::matched).containsExactly(1L);
  }

  @Test
  void aDeniedClientNeitherQueuesNorStaysInTheQueue() {
    rig.pool(1, "");
    RawClient waiter = report();
    RawClient later = report();
    rig.holder();
    waiter.send(query("SELECT 1"));
    rig.awaitWaiting(1);

    deny("'applicationName':'reports'");
    assertThat(waiter.until('Z')).contains(DENIED);
    assertThat(later.ask(parse("", "SELECT 1"), bindAndRun(""), SYNC)).contains(DENIED);
  }

  @Test
  void aHiddenKeyMatchesAndTheWildcardsRuleHoldsForItsPools() {
    rig.wildcard(2, "'showQueries':false", 0);
    String key = rig.engine.settings().hiddenKeys().hide("TABLE orders");
    put("*", "stop", "'statement':'" + key + "','action':'deny'");
    RawClient client = rig.own(Postgres.connect(rig.engine.tcpPort(), rig.database));
    assertThat(client.value("table  orders")).isEqualTo(DENIED);
    assertThat(client.value("SELECT 1")).isEqualTo("1");
  }

  @Test
  void aRuleGoesWhenItExpiresAndWithItsPool() {
    deny("'user':'app','expiresAt':'" + Instant.now().plusMillis(300) + "'");
    Attempt.eventually(() -> assertThat(rig.journal.of("rule.expire")).hasSize(1));
    assertThat(rig.connect().value("SELECT 1")).isEqualTo("1");

    deny("'user':'app'");
    rig.engine.apply(Config.EMPTY);
    assertThat(rig.pool(1, "").connect().value("SELECT 1")).isEqualTo("1");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'applicationName':'reports'",
        "'statement':'SELECT pg_advisory_xact_lock_shared(?)'"
      })
  void aLimitLeavesTheOtherServersFreeAndServesItsLineInTheEnd(String match) {
    limit(match, 1);
    RawClient lock = lock();
    List<RawClient> reports = Stream.generate(this::report).limit(6).toList();
    reports.forEach(each -> each.send(query(LOCKED)));
    awaitCounts(1, 5);
    assertThat(rig.connect().value("SELECT 1")).isEqualTo("1");

    limit(match, 2);
    awaitCounts(2, 4);
    lock.close();
    assertThat(reports).allSatisfy(each -> assertThat(each.until('Z')).contains("C SELECT 1"));
    awaitCounts(0, 0);
  }

  @Test
  void aNewLimitCountsWhatRunsAndTakesThoseWhoWaitOutOfThePoolsQueue() {
    List<RawClient> reports = Stream.generate(this::report).limit(5).toList();
    RawClient lock = lock();
    reports.forEach(each -> each.send(query(LOCKED)));
    Attempt.eventually(
        () ->
            assertThat(
                    rig.direct(
                        "SELECT count(*) FROM pg_stat_activity"
                            + " WHERE datname = current_database() AND wait_event = 'advisory'"))
                .isEqualTo("3"));
    rig.awaitWaiting(2);

    limit("'applicationName':'reports'", 1);
    awaitCounts(3, 2);
    rig.engine.rules().lift("shop", "share");
    lock.close();
    assertThat(reports).allSatisfy(each -> assertThat(each.until('Z')).contains("C SELECT 1"));
  }

  @Test
  void aWaitForATurnEndsByCancelTimeoutOrHangingUp() {
    limit("'applicationName':'reports'", 1);
    RawClient holder = report();
    holder.sql("BEGIN; SELECT 1");
    RawClient waiter = report().send(query("SELECT 1"));
    RawClient leaver = report().send(query("SELECT 1"));
    awaitCounts(1, 2);
    waiter.cancel();
    leaver.close();
    assertThat(waiter.until('Z')).contains("E 57014");
    awaitCounts(1, 0);

    rig.pool(3, "'timeouts':{'waitMs':1000}");
    assertThat(waiter.value("SELECT 1")).isEqualTo("E 53300");
    assertThat(waiter.lastError.message()).contains("rule \"share\"", "limited to 1 server");
    holder.close();
    awaitCounts(0, 0);
  }

  @Test
  void aLaterStatementWaitsForItsTurnUnlessOthersNeedItsServer() {
    limit("'statement':'SELECT pg_advisory_xact_lock_shared(?)'", 1);
    RawClient checkout = rig.connect();
    List<RawClient> reports = Stream.generate(this::report).limit(3).toList();
    RawClient lock = lock();
    for (int n = 0; n < 3; n++) {
      reports.get(n).sql("BEGIN; SELECT 1");
      reports.get(n).send(parse("", LOCKED), bindAndRun(""), SYNC);
      awaitCounts(1, n);
    }
    reports.get(2).cancel();
    assertThat(reports.get(2).until('Z')).contains("E 57014");

    checkout.send(query("SELECT 1"));
    assertThat(reports.get(1).until('Z')).contains("E 53300");
    reports.get(1).sql("ROLLBACK");
    assertThat(checkout.until('Z')).contains("D 1");

    reports.get(1).sql("BEGIN; SELECT 1");
    reports.get(1).send(query(LOCKED));
    awaitCounts(1, 1);
    lock.close();
    reports.get(0).until('Z');
    reports.get(0).sql("COMMIT");
    assertThat(reports.get(1).until('Z')).contains("C SELECT 1");
  }

  @Test
  void inSessionModeAKeptServerCounts() {
    rig.pool(3, "'mode':'session'");
    limit("'applicationName':'reports'", 1);
    RawClient first = report();
    first.sql("SELECT 1");
    RawClient second = report().send(query("SELECT 2"));
    awaitCounts(1, 1);
    assertThat(first.value("SELECT 3")).isEqualTo("3");
    first.close();
    assertThat(second.until('Z')).contains("D 2");
  }

  @Test
  void aRuleHoldsForAnOversizedStatementAndForAPortalThatWasBoundBeforeIt() {
    String insert = "INSERT INTO orders /* " + "long ".repeat(300) + "*/ VALUES (1)";
    RawClient client = report();
    client.send(parse("", insert), bind("", ""), FLUSH).until('2');
    deny("'statement':'INSERT INTO orders VALUES (?)'");
    assertThat(rig.connect().value(insert + ", (1)".repeat(300_000))).isEqualTo(DENIED);
    assertThat(client.ask(execute("", 0), SYNC)).contains(DENIED);

    assertThat(client.ask(parse("n", insert), bindAndRun("n"), SYNC)).contains("1", DENIED);
    assertThat(client.ask(bindAndRun("n"), SYNC)).contains(DENIED);
  }

  @Test
  void aStatementThatIsSkippedNeverStandsInLineAndOneThatDoesIsNotIdle() {
    limit("'statement':'SELECT pg_advisory_xact_lock_shared(?)'", 1);
    RawClient holder = report();
    holder.sql("BEGIN");
    holder.sql(LOCKED);
    RawClient client = rig.pool(3, "'timeouts':{'idleInTransactionMs':1000}").connect();
    client.sql("BEGIN; SAVEPOINT s");
    assertThat(
            client.ask(
                parse("", "SELECT 1/0"), bindAndRun(""), parse("", LOCKED), bindAndRun(""), SYNC))
        .contains("E 22012");
    assertThat(client.sql("ROLLBACK TO s")).contains("C ROLLBACK");

    client.send(query(LOCKED));
    for (int n = 0; n < 15; n++) {
      holder.sql("SELECT pg_sleep(0.1)");
    }
    rig.awaitWaiting(1);
    holder.sql("COMMIT");
    assertThat(client.until('Z')).contains("C SELECT 1");
  }

  @Test
  void aClientThatAPauseHoldsBackKeepsNoRunningTransactionFromItsTurn() {
    limit("'statement':'TABLE orders'", 1);
    RawClient running = report();
    RawClient paused = report();
    running.sql("BEGIN; SELECT 1");
    rig.engine.controls().pause(List.of("shop"));
    paused.send(query("TABLE orders"));
    rig.awaitWaiting(1);
    assertThat(running.sql("TABLE orders")).contains("C SELECT 0");
    running.sql("COMMIT");
    rig.engine.controls().resume(List.of("shop"));
    assertThat(paused.until('Z')).contains("C SELECT 0");
  }
}
