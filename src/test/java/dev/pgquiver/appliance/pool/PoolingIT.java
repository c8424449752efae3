package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class PoolingIT {
  @AutoClose final Rig rig = new Rig();

  @Test
  void sizeHoldsAcrossLoopsAndEveryClientIsServed() {
    rig.pool(2, "");
    List<CompletableFuture<Set<String>>> clients =
        IntStream.range(0, 12)
            .mapToObj(
                i ->
                    Attempt.inBackground(
                        () -> {
                          RawClient client = rig.connect(rig.port(Way.values()[i % 2]));
                          return IntStream.range(0, 100)
                              .mapToObj(n -> client.value(Postgres.SERVER))
                              .collect(Collectors.toSet());
                        }))
            .toList();
    assertThat(clients.stream().flatMap(client -> client.join().stream()).distinct())
        .hasSizeBetween(1, 2)
        .allMatch(pid -> pid.matches("\\d{4}-.*"));
  }

  @Test
  void aPoolOfOneServesWaitersInOrderAcrossLoops() throws Exception {
    rig.pool(1, "").direct("CREATE SEQUENCE turn");
    RawClient holder = rig.holder();
    List<RawClient> waiters = new ArrayList<>();
    for (int i = 1; i <= 7; i++) {
      waiters.add(rig.connect().send(query("SELECT nextval('turn')")));
      rig.awaitWaiting(i);
      Thread.sleep(10);
    }
    holder.sql("COMMIT");
    assertThat(waiters.stream().map(waiter -> waiter.until('Z').get(1)))
        .containsExactly("D 1", "D 2", "D 3", "D 4", "D 5", "D 6", "D 7");
  }

  @Test
  void waitingTooLongFailsTheTransactionAndKeepsTheSession() {
    rig.pool(1, "'timeouts':{'waitMs':300}");
    RawClient holder = rig.holder();
    RawClient client = rig.connect();
    assertThat(client.sql("BEGIN")).containsExactly("C BEGIN", "Z T");
    assertThat(client.ask(parse("", "SELECT 1"), bindAndRun(""), SYNC))
        .containsExactly("E 53300", "Z E");
    assertThat(client.lastError.message())
        .contains("no free server for 300 ms (1 of 1 busy, 0 pinned)");
    holder.sql("COMMIT");
    assertThat(client.sql("SELECT 1")).containsExactly("E 25P02", "Z E");
    assertThat(client.sql("COMMIT")).containsExactly("C ROLLBACK", "Z I");
  }

  @ParameterizedTest
  @EnumSource
  void cancelStopsAWaitingQuery(Way way) {
    rig.pool(1, "").holder();
    RawClient client = rig.connect(rig.port(way)).send(query("SELECT 1"));
    rig.awaitWaiting(1);
    client.cancel();
    assertThat(client.until('Z')).containsExactly("E 57014", "Z I");
  }

  @Test
  void eachTimeLimitHasItsOwnError() {
    RawClient client = rig.pool(2, "'timeouts':{'queryMs':200}").connect();
    assertThat(client.value("SELECT pg_sleep(10)")).isEqualTo("E 57014");
    assertThat(client.lastError.message()).contains("timeouts.queryMs");
    assertThat(rig.pool(2, "'timeouts':{'idleInTransactionMs':200}").holder().until('E'))
        .containsExactly("E 25P03");
    assertThat(
            rig.pool(2, "'timeouts':{'transactionMs':200}")
                .connect()
                .send(query("SELECT pg_sleep(10)"))
                .until('E'))
        .endsWith("E 25P04");
    assertThat(client.value("SELECT 1")).isEqualTo("1");
  }

  @Test
  void sessionModeKeepsItsServerAndStatementModeRefusesBlocks() {
    RawClient kept = rig.pool(1, "'mode':'session'").connect();
    kept.sql("SELECT 1");
    rig.pool(1, "'mode':'session','timeouts':{'waitMs':200}");
    RawClient other = rig.connect();
    assertThat(other.value("SELECT 1")).isEqualTo("E 53300");
    rig.pool(1, "'mode':'statement'");
    assertThat(other.value("SELECT 1")).isEqualTo("1");
    assertThat(other.send(query("BEGIN")).until('E')).endsWith("E 08P01");
  }

  @Test
  void serversAreKeptAboveTheMinimumAndReplacedWhenOld() {
    rig.pool(5, "'minSize':2,'timeouts':{'serverIdleMs':100}");
    Stream.generate(rig::holder).limit(5).toList().forEach(holder -> holder.sql("COMMIT"));
    Attempt.eventually(() -> assertThat(rig.pool().servers()).hasSize(2));
    RawClient client = rig.pool(1, "'timeouts':{'serverLifetimeMs':100}").connect();
    String first = client.value(Postgres.SERVER);
    Attempt.eventually(
        () -> assertThat(client.value(Postgres.SERVER)).matches("\\d{4}-.*").isNotEqualTo(first));
  }

  @Test
  void theReserveServesThoseWhoHaveWaited() {
    rig.pool(1, "'reserveSize':1,'timeouts':{'reserveAfterMs':100}").holder();
    assertThat(rig.connect().value("SELECT 1")).isEqualTo("1");
    Attempt.eventually(() -> assertThat(rig.pool().servers()).hasSize(1));
  }

  @Test
  void capsOnClientsAndServersHoldAcrossUsers() {
    rig.direct("CREATE ROLE capped LOGIN PASSWORD 'p'");
    rig.pool(
        5,
        "'maxClients':2,'maxServerConnections':1,'users':[{'name':'app','password':'app-secret'},{'name':'capped','password':'p','maxClients':1}]");
    RawClient capped = rig.logIn(Way.TCP, "capped", "p");
    assertThat(Attempt.refusal(() -> rig.logIn(Way.TCP, "capped", "p"))).isEqualTo("53300");
    RawClient app = rig.connect();
    assertThat(Attempt.refusal(rig::connect)).isEqualTo("53300");
    for (int turn = 0; turn < 3; turn++) {
      assertThat(capped.value("SELECT user") + app.value("SELECT user")).isEqualTo("cappedapp");
    }
    assertThat(rig.pool().servers()).hasSize(1);
  }

  @Test
  void pauseWaitsForTransactionsAndHoldsClientsThroughAChange() throws Exception {
    RawClient holder = rig.pool(2, "'timeouts':{'waitMs':500}").holder();
    assertThatThrownBy(() -> rig.pause(List.of("shop"), Duration.ofMillis(50)))
        .hasMessageContaining("still has 1 transaction running");
    RawClient waiter = rig.connect().send(query("SELECT current_database()"));
    assertThat(holder.value("SELECT current_database(); COMMIT")).isEqualTo(rig.database);
    rig.pause(List.of("shop"), Duration.ofSeconds(10));
    rig.pool(2, "'database':'postgres','timeouts':{'waitMs':500}");
    Thread.sleep(700);
    rig.awaitWaiting(1);
    rig.engine.controls().resume(List.of("shop"));
    assertThat(waiter.until('Z')).contains("D postgres");
  }

  @Test
  void aClientInSessionModeMovesDuringAPauseWithItsSettings() {
    RawClient client = rig.pool(1, "'mode':'session'").connect();
    client.sql("SET app.x = kept");
    rig.pause(List.of("shop"), Duration.ofSeconds(10));
    client.send(query("SELECT current_database(), current_setting('app.x')"));
    rig.pool(1, "'mode':'session','database':'postgres'").engine.controls().resume(List.of("shop"));
    assertThat(client.until('Z')).contains("D postgres|kept");
  }

  @Test
  void aRunningTransactionFinishesOnTheOldTargetAndAPinnedSessionIsTold() {
    RawClient running = rig.pool(3, "").holder();
    RawClient pinned = rig.connect();
    pinned.sql("CREATE TEMP TABLE mine ()");
    rig.pool(3, "'database':'postgres'");
    assertThat(running.value("SELECT current_database(); COMMIT")).isEqualTo(rig.database);
    assertThat(running.value("SELECT current_database()")).isEqualTo("postgres");
    assertThat(pinned.until('E')).containsExactly("E 57P01");
    Attempt.eventually(() -> assertThat(rig.serverConnections()).isZero());
  }

  @Test
  void aClientThatChangesNothingCausesNoOtherStatement() {
    List<RawClient> clients = List.of(rig.pool(1, "").connect(), rig.connect());
    clients.forEach(client -> client.sql("SELECT 1"));
    // The virtual transaction id counts every transaction of a server connection.
    String next =
        "SELECT split_part(virtualxid, '/', 2) FROM pg_locks WHERE pid = pg_backend_pid() AND"
            + " locktype = 'virtualxid'";
    assertThat(
            -Integer.parseInt(clients.get(0).value(next))
                + Integer.parseInt(clients.get(1).value(next)))
        .isEqualTo(1);
  }

  @Test
  void statementsAreSharedAndBounded() {
    rig.pool(1, "'maxPreparedStatements':5");
    String count = "SELECT count(*) FROM pg_prepared_statements";
    for (int i = 0; i < 4; i++) {
      rig.connect().ask(parse("s" + i, "SELECT 'shared'"), SYNC);
    }
    RawClient client = rig.connect();
    assertThat(client.value(count)).isEqualTo("1");
    for (int i = 0; i < 20; i++) {
      client.ask(parse("s" + i, "SELECT " + i), SYNC);
    }
    assertThat(client.value(count)).isEqualTo("5");
    assertThat(client.ask(bindAndRun("s0"), SYNC)).contains("D 0");
    rig.holder();
    assertThat(rig.connect().ask(parse("known", "SELECT 3"), SYNC))
        .as("needs no server")
        .containsExactly("1", "Z I");
  }

  @Test
  void strictModeWipesWhatCannotBeSeen() {
    rig.direct(
        "CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$SELECT set_config('work_mem', '9MB',"
            + " false)$$; CREATE VIEW sly AS SELECT f()");
    rig.pool(1, "'strict':true").connect().sql("SELECT * FROM sly");
    assertThat(rig.connect().value("SHOW work_mem")).isEqualTo("4MB");
  }

  @Test
  void theConnectQueryOutlivesWipesAndResets() {
    RawClient client = rig.pool(1, "'connectQuery':'SET work_mem = 7168'").connect();
    for (String statement :
        List.of("SELECT 1", "DISCARD ALL", "SET work_mem = 1024", "RESET ALL")) {
      client.sql(statement);
      assertThat(rig.connect().value("SHOW work_mem")).as("after %s", statement).isEqualTo("7MB");
    }
  }

  @Test
  void manyListenersFitASmallPool() {
    rig.pool(2, "");
    List<RawClient> listeners =
        Stream.generate(() -> rig.connect(rig.port(Way.EDGE))).limit(200).toList();
    listeners.forEach(listener -> listener.sql("LISTEN news"));
    rig.direct("NOTIFY news, 'hello'");
    listeners.forEach(
        listener ->
            Attempt.eventually(
                () ->
                    assertThat(listener.value("SELECT 1") + listener.notifications)
                        .isEqualTo("1[news:hello]")));
    assertThat(rig.serverConnections()).isLessThanOrEqualTo(3);
  }

  @ParameterizedTest
  @EnumSource
  void aStalledReaderHoldsItsServerBackAndNobodyElse(Way way) throws Exception {
    RawClient stalled =
        rig.pool(2, "")
            .connect(rig.port(way))
            .send(query("SELECT repeat('x', 1000000) FROM generate_series(1, 100)"));
    Attempt.eventually(
        () ->
            assertThat(
                    rig.direct(
                        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'ClientWrite'"))
                .isEqualTo("1"));
    Thread.sleep(1_000);
    assertThat(rig.connect(rig.port(way)).value("SELECT 1")).isEqualTo("1");
    assertThat(rig.engine.pool("shop").traffic().bytesSent()).isLessThan(40_000_000);
    assertThat(stalled.until('Z')).hasSize(103);
  }

  @Test
  void aBackendThatTalksNonsenseHurtsOnlyItsPool() throws Exception {
    ServerSocket liar = rig.own(new ServerSocket(0, 50, InetAddress.getLoopbackAddress()));
    Attempt.inBackground(
        () -> {
          while (true) {
            rig.own(liar.accept())
                .getOutputStream()
                .write("HTTP/1.1 400 Bad Request\r\n\r\n".getBytes(UTF_8));
          }
        });
    rig.pool(1, "")
        .engine
        .apply(
            rig.engine
                .config()
                .withPool(
                    "bad",
                    Postgres.pool(
                        "x",
                        1,
                        "'timeouts':{'waitMs':300},'backends':["
                            + Postgres.backend("liar", liar.getLocalPort(), "primary")
                            + "]")));
    assertThatThrownBy(() -> Postgres.connect(rig.port(Way.TCP), "bad"))
        .hasMessageContaining("is this a PostgreSQL server?");
    assertThat(rig.connect().value("SELECT 1")).isEqualTo("1");
  }
}
