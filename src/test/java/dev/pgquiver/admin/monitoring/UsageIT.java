package dev.pgquiver.admin.monitoring;

import static dev.pgquiver.support.Messages.FLUSH;
import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bind;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.execute;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.admin.store.DataDirectory;
import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.admin.web.Actor;
import dev.pgquiver.appliance.engine.QuicConnections;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.usage.SlowQuery;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.protocol.Version;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Whom the time on the servers is put down to. Durations are only ever held to what a sleep
 * guarantees.
 */
class UsageIT {
  private static final Actor ANYONE = new Actor("test", Role.VIEWER, List.of(), "", null);
  private static final String TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";

  @AutoClose final Rig rig = new Rig();
  private final LocalCopy copy =
      new LocalCopy(rig.own(new DataDirectory(rig.directory.resolve("data"), null)));
  private Usage usage = new Usage(rig.engine, rig.journal, copy);

  private Map<String, Usage.Line> by(String kind) {
    usage.collect();
    return usage.find(new Usage.Query("shop", kind, "1h", null), ANYONE).stream()
        .collect(Collectors.toMap(Usage.Line::key, line -> line));
  }

  private List<SlowQuery> slow(String pool) {
    return usage.slow(pool, null, ANYONE).stream().map(Usage.Slow::query).toList();
  }

  @Test
  void pipelinedBatchesEachGetTheirOwnTimeAndError() {
    RawClient client = rig.pool(1, "").connect();
    client.send(
        query("SELECT 1"),
        query("SELECT pg_sleep(0.4)"),
        parse("", "BEGIN"),
        bindAndRun(""),
        parse("", "SELECT 1 / $1::int"),
        bindAndRun("", "0"),
        SYNC,
        query("ROLLBACK"));
    IntStream.range(0, 4).forEach(n -> client.until('Z'));
    client.ask(parse("", "SELEKT 'x'"), SYNC);
    Map<String, Usage.Line> lines = by("statement");
    assertThat(lines.values())
        .allMatch(line -> line.calls() == 1)
        .filteredOn(line -> line.errors() > 0)
        .extracting(Usage.Line::key)
        .containsExactlyInAnyOrder("SELECT ? / ?::int", "SELEKT ?");
    assertThat(lines.get("SELECT pg_sleep(?)").serverMs())
        .isGreaterThan(lines.get("SELECT ?").serverMs());
    assertThat(lines.get("BEGIN").serverMs()).isZero();
    assertThat(by("user").get("app"))
        .extracting(Usage.Line::calls, Usage.Line::errors)
        .containsExactly(6L, 2L);
  }

  @Test
  void timeBeforeAFlushCounts() {
    RawClient client = rig.pool(1, "").connect();
    client.send(parse("", "SELECT pg_sleep(0.3)"), bindAndRun(""), FLUSH).until('C');
    client.ask(SYNC);
    assertThat(by("statement").get("SELECT pg_sleep(?)").serverMs()).isGreaterThanOrEqualTo(300);
  }

  @Test
  void aBatchThatOnlyPreparesIsThatStatementsAndNoCall() {
    RawClient client = rig.pool(1, "").connect();
    client.sql("BEGIN; SELECT 1");
    usage.collect();
    client.ask(parse("s", "SELECT pg_sleep(0.1)"), SYNC);
    assertThat(usage.collect().percentileMs(0.5)).isNull();
    client.ask(parse("", "TABLE missing"), SYNC);
    Map<String, Usage.Line> lines = by("statement");
    assertThat(lines.get("SELECT pg_sleep(?)"))
        .matches(line -> line.calls() == 0 && line.serverMs() > 0);
    assertThat(lines.values())
        .filteredOn(line -> line.errors() > 0)
        .extracting(Usage.Line::key)
        .containsExactly("TABLE missing");
  }

  @Test
  void anApplicationIsCountedUnderItsPresentName() {
    RawClient client = rig.pool(1, "").connect("application_name", "first");
    client.sql("SET application_name = 'second'");
    client.sql("SELECT 1");
    client.sql("SELECT 2");
    assertThat(by("application").get("second").calls()).isEqualTo(2);
  }

  @Test
  void aStatementThatGetsNoServerCountsWithItsWait() {
    RawClient waiter = rig.pool(1, "'timeouts':{'waitMs':1000}").connect();
    rig.holder();
    assertThat(waiter.value("TABLE pg_am")).isEqualTo("E 53300");
    Usage.Line line = by("statement").get("TABLE pg_am");
    assertThat(line)
        .extracting(Usage.Line::calls, Usage.Line::errors, Usage.Line::serverMs)
        .containsExactly(1L, 1L, 0.0);
    assertThat(line.waitMs()).isGreaterThan(900);
    assertThat(
            rig.engine
                .details(rig.engine.sessions().mapToLong(SessionSnapshot::id).min().orElseThrow())
                .trail())
        .extracting(SessionSnapshot.Run::errorCode)
        .containsExactly("53300");
  }

  @Test
  void aStatementWhoseSessionIsEndedCountsAndTheEndIsAnEvent() {
    rig.pool(1, "'log':{'connections':true,'disconnections':true}")
        .connect("application_name", "a\"b")
        .send(query("SELECT pg_sleep(60)"));
    rig.awaitRunning("pg_sleep");
    rig.engine.endAll("shop");
    assertThat(by("statement").get("SELECT pg_sleep(?)"))
        .matches(line -> line.errors() == 1 && line.serverMs() > 0);
    assertThat(rig.journal.of("session.end"))
        .singleElement()
        .extracting(Event::detail)
        .asString()
        .startsWith("57P01 terminating");
    assertThat(String.join("\n", rig.journal.lines))
        .containsSubsequence(
            "connected session=",
            "application=\"a\\\"b\"",
            "disconnected session=",
            "error=\"57P01\"");
  }

