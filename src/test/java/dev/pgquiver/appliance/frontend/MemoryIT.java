package dev.pgquiver.appliance.frontend;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.message;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.memory.SharedCharge;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.UdpRelay;
import java.io.ByteArrayOutputStream;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Clients that each keep to their own limits, against a budget that they exceed together. */
class MemoryIT {
  private static final int BUDGET = 16 << 20;
  private static final String LARGE = "/* " + "x".repeat(500_000) + " */";

  @AutoClose final Rig rig = new Rig(BUDGET >> 20).pool(2, "");
  private final MemoryBudget budget = rig.engine.budget();

  private static List<String> prepare(RawClient client, String owner, int count) {
    ByteArrayOutputStream batch = new ByteArrayOutputStream();
    for (int n = 0; n < count; n++) {
      batch.writeBytes(parse("s" + n, "SELECT '" + owner + n + "' " + LARGE));
    }
    return client.ask(batch.toByteArray(), SYNC);
  }

  private void awaitEmpty(MemoryBudget watched, List<RawClient> clients) {
    clients.forEach(RawClient::close);
    // An edge's connection stays.
    Attempt.eventually(() -> assertThat(watched.used()).isIn(0L, 32L * 1024));
  }

  @ParameterizedTest
  @EnumSource(Rig.Way.class)
  void theLargestHolderIsToldWhyAndNobodyElseNotices(Rig.Way way) {
    RawClient greedy = rig.connect(rig.port(way));
    RawClient modest = rig.connect(rig.port(way));
    RawClient late = rig.connect(rig.port(way));
    prepare(greedy, "greedy", 18);
    prepare(modest, "modest", 8);
    assertThat(prepare(late, "late", 9)).endsWith("1", "Z I");
    assertThat(greedy.until('E')).containsExactly("E 53200");
    assertThat(greedy.lastError.message()).contains("16 MB", "prepared statements");
    assertThat(modest.ask(bindAndRun("s7"), SYNC)).contains("D modest7");
    assertThat(budget.evictions()).isEqualTo(1);
    awaitEmpty(budget, List.of(greedy, modest, late));
  }

  @Test
  void equalStatementsAreKeptOnceAndOutliveTheirFirstOwner() {
    List<RawClient> clients = Stream.generate(rig::connect).limit(10).toList();
    clients.forEach(client -> assertThat(prepare(client, "same", 8)).endsWith("1", "Z I"));
    assertThat(budget.used()).isBetween(4_000_000L, 5_000_000L);
    clients.get(0).close();
    rig.engine.controls().reconnect("shop");
    assertThat(clients.get(9).ask(bindAndRun("s3"), SYNC)).contains("D same3");
    awaitEmpty(budget, clients);
  }

  @Test
  void aBurstOfNotificationsIsKeptOnceAndReachesAllInOrder() {
    List<RawClient> clients = Stream.generate(rig::connect).limit(20).toList();
    for (int n = 0; n < clients.size(); n++) {
      clients.get(n).sql("LISTEN c0; LISTEN c" + n % 3);
      clients.get(n).sql("BEGIN");
    }
    rig.direct(
        "SELECT count(pg_notify('c' || n % 3, n || repeat('x', 999))) FROM generate_series(1, 3000)"
            + " n");
    Attempt.eventually(() -> assertThat(budget.used()).isBetween(3_000_000L, 4_000_000L));
    for (int n = 0; n < clients.size(); n++) {
      RawClient client = clients.get(n);
      int own = n % 3;
      List<String> sent =
          IntStream.rangeClosed(1, 3000)
              .filter(i -> i % 3 == 0 || i % 3 == own)
              .mapToObj(i -> "c" + i % 3 + ":" + i + "x".repeat(999))
              .toList();
      client.sql("COMMIT");
      Attempt.eventually(
          () -> {
            client.sql("");
            assertThat(client.notifications.size()).isEqualTo(sent.size());
          });
      assertThat(client.notifications.equals(sent)).isTrue();
    }
    awaitEmpty(budget, clients);
  }

  @Test
  void anIdleListenerGetsAWholeBurstWithoutAsking() {
    RawClient client = rig.connect();
    client.sql("LISTEN news");
    rig.direct("SELECT count(pg_notify('news', '' || n)) FROM generate_series(1, 20000) n");
    CompletableFuture<?> reading = Attempt.inBackground(() -> client.until('Z'));
    Attempt.eventually(() -> assertThat(client.notifications.size()).isEqualTo(20_000));
    client.send(SYNC);
    reading.join();
  }

  @Test
  void equalTextsWithOtherParameterTypesStayApart() {
    RawClient numbers = rig.connect();
    RawClient texts = rig.connect();
    String sql = "SELECT pg_typeof($1) " + LARGE;
    numbers.ask(message('P', "s\0" + sql + "\0\0\1\0\0\0" + (char) 23), SYNC);
    texts.ask(message('P', "s\0" + sql + "\0\0\1\0\0\0" + (char) 25), SYNC);
    rig.engine.controls().reconnect("shop");
    assertThat(numbers.ask(bindAndRun("s", "1"), SYNC)).contains("D integer");
    assertThat(texts.ask(bindAndRun("s", "1"), SYNC)).contains("D text");
  }

