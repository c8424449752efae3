package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.closing;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.routing.Lookahead;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Limits and changes of configuration that meet a session in the middle of something. */
class LiveSessionIT {
  private static final String LARGE = "x".repeat(2_000_000);

  @AutoClose final Rig rig = new Rig();

  private RawClient shardedClient() {
    return rig.pool(
            2,
            "'sharding':{'defaultShard':0},'backends':["
                + Postgres.backend("zero", Postgres.PORT, "primary")
                + ",{'name':'one','host':'127.0.0.1','port':"
                + Postgres.PORT
                + ",'shard':1,'database':'postgres'}]")
        .connect();
  }

  private int openTransactions() {
    return Integer.parseInt(
        rig.direct(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state ="
                + " 'idle in transaction'"));
  }

  @Test
  void aLargeStatementOrValueKeepsItsShard() {
    RawClient client = shardedClient();
    String hint = "/* shard_id: 1 */";
    String where = "SELECT current_database() WHERE '" + LARGE + "' <> ''";
    assertThat(client.value(hint + where)).isEqualTo("postgres");
    assertThat(client.value(where + hint)).isEqualTo("postgres");
    assertThat(client.value(where)).isEqualTo(rig.database);
    client.ask(parse("s", hint + "SELECT current_database() WHERE $1 <> ''"), SYNC);
    assertThat(client.ask(bindAndRun("s", LARGE), SYNC)).contains("D postgres");
    client.ask(parse("big", hint + where), SYNC);
    assertThat(client.ask(bindAndRun("big"), closing("big"), SYNC)).contains("D postgres");
    assertThat(client.sql("BEGIN; SELECT 1")).endsWith("Z T");
    assertThat(client.sql(hint + where)).containsExactly("E 25001", "Z E");
  }

  @Test
  void aStatementTooLongToSearchIsNotSentToTheDefaultShard() {
    RawClient client = shardedClient();
    String where =
        "SELECT current_database() WHERE '"
            + "x".repeat(Lookahead.MAX_SHARDED_TEXT * 5 / 4)
            + "' <> ''";
    assertThat(client.value(where + "/* shard_id: 1 */")).isEqualTo("E 55000");
    assertThat(client.value("/* shard_id: 1 */" + where)).isEqualTo("postgres");
  }

  @ParameterizedTest
  @ValueSource(strings = {"BEGIN", "BEGIN; SELECT 1"})
  void aTransactionOutlivesAChangeOfMode(String opening) {
    RawClient client = rig.pool(1, "").connect();
    client.sql(opening);
    rig.pool(1, "'mode':'statement'");
    assertThat(client.sql("SELECT 2")).endsWith("D 2", "C SELECT 1", "Z T");
    assertThat(client.sql("COMMIT")).containsExactly("C COMMIT", "Z I");
    assertThat(client.send(query("BEGIN")).until('E')).endsWith("E 08P01");
  }

  @Test
  void notificationsDoNotRenewTheIdleLimit() {
    RawClient idle = rig.pool(1, "'timeouts':{'idleInTransactionMs':500}").connect();
    idle.sql("LISTEN news");
    idle.sql("BEGIN; SELECT 1");
    try (RawClient sender = Postgres.connect(Postgres.PORT, rig.database)) {
      sender.send(
          query(
              "DO $$BEGIN FOR i IN 1..600 LOOP NOTIFY news; COMMIT; PERFORM pg_sleep(0.05); END"
                  + " LOOP; END$$"));
      assertThat(idle.until('E')).containsExactly("E 25P03");
      sender.cancel();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"Q\0\0\0\100SELECT Xabcd", "Q\0\0\0\100SELECT X\0\0\0\4", "X\0\0\0\5"})
  void aCutOffMessageIsNoGoodbye(String lastBytes) {
    RawClient client = rig.pool(1, "").holder();
    client.send(query("SELECT pg_sleep(0.2)"), lastBytes.getBytes(UTF_8)).close();
    Attempt.eventually(() -> assertThat(rig.engine.sessions()).isEmpty());
    Attempt.eventually(() -> assertThat(openTransactions()).isZero());
  }

  @Test
  void aMovedSessionStillHidesWhatWasBound() {
    Engine other = rig.pool(1, "").newEngine(rig.tls(null), Limits.DEFAULT, List.of());
    other.apply(rig.engine.config());
    RawClient client =
        rig.connect(rig.newEdge(rig.trust(), 0, rig.engine.quicPort(), other.quicPort()));
    client.sql("SET app.shown = plain");
    client.ask(
        parse("", "SELECT set_config('app.who', $1, false), set_config('search_path', $1, false)"),
        bindAndRun("", "private"),
        SYNC);
    Engine first = other.sessions().findAny().isEmpty() ? rig.engine : other;
    Engine second = first == other ? rig.engine : other;
    first.drain(Duration.ofSeconds(10));
    assertThat(client.value("SHOW app.who")).isEqualTo("private");
    assertThat(second.details(second.sessions().findAny().orElseThrow().id()).settings())
        .containsEntry("app.who", "***")
        .containsEntry("search_path", "***")
        .containsEntry("app.shown", "plain");
  }

  @Test
  void nothingRunsOnAServerThatRefusesTheSessionsState() {
    rig.direct("CREATE TABLE item (n int); GRANT ALL ON item TO PUBLIC; CREATE ROLE fleeting");
    RawClient client = rig.pool(1, "").connect();
    client.sql("SET ROLE fleeting");
    rig.connect().sql("DROP ROLE fleeting");
    byte[] insert = query("INSERT INTO item VALUES (1)");
    assertThat(client.send(insert, insert).until('E')).containsExactly("E 22023");
    assertThat(rig.connect().value("SELECT count(*) FROM item")).isEqualTo("0");
  }

  @Test
  void aStatementGoesToAnotherServerWhenItsReplayFails() {
    RawClient client = rig.pool(1, "").connect("temp_buffers", "9MB");
    // Once it has used a temporary table, a server refuses that setting.
    rig.connect().sql("CREATE TEMP TABLE mine AS SELECT 1; DROP TABLE mine");
    client.sql("BEGIN");
    assertThat(client.ask(parse("s", "SHOW temp_buffers"), bindAndRun("s"), SYNC))
        .containsExactly("1", "2", "D 9MB", "C SHOW", "Z T");
  }
}
