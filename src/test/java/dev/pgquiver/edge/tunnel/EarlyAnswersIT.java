package dev.pgquiver.edge.tunnel;

import static dev.pgquiver.support.Messages.FLUSH;
import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.closing;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.parse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.RoundTrips;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.UdpRelay;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What an edge answers by itself, and what that must never cost. */
class EarlyAnswersIT {
  private static final String READ = "SELECT * FROM item";

  @AutoClose final Rig rig = new Rig();
  private UdpRelay link;
  private int edge;

  @BeforeEach
  void start() {
    rig.direct("CREATE TABLE item AS SELECT 1 AS n; GRANT ALL ON item TO PUBLIC");
    rig.pool(2, "");
    link = rig.own(new UdpRelay(rig.engine.quicPort()));
    edge = rig.newEdge(rig.trust(), 0, link.port());
  }

  private long answered() {
    return rig.edge.counters().earlyAnswers.sum();
  }

  /** Repeats a habit until the edge answers so many of its batches. Returns its last replies. */
  private <T> T learn(int batches, Function<RawClient, T> habit) {
    List<T> replies = new ArrayList<>();
    Attempt.eventually(
        () -> {
          try (RawClient client = rig.connect(edge)) {
            long before = answered();
            replies.add(0, habit.apply(client));
            assertThat(answered() - before).isEqualTo(batches);
            assertThat(client.value("SELECT 'checked'")).isEqualTo("checked");
          }
        });
    return replies.get(0);
  }

  private void isLikeDirect(int batches, Function<RawClient, List<Object>> habit) {
    List<Object> direct = habit.apply(rig.own(Postgres.connect(Postgres.PORT, rig.database)));
    assertThat(learn(batches, habit)).isEqualTo(direct);
  }

  private static List<Object> play(RawClient client, String statements) {
    List<Object> seen = new ArrayList<>();
    for (String statement : statements.split("\\|")) {
      seen.add(client.sql(statement) + " " + client.status);
    }
    return seen;
  }

  private static List<String> columns(RawClient client, String name, String sql) {
    return client.send(parse(name, sql), describe(name), FLUSH).until('T');
  }

  @Test
  void statementsAreDescribedAndClosed() {
    isLikeDirect(
        7,
        client ->
            List.of(
                columns(client, "", READ),
                client.ask(bindAndRun(""), SYNC),
                client.ask(parse("s", READ + " WHERE n = $1"), SYNC),
                client.ask(describe("s"), SYNC),
                client.ask(bindAndRun("s", "1"), SYNC),
                client.sql("DEALLOCATE s"),
                client.sql("DEALLOCATE s"),
                client.sql("BEGIN; UPDATE item SET n = n"),
                client.ask(parse("s", READ), describe("s"), SYNC),
                client.ask(parse("t", READ), describe("t"), SYNC),
                client.ask(bindAndRun("s"), SYNC),
                client.ask(closing("s"), SYNC),
                client.ask(parse("t", READ), describe("t"), SYNC),
                client.sql("ROLLBACK")));
  }

  @Test
  void settingsSavepointsResetsAndPingsAreAnswered() {
    isLikeDirect(
        9,
        client ->
            play(
                client,
                "SET TIME ZONE 'Asia/Tokyo'|SET ROLE pg_monitor|SELECT current_user|RESET"
                    + " ROLE|;|BEGIN|SAVEPOINT a|SET LOCAL application_name = inside|UPDATE item"
                    + " SET n = n|RELEASE a|COMMIT|SELECT pg_advisory_unlock_all(); CLOSE ALL;"
                    + " UNLISTEN *; RESET ALL|SHOW timezone|DISCARD ALL"));
  }