  @Test
  void thoseWhoShareATextAreNotEachBlamedForAllOfIt() {
    List<RawClient> sharers = Stream.generate(rig::connect).limit(10).toList();
    sharers.forEach(client -> prepare(client, "same", 8));
    prepare(rig.connect(), "own", 4);
    new SharedCharge(budget, BUDGET - budget.used() + 1_000_000);
    Attempt.eventually(() -> assertThat(rig.engine.sessions()).hasSize(10));
    sharers.forEach(client -> assertThat(client.ask(bindAndRun("s0"), SYNC)).contains("D same0"));
  }

  @Test
  void aListenerHoldsNothingOfOtherChannels() {
    RawClient busy = rig.connect();
    RawClient quiet = rig.connect();
    busy.sql("LISTEN busy");
    quiet.sql("LISTEN quiet");
    quiet.sql("BEGIN");
    rig.direct(
        "SELECT count(pg_notify('busy', n || repeat('x', 5000))), count(pg_notify('quiet', '' ||"
            + " n)) FROM generate_series(1, 500) n");
    Attempt.eventually(
        () -> {
          busy.sql("");
          assertThat(busy.notifications.size()).isEqualTo(500);
        });
    Attempt.eventually(() -> assertThat(budget.used()).isBetween(30_000L, 100_000L));
  }

  @Test
  void allThatWaitedForATransactionComesWithItsEnd() {
    RawClient client = rig.connect();
    client.sql("LISTEN news");
    client.sql("BEGIN; SELECT 1");
    rig.direct(
        "SELECT count(pg_notify('news', lpad('' || n, 1000))) FROM generate_series(1, 3000) n");
    Attempt.eventually(() -> assertThat(budget.used()).isGreaterThanOrEqualTo(3000 * 1074 + 2048));
    // The session's loop takes what was sent to it before it reads this.
    client.sql("SELECT 1");
    client.sql("COMMIT");
    assertThat(client.notifications.size()).isEqualTo(3000);
  }

  @Test
  void aLargeStatementGetsItsTurnThoughOthersNeverLetGo() {
    SharedCharge pressure = new SharedCharge(budget, BUDGET / 4 * 3);
    assertThat(rig.connect().value("SELECT 1 " + LARGE)).isEqualTo("1");
    assertThat(budget.evictions()).isZero();
    pressure.release();
  }

  @Test
  void largeStatementsWaitForRoomAndSmallOnesPassThem() {
    List<RawClient> holders = List.of(rig.holder(), rig.holder());
    List<RawClient> clients = Stream.generate(rig::connect).limit(40).toList();
    List<CompletableFuture<String>> answers =
        clients.stream()
            .map(client -> Attempt.inBackground(() -> client.value("SELECT 1 " + LARGE)))
            .toList();
    Attempt.eventually(() -> assertThat(budget.waiting()).isPositive());
    assertThat(budget.used()).isLessThanOrEqualTo(BUDGET);
    holders.forEach(holder -> assertThat(holder.value("SELECT 2; COMMIT")).isEqualTo("2"));
    assertThat(answers.stream().map(CompletableFuture::join))
        .contains("1")
        .isSubsetOf("1", "E 53200");
    holders.forEach(RawClient::close);
    awaitEmpty(budget, clients);
  }

  @Test
  void aClientThatIsStillSendingGetsItsError() {
    RawClient client = rig.connect();
    client.sql("SELECT 1");
    rig.holder();
    rig.holder();
    CompletableFuture<?> sent =
        Attempt.inBackground(() -> client.send(query("SELECT 1 " + LARGE.repeat(60))));
    rig.awaitWaiting(1);
    SharedCharge pressure = new SharedCharge(budget, BUDGET - (1 << 20));
    sent.join();
    pressure.release();
    assertThat(client.until('E')).containsExactly("E 53200");
  }

  @Test
  void pausedReadersStayWithinAnEdgesBudgetAndGetAllRows() {
    rig.pool(6, "");
    List<RawClient> readers =
        Stream.generate(() -> rig.connect(rig.port(Rig.Way.EDGE))).limit(6).toList();
    MemoryBudget edges = rig.edge.budget();
    for (RawClient reader : readers) {
      reader.send(query("SELECT repeat('x', 100000) FROM generate_series(1, 300)"));
      IntStream.range(0, 100).forEach(row -> reader.until('D'));
    }
    Attempt.eventually(() -> assertThat(edges.used()).isBetween(1L << 20, (long) BUDGET));
    readers.forEach(reader -> assertThat(reader.until('Z')).hasSize(202));
    assertThat(edges.evictions()).isZero();
    awaitEmpty(edges, readers);
  }

  @Test
  void aLoginIsRefusedWhenThereIsNobodyToEvict() {
    SharedCharge pressure = new SharedCharge(budget, BUDGET);
    assertThatThrownBy(rig::connect).hasMessageContaining("memory budget");
    pressure.release();
    assertThat(rig.connect().value("SELECT 1")).isEqualTo("1");
  }

  @Test
  void anEdgeThatComesBackEndsItsOldSessionsButNotALiveEdges() {
    UdpRelay killed = rig.own(new UdpRelay(rig.engine.quicPort()));
    RawClient orphan = rig.connect(rig.newEdge(rig.trust(), 0, killed.port()));
    RawClient alive = rig.connect(rig.port(Rig.Way.EDGE));
    List.of(orphan, alive).forEach(client -> client.sql("BEGIN; SELECT 1"));
    killed.block(true);
    rig.newEdge(rig.trust(), 0, rig.engine.quicPort());
    assertThat(rig.connect().value("SELECT 2")).isEqualTo("2");
    assertThat(alive.sql("SELECT 3")).endsWith("Z T");
  }
}