  @Test
  void theSlowLogNamesTheEdgeAndTheTraceButNoValue() {
    RawClient client = rig.pool(1, "'log':{'slowMs':200}").connect(rig.port(Rig.Way.EDGE));
    client.sql(
        "SELECT pg_sleep(0.25), '"
            + "private".repeat(500)
            + "' /*traceparent='00-"
            + TRACE
            + "-00f067aa0ba902b7-01'*/");
    usage.collect();
    assertThat(slow("shop"))
        .singleElement()
        .matches(slow -> slow.serverMs() >= 250)
        .extracting(SlowQuery::edgeName, SlowQuery::traceId, SlowQuery::statement)
        .containsExactly("near", TRACE, "SELECT pg_sleep(?), ?");
    assertThat(rig.journal.lines)
        .singleElement()
        .asString()
        .contains(TRACE, "edge=\"near\"")
        .doesNotContain("private");
    SessionSnapshot.Summary session =
        rig.engine.summary(slow("shop").get(0).sessionId()).orElseThrow();
    assertThat(session.clientAddress()).startsWith("127.0.0.1:").isNotEqualTo(session.address());
    assertThat(rig.engine.connections())
        .singleElement()
        .extracting(QuicConnections.Snapshot::edgeName, QuicConnections.Snapshot::edgeVersion)
        .containsExactly("near", Version.TEXT);
  }

  @Test
  void noTextShowsThatCameBeforeOrWhileQueriesWereHidden() {
    RawClient client = rig.pool(1, "'log':{'slowMs':1}").connect();
    client.sql("SELECT pg_sleep(0.01) AS before");
    usage.collect();
    rig.pool(1, "'showQueries':false,'log':{'slowMs':1}");
    client.sql("SELECT pg_sleep(0.01) AS during");
    assertThat(by("statement")).hasSize(2);
    assertThat("" + by("statement") + slow(null)).doesNotContain("pg_sleep");
    rig.pool(1, "");
    assertThat("" + by("statement") + slow(null) + rig.journal.lines)
        .contains("before")
        .doesNotContain("during");
  }

  @ParameterizedTest
  @EnumSource(Rig.Way.class)
  void eachWrongPasswordCountsOnce(Rig.Way way) {
    rig.pool(1, "").logIn(way, "app", Postgres.PASSWORD);
    assertThat(Attempt.refusal(() -> rig.logIn(way, "app", "hunter2"))).isEqualTo("28P01");
    assertThat(
            rig.engine.pool("shop").loginFailures().values().stream()
                .mapToLong(Long::longValue)
                .sum())
        .isOne();
    assertThat(rig.journal.events)
        .singleElement()
        .extracting(Event::actor, Event::address, Event::outcome)
        .containsExactly("app", "127.0.0.1", Event.Outcome.REFUSED);
  }

  @Test
  void theTimeOfAFetchIsItsCursorsWhateverRanInBetween() {
    String slowRows = "SELECT pg_sleep(0.1) FROM generate_series(1, 3)";
    RawClient client = rig.pool(1, "'log':{'slowMs':100}").connect();
    client.sql("BEGIN");
    client.ask(parse("s", slowRows), bind("p", "s"), SYNC);
    client.sql("DECLARE \"C\" CURSOR FOR " + slowRows);
    for (int row = 0; row < 3; row++) {
      client.sql("SELECT 1 AS between_fetches");
      client.ask(execute("p", 1), SYNC);
      client.sql("FETCH FORWARD 1 FROM \"C\"");
    }
    client.sql("COMMIT");

    String key = "SELECT pg_sleep(?) FROM generate_series(?, ?)";
    List<String> keys = List.of(key, "DECLARE \"C\" CURSOR FOR " + key);
    Map<String, Usage.Line> lines = by("statement");
    assertThat(keys).map(lines::get).allMatch(line -> line.calls() == 1 && line.serverMs() >= 300);
    assertThat(slow("shop")).extracting(SlowQuery::statement).containsAll(keys);
  }

  @Test
  void aSlowBatchIsLoggedAsABatch() {
    rig.pool(1, "'log':{'slowMs':200}")
        .connect()
        .ask(
            parse("", "BEGIN"),
            bindAndRun(""),
            parse("", "SELECT pg_sleep(0.25)"),
            bindAndRun(""),
            parse("", "SELECT 1"),
            bindAndRun(""),
            bindAndRun(""),
            SYNC);
    usage.collect();
    assertThat(slow("shop"))
        .extracting(SlowQuery::statement)
        .contains("a batch of 3: SELECT pg_sleep(?); SELECT ?");
  }

  @Test
  void whatWasCountedUpToTheEndOutlastsARestart() {
    rig.pool(1, "'log':{'slowMs':50}").connect().sql("SELECT pg_sleep(0.06)");
    rig.engine.close();
    usage.close();

    usage = new Usage(rig.engine, rig.journal, copy);
    assertThat(by("statement").get("SELECT pg_sleep(?)"))
        .matches(line -> line.calls() == 1 && line.p99Ms() > 50);
    assertThat(slow("shop")).extracting(SlowQuery::statement).containsExactly("SELECT pg_sleep(?)");
  }
}