  @Test
  void aTransactionsModesAreAnsweredOnlyBeforeItsSnapshot() {
    String set = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ";
    isLikeDirect(
        4,
        client ->
            play(
                client,
                String.join(
                    "|",
                    "BEGIN",
                    set,
                    "SHOW transaction_isolation",
                    "UPDATE item SET n = n",
                    "COMMIT",
                    "BEGIN",
                    "SELECT set_config('app.x', 'y', true)",
                    set,
                    "ROLLBACK",
                    "BEGIN",
                    "SAVEPOINT a",
                    set,
                    "ROLLBACK",
                    "BEGIN",
                    "SET LOCAL work_mem = 1000",
                    "UPDATE item SET n = n",
                    set,
                    "ROLLBACK")));
  }

  @ParameterizedTest
  @ValueSource(strings = {"COMMIT", "ROLLBACK"})
  void theEndOfATransactionThatHasOnlyReadIsAnswered(String end) {
    rig.direct("CREATE FUNCTION total() RETURNS bigint LANGUAGE sql AS 'SELECT sum(n) FROM item'");
    isLikeDirect(
        2,
        client ->
            List.of(
                play(client, "BEGIN|SELECT total()|" + end + "|BEGIN"),
                client.ask(parse("", READ), bindAndRun(""), SYNC),
                client.ask(parse("", end), bindAndRun(""), SYNC)));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "BEGIN|TABLE writing",
        "BEGIN|TABLE locking",
        "BEGIN|TABLE for_update",
        "BEGIN|SELECT takes_lock()",
        "BEGIN|SELECT by_default()",
        "BEGIN|SELECT 1::guarded",
        "BEGIN|SELECT pg_advisory_xact_lock(1)",
        "BEGIN|UPDATE item SET n = 0 WHERE false|TABLE item",
        "BEGIN|LOCK item|TABLE item",
        "BEGIN|NOTIFY news|TABLE item",
        "BEGIN ISOLATION LEVEL SERIALIZABLE|TABLE item"
      })
  void anyOtherEndCrosses(String statements) {
    assertThat(
            rig.connect()
                .value(
                    """
                                CREATE FUNCTION writes() RETURNS int LANGUAGE sql AS 'INSERT INTO item VALUES (2) RETURNING n';
                                CREATE FUNCTION takes_lock() RETURNS void LANGUAGE plpgsql AS 'BEGIN LOCK item; END';
                                CREATE FUNCTION by_default(b bool = pg_try_advisory_xact_lock(1)) RETURNS bool LANGUAGE sql AS 'SELECT b';
                    CREATE DOMAIN guarded AS int CHECK (pg_try_advisory_xact_lock(1));
                    CREATE VIEW writing AS SELECT writes(); CREATE VIEW inner_one AS SELECT pg_try_advisory_xact_lock(1);
                                CREATE VIEW locking AS TABLE inner_one; CREATE VIEW for_update AS SELECT * FROM item WHERE false FOR UPDATE
                    """))
        .isEmpty();
    learn(1, client -> play(client, "BEGIN|TABLE item|COMMIT"));

    long before = answered();
    RawClient client = rig.connect(edge);
    for (int round = 0; round < 4; round++) {
      assertThat(play(client, statements + "|COMMIT").toString()).doesNotContain("[E ");
    }
    assertThat(answered()).isEqualTo(before);
  }

  @Test
  void aLockInAnAtomicBodyKeepsTheEndFromBeingAnswered() {
    assumeTrue(Integer.parseInt(rig.direct("SHOW server_version_num")) >= 140_000);
    rig.connect()
        .sql(
            "CREATE FUNCTION in_body() RETURNS bool BEGIN ATOMIC SELECT"
                + " pg_try_advisory_xact_lock(1); END");
    anyOtherEndCrosses("BEGIN|SELECT in_body()");
  }

  private void learnRead(String name) {
    learn(1, client -> List.of(columns(client, name, READ), client.ask(bindAndRun(name), SYNC)));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "ALTER TABLE item ALTER n TYPE text",
        "BEGIN|ALTER TABLE item ALTER n TYPE text|COMMIT",
        "BEGIN|ALTER TABLE item ALTER n TYPE text|COMMIT AND CHAIN",
        "SELECT text 'x' AS n INTO nearer.item"
      })
  void afterDdlThroughThePoolTheNextParseIsFresh(String statements) {
    rig.direct("CREATE SCHEMA nearer");
    rig.direct("ALTER DATABASE " + rig.database + " SET search_path = nearer, public");
    learnRead("");
    RawClient client = rig.connect(edge);
    link.delayMs = 100;
    play(rig.connect(), statements);
    assertThat(columns(client, "", READ)).contains("T n:25");
  }

  @Test
  void aSilentEdgeLetsDdlFinishAndAnswersNoMore() {
    learnRead("");
    RawClient client = rig.connect(edge);
    client.sql("SELECT 1");
    link.block(true);

    assertThat(rig.connect().sql("ALTER TABLE item ALTER n TYPE text")).endsWith("Z I");
    client.send(parse("", READ), describe(""), FLUSH);
    link.block(false);
    assertThat(client.until('T')).contains("T n:25");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "named"})
  void afterDdlElsewhereThereIsOneErrorAndNoRow(String name) {
    learnRead(name);
    RawClient client = rig.connect(edge);
    rig.direct("ALTER TABLE item ALTER n TYPE text");

    assertThat(columns(client, name, READ)).contains("T n:23");
    assertThat(client.ask(bindAndRun(name), SYNC)).containsExactly("E 0A000", "Z I");
    assertThat(columns(client, "again", READ)).contains("T n:25");
    assertThat(client.ask(bindAndRun("again"), SYNC)).contains("D 1");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "named"})
  void aParameterIsNotReadAsItsOldType(String name) {
    Function<RawClient, List<String>> insert =
        client -> {
          client.ask(parse(name, "INSERT INTO item VALUES ($1)"), describe(name), SYNC);
          return client.ask(bindAndRun(name, "007"), SYNC);
        };
    learn(1, insert);
    rig.direct("DELETE FROM item; ALTER TABLE item ALTER n TYPE text");

    assertThat(insert.apply(rig.connect(edge))).containsExactly("E 0A000", "Z I");
    insert.apply(rig.connect(edge));
    assertThat(rig.direct("SELECT string_agg(n, ',') FROM item")).isEqualTo("007");
  }

  @Test
  void anErrorOfTheStatementsOwnIsNotTakenForAStaleOne() {
    String divide = "SELECT 1 / n FROM item";
    learn(1, client -> List.of(columns(client, "s", divide), client.ask(bindAndRun("s"), SYNC)));
    rig.direct("UPDATE item SET n = 0");
    RawClient client = rig.connect(edge);
    columns(client, "s", divide);
    assertThat(client.ask(bindAndRun("s"), SYNC)).endsWith("E 22012", "Z I");
  }

  @Test
  void aPingInATransactionRestartsTheServersIdleLimit() {
    learn(1, client -> client.sql(""));
    RawClient client = rig.connect(edge);
    client.sql("BEGIN; SELECT 1");
    String changed =
        "SELECT max(state_change) FROM pg_stat_activity WHERE datname = current_database() AND"
            + " state = 'idle in transaction'";
    String before = rig.direct(changed);
    assertThat(client.sql("")).containsExactly("I", "Z T");
    Attempt.eventually(() -> assertThat(rig.direct(changed)).isGreaterThan(before));
  }

  @Test
  void anAnsweredStatementWaitsForAServerAsLongAsItsClientIsIdle() {
    rig.pool(1, "'timeouts':{'waitMs':100}");
    RawClient client = rig.connect(edge);
    client.sql("SELECT 1");
    RawClient holder = rig.holder();
    play(client, "BEGIN|SAVEPOINT a");
    rig.awaitWaiting(1);
    for (int limit = 0; limit < 3; limit++) {
      assertThat(rig.connect().value("SELECT 1")).isEqualTo("E 53300");
    }
    holder.sql("COMMIT");
    Attempt.eventually(
        () ->
            assertThat(rig.engine.sessions())
                .noneMatch(session -> session.state() == ClientState.WAITING));
    assertThat(client.sql("ROLLBACK TO a")).containsExactly("C ROLLBACK", "Z T");
  }

  @Test
  void overTcpAKnownParseNeedsNoServer() {
    byte[] batch = Messages.join(parse("", READ), describe(""), SYNC);
    RawClient client = rig.connect();
    List<String> described = client.ask(batch);
    client.ask(batch);
    rig.holder();
    rig.holder();
    assertThat(client.ask(batch)).isEqualTo(described).contains("T n:23");
  }

  @Test
  void aFetchIsDescribedByItsOwnCursor() {
    learnRead("");
    for (String column : List.of("a", "a", "b")) {
      RawClient client = rig.connect(edge);
      client.sql("BEGIN; DECLARE c CURSOR FOR SELECT 1 AS " + column);
      assertThat(columns(client, "f", "FETCH 1 FROM c")).contains("T " + column + ":23");
      client.ask(SYNC);
      client.sql("COMMIT");
    }
  }

  @Test
  void aCancelStrikesTheStatementBehindAnAnsweredOne() {
    RawClient client = rig.connect(edge);
    client.sql("SELECT 1");
    RawClient holder = rig.holder();
    rig.holder();
    play(client, "BEGIN|SAVEPOINT a");
    rig.awaitWaiting(1);
    long received = rig.engine.pool("shop").traffic().bytesReceived();
    client.send(Messages.query("SELECT pg_sleep(10)"));
    Attempt.eventually(
        () ->
            assertThat(rig.engine.pool("shop").traffic().bytesReceived()).isGreaterThan(received));
    client.cancel();
    holder.sql("COMMIT");

    assertThat(client.until('Z')).endsWith("E 57014", "Z E");
    assertThat(client.sql("ROLLBACK TO a")).endsWith("Z T");
  }

  private String learnAndDropRole(Consumer<RawClient> around, int batches) {
    String set = "SET ROLE gone_" + rig.database;
    rig.direct("CREATE ROLE gone_" + rig.database);
    learn(
        batches,
        client -> {
          around.accept(client);
          return play(client, set + "|UPDATE item SET n = n");
        });
    rig.direct("DROP ROLE gone_" + rig.database);
    return set;
  }

  @Test
  void nothingRunsAfterAWrongAnswer() {
    String set = learnAndDropRole(client -> {}, 1);
    RawClient client = rig.connect(edge);

    assertThat(client.ask(Messages.query(set), Messages.query("DELETE FROM item")))
        .containsExactly("C SET", "Z I");
    assertThat(client.until('E')).containsExactly("E 22023");
    client.awaitHangUp();
    assertThat(rig.direct("SELECT count(*) FROM item")).isEqualTo("1");
  }

  @ParameterizedTest
  @CsvSource({"COMMIT,true,I", "COMMIT,false,I", "SELECT 1,true,E", "SELECT 1,false,E"})
  void aWrongAnswerInATransactionFailsOnlyThat(String next, boolean simple, String status) {
    String set = learnAndDropRole(client -> client.sql("BEGIN"), 1);
    RawClient client = rig.connect(edge);
    play(client, "BEGIN|DELETE FROM item");

    assertThat(client.sql(set)).containsExactly("C SET", "Z T");
    assertThat(simple ? client.sql(next) : client.ask(parse("", next), bindAndRun(""), SYNC))
        .endsWith("E 22023", "Z " + status);
    assertThat(client.sql("ROLLBACK")).endsWith("Z I");
    assertThat(client.value("SELECT count(*) FROM item")).isEqualTo("1");
  }

  @Test
  void aCommitThatIsDescribedFirstStillEndsTheTransactionThatFailed() {
    String set = learnAndDropRole(client -> client.sql("BEGIN"), 1);
    RawClient client = rig.connect(edge);
    play(client, "BEGIN|DELETE FROM item|" + set);
    assertThat(client.ask(parse("", "COMMIT"), describe(""), SYNC))
        .noneMatch(reply -> reply.startsWith("E"));
    assertThat(client.ask(bindAndRun(""), SYNC)).containsExactly("E 22023", "Z I");
    assertThat(client.value("SELECT count(*) FROM item")).isEqualTo("1");
  }

  @Test
  void aCancelBehindCommittedDdlLeavesTheSessionUsable() {
    learnRead("");
    link.delayMs = 50;
    RawClient client = rig.connect();
    play(client, "BEGIN|CREATE TABLE other (n int)");
    client.send(Messages.query("COMMIT; BEGIN; SELECT pg_sleep(20)"));
    rig.awaitRunning("pg_sleep(20)");
    client.cancel();
    assertThat(client.until('Z')).endsWith("E 57014", "Z E");
    assertThat(client.sql("ROLLBACK")).endsWith("Z I");
  }

  @Test
  void oneUserLearnsNothingFromAnother() {
    String user = "other_" + rig.database;
    rig.direct(
        "CREATE ROLE %s LOGIN PASSWORD 'x'; CREATE SCHEMA hidden; CREATE TABLE hidden.t (secret int)"
            .formatted(user));
    rig.pool(
        2,
        "'users':[{'name':'%s','password':'%s'},{'name':'%s','password':'x'}]"
            .formatted(Postgres.USER, Postgres.PASSWORD, user));
    byte[] batch = Messages.join(parse("", "TABLE hidden.t"), describe(""), SYNC);
    learn(1, client -> client.ask(batch));

    for (int port : List.of(edge, edge, rig.engine.tcpPort())) {
      assertThat(rig.own(RawClient.open(port)).logIn(user, "x", "shop").ask(batch))
          .containsExactly("E 42501", "Z I");
    }
  }

  @Test
  void aBeginIsAnsweredUnderAnIdleLimitAndStopsItsClock() {
    rig.pool(2, "'timeouts':{'clientIdleMs':3000}");
    RawClient client = rig.connect(edge);
    play(client, "SELECT 1|SELECT 2");
    long begins = rig.edge.counters().earlyBegins.sum();
    client.sql("BEGIN");
    assertThat(rig.edge.counters().earlyBegins.sum()).isEqualTo(begins + 1);

    RawClient idle = rig.connect(edge);
    assertThat(idle.until('E')).containsExactly("E 57P05");
    assertThat(client.sql("SELECT 3")).contains("D 3").endsWith("Z T");
  }

  @Test
  void theSettingSwitchesItOffAndLeavesBegin() {
    learn(1, client -> client.sql(""));
    rig.pool(2, "'earlyAnswers':false");
    learn(0, client -> client.sql(""));

    long begins = rig.edge.counters().earlyBegins.sum();
    RawClient client = rig.connect(edge);
    long before = answered();
    play(client, "SELECT 1|RESET ALL|BEGIN|SAVEPOINT a|COMMIT");
    assertThat(answered()).isEqualTo(before);
    assertThat(rig.edge.counters().earlyBegins.sum()).isEqualTo(begins + 1);
  }

  @Test
  void aGoodbyeDoesNotWaitForTheLink() {
    RawClient client = rig.connect(edge);
    client.sql("SELECT 1");
    link.block(true);

    client.send(Messages.message('X', "")).awaitHangUp();
    assertThat(rig.engine.sessions()).hasSize(1);
    link.block(false);
    Attempt.eventually(() -> assertThat(rig.engine.sessions()).isEmpty());
  }

  @Test
  void operatorsSeeWhatWasSavedAndWhatWasNot() {
    play(rig.connect(edge), "SELECT 1|BEGIN|SAVEPOINT a|DELETE FROM item|COMMIT");

    assertThat(rig.engine.pools().get(0).traffic().roundTrips())
        .filteredOn(trips -> trips.made() + trips.saved() > 0)
        .containsExactly(
            new RoundTrips("query", 2, 0),
            new RoundTrips("savepoint", 0, 1),
            new RoundTrips("begin", 0, 1),
            new RoundTrips("end", 1, 0));
  }
}
