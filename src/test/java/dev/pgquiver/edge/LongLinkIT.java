package dev.pgquiver.edge;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.QuicConnections;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.auth.Grant;
import dev.pgquiver.core.auth.ScramServer;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Ledger;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.UdpRelay;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.QuicTuning;
import io.netty.handler.ssl.JdkSslContext;
import java.lang.reflect.Field;
import java.net.DatagramSocket;
import java.net.URI;
import java.net.UnixDomainSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What the edge saves is shown by cutting the link: what still works needed no round trip. */
class LongLinkIT {
  @AutoClose final Rig rig = new Rig().pool(3, "");
  private final UdpRelay link = rig.own(new UdpRelay(rig.engine.quicPort()));
  private final int edge = rig.newEdge(rig.trust(), 0, link.port());

  private void changePassword(String password) {
    rig.pool(
        3,
        "'serverUser':'app','users':[{'name':'app','password':'app-secret'},{'name':'guest','password':'"
            + password
            + "'}]");
  }

  private RawClient guest(String password) {
    return rig.own(RawClient.open(edge)).logIn("guest", password, "shop");
  }

  @Test
  void aSecondLoginAndBeginNeedNoRoundTripAndCancelStillWorks() {
    RawClient first = rig.connect(edge, "application_name", "one");
    first.ask(parse("begin", "BEGIN"), SYNC);
    link.block(true);
    RawClient second = rig.connect(edge, "application_name", "two");
    assertThat(second.status)
        .containsEntry("application_name", "two")
        .containsKey("server_version");
    assertThat(second.ask(parse("", "start transaction read only"), bindAndRun(""), SYNC))
        .containsExactly("1", "2", "C START TRANSACTION", "Z T");
    assertThat(first.ask(bindAndRun("begin"), SYNC)).containsExactly("2", "C BEGIN", "Z T");
    link.block(false);
    assertThat(second.value("SHOW transaction_read_only")).isEqualTo("on");
    second.send(query("SELECT pg_sleep(20)"));
    rig.awaitRunning("pg_sleep");
    second.cancel();
    assertThat(second.until('Z')).endsWith("E 57014", "Z E");
  }

  @Test
  void beginHoldsNoServerUnlessThePoolSaysSo() {
    RawClient client = rig.connect(edge);
    rig.connect().sql("BEGIN");
    assertThat(rig.pool().running()).isZero();
    rig.pool(3, "'earlyBegin':false");
    client.sql("SELECT 1");
    client.sql("BEGIN");
    assertThat(rig.pool().running()).isOne();
  }

  @Test
  void theEdgeAnswersNoNewClientsBeginOnceThePoolSaysSo() {
    RawClient earlier = rig.connect(edge);
    rig.pool(3, "'earlyBegin':false");
    earlier.sql("SELECT 1");
    rig.connect(edge).sql("BEGIN");
    assertThat(rig.edge.counters().earlyBegins.sum()).isZero();
  }

  @Test
  void aStoppingEdgeEndsEachSessionBetweenTransactions() throws Exception {
    RawClient idle = rig.connect(edge);
    RawClient begun = rig.connect(edge);
    begun.sql("BEGIN");
    CompletableFuture<Void> drained =
        CompletableFuture.runAsync(() -> rig.edge.drain(Duration.ofMinutes(1)));
    assertThat(idle.until('E')).containsExactly("E 57P01");
    assertThat(begun.value("SELECT 1")).isEqualTo("1");
    assertThat(drained).isNotDone();
    assertThat(begun.ask(query("COMMIT"), query("SELECT 2"))).containsExactly("C COMMIT", "Z I");
    assertThat(begun.until('E')).containsExactly("E 57P01");
    drained.get(10, TimeUnit.SECONDS);
  }

  @Test
  void anOldPasswordRunsNothingEvenBeforeTheEdgeHasHeard() {
    rig.direct(Ledger.TABLE);
    changePassword("old");
    guest("old");
    assertThat(rig.edge.counters().localLogins.sum()).isZero();
    link.block(true);
    changePassword("new");
    RawClient stale = guest("old").send(query("INSERT INTO ledger VALUES (1)"));
    CompletableFuture<RawClient> fresh = Attempt.inBackground(() -> guest("new"));
    link.block(false);
    assertThat(stale.until('E')).containsExactly("E 28P01");
    assertThat(fresh.join().value("SELECT count(*) FROM ledger")).isEqualTo("0");
    assertThat(Attempt.refusal(() -> guest("wrong"))).isEqualTo("28P01");
    rig.pool(3, "");
    assertThat(fresh.join().until('E')).containsExactly("E 57P01");
  }

  @Test
  void theApplianceTakesNoEdgesWordAndGrantsNothingWithoutProof() throws Exception {
    Credential credential = rig.pool().users.listed("app");
    ScramVerifier verifier = credential.verifier(Runnable::run).join();
    byte[] clientKey =
        ScramVerifier.derive(Postgres.PASSWORD, verifier.salt(), verifier.iterations()).clientKey();
    Grant real =
        new Grant(
            verifier,
            Crypto.hmac(rig.engine.tls().authority().secret("logins"), "seal shop\0app"),
            0);
    Grant guessed = new Grant(verifier, new byte[32], 0);
    assertThat(claim(real, real.prove(clientKey))).contains('g', 'Z');
    assertThat(claim(real, real.prove(new byte[32]))).containsExactly('E');
    assertThat(claim(guessed, guessed.prove(clientKey))).containsExactly('E');
  }

  /** Poses as an edge over TLS, and returns the types of the replies. */
  private List<Character> claim(Grant grant, ScramServer.Transcript proof) throws Exception {
    Map<String, String> parameters =
        Map.of("user", "app", "database", "shop", EdgeProtocol.ANSWERS_OPTION, "1");
    RawClient client =
        connectAsEdge()
            .send(
                Messages.of(
                    new Opening.ProvenLogin(
                            0, new byte[0], proof.authMessage(), proof.proof(), grant.seal(proof))
                        ::write),
                Messages.of(new Opening.Startup(0, parameters)::write));
    List<Character> types = new ArrayList<>();
    while (!types.contains('E') && !types.contains('Z')) {
      types.add(client.read().type());
    }
    return types;
  }

  @Test
  void anEdgeThatAnswersOnlyBeginIsRefused() throws Exception {
    rig.pool(1, "");
    Opening.Startup startup = new Opening.Startup(0, Map.of("user", "app", "database", "shop"));
    assertThat(connectAsEdge().send(Messages.of(startup::write)).until('E'))
        .containsExactly("E 0A000");
  }

  private RawClient connectAsEdge() throws Exception {
    SSLSocket socket =
        (SSLSocket)
            ((JdkSslContext) rig.trust().tcp(EdgeProtocol.ALPN))
                .context()
                .getSocketFactory()
                .createSocket("127.0.0.1", rig.engine.tcpPort());
    SSLParameters parameters = socket.getSSLParameters();
    parameters.setApplicationProtocols(new String[] {EdgeProtocol.ALPN});
    socket.setSSLParameters(parameters);
    return rig.own(RawClient.over(socket));
  }

  /**
   * Cuts the link until the edge has given its connection up. Replies stay cut, so that the next
   * handshake cannot end before a client has sent its early data, however slow that client is.
   */
  private void loseTheConnection() throws InterruptedException {
    try (RawClient client = Postgres.connect(edge, "shop")) {
      client.sql(Ledger.TABLE);
    }
    Thread.sleep(200);
    link.block(true);
    Attempt.eventually(() -> assertThat(rig.edge.counters().connections).hasValue(0));
    link.sentUp.clear();
    link.dropsUp = false;
  }

  /** Netty sends an empty datagram as it closes a connection. */
  private static boolean isEarlyData(byte[] packet) {
    return packet.length > 0 && (packet[0] & 0xf0) == 0xd0;
  }

  private void stallTheApplianceUntil(CompletableFuture<?> resumed) throws Exception {
    Field field = Engine.class.getDeclaredField("loops");
    field.setAccessible(true);
    Loops loops = (Loops) field.get(rig.engine);
    for (int index = 0; index < loops.count(); index++) {
      loops.get(index).execute(resumed::join);
    }
  }

  @Test
  void aBusyApplianceRunsEarlyDataThatItReadsTogetherWithTheHello() throws Exception {
    loseTheConnection();
    CompletableFuture<Boolean> resumed = new CompletableFuture<>();
    stallTheApplianceUntil(resumed);
    try {
      // The long query shows when the one before it has left.
      rig.connect(edge)
          .send(query("INSERT INTO ledger VALUES (1)"), query("--" + "x".repeat(4_000)));
      Attempt.eventually(
          () ->
              assertThat(List.copyOf(link.sentUp))
                  .filteredOn(LongLinkIT::isEarlyData)
                  .hasSizeGreaterThan(3));
      link.dropsUp = true;
    } finally {
      resumed.complete(true);
    }
    Attempt.eventually(() -> assertThat(rig.direct("SELECT count(*) FROM ledger")).isEqualTo("1"));
  }

  @Test
  void aReplayOfEarlyDataRunsNothingTwice() throws Exception {
    loseTheConnection();
    RawClient client = rig.connect(edge).send(query("INSERT INTO ledger VALUES (1)"));
    Attempt.eventually(() -> assertThat(rig.direct("SELECT count(*) FROM ledger")).isEqualTo("1"));
    link.dropsDown = false;
    assertThat(client.until('Z')).contains("C INSERT 0 1");
    Attempt.eventually(
        () -> assertThat(rig.engine.connections()).anyMatch(QuicConnections.Snapshot::earlyData));
    List<byte[]> recorded = List.copyOf(link.sentUp);
    assertThat(recorded).as("0-RTT packets").anyMatch(LongLinkIT::isEarlyData);
    client.sql("SELECT 1");
    // Once the connection is gone, the same packets look like a new one.
    rig.edge.close();
    Attempt.eventually(
        () -> assertThat(rig.engine.connections()).noneMatch(QuicConnections.Snapshot::earlyData));
    for (int round = 0; round < 5; round++) {
      try (DatagramSocket attacker = UdpRelay.socket()) {
        for (byte[] packet : recorded) {
          link.sendUp(attacker, packet);
        }
        Thread.sleep(100);
      }
    }
    assertThat(rig.direct("SELECT count(*) FROM ledger")).isEqualTo("1");
  }

  @Test
  void aWriteThatMayHaveRunIsNeverCalledUnsent() throws Exception {
    loseTheConnection();
    RawClient client = rig.connect(edge).send(query("INSERT INTO ledger VALUES (1)"));
    assertThat(client.until('E')).containsExactly("E 08006");
    assertThat(rig.direct("SELECT count(*) FROM ledger")).isEqualTo("1");
  }

  @Test
  void earlyDataWaitsForTheHandshakeWhereRulesGoByTheAddress() throws Exception {
    rig.pool(3, "'access':[{'addresses':['127.0.0.1/32']}]");
    loseTheConnection();
    RawClient client = rig.connect(edge).send(query("INSERT INTO ledger VALUES (1)"));
    assertThat(client.until('E')).containsExactly("E 08006");
    assertThat(rig.direct("SELECT count(*) FROM ledger")).isEqualTo("0");
  }

  @Test
  void aGreetingThatWentStaleWhileTheEdgeWasAwayEndsItsSession() throws Exception {
    loseTheConnection();
    Engine restarted = rig.newEngine(rig.tls(null), Limits.DEFAULT, List.of());
    rig.direct("ALTER DATABASE " + rig.database + " SET default_transaction_read_only = on");
    restarted.apply(rig.engine.config());
    link.target = restarted.quicPort();
    RawClient misled = rig.connect(edge);
    assertThat(misled.status).containsEntry("default_transaction_read_only", "off");
    link.dropsDown = false;
    assertThat(misled.until('E')).containsExactly("E 08006");
    assertThat(rig.connect(edge).status).containsEntry("default_transaction_read_only", "on");
  }

  @Test
  void refusedEarlyDataIsSentAgainUnseen() throws Exception {
    loseTheConnection();
    Engine restarted = rig.newEngine(rig.tls(null), Limits.DEFAULT, List.of());
    restarted.apply(rig.engine.config());
    link.target = restarted.quicPort();
    RawClient client =
        rig.connect(edge).send(query("INSERT INTO ledger VALUES (1); SELECT count(*) FROM ledger"));
    link.dropsDown = false;
    assertThat(client.until('Z')).contains("D 1");
    assertThat(List.copyOf(link.sentUp)).as("0-RTT packets").anyMatch(LongLinkIT::isEarlyData);
    assertThat(restarted.connections()).isNotEmpty().noneMatch(QuicConnections.Snapshot::earlyData);
  }

  @Test
  void aTransactionOutlivesManyAddressChangesAndAnOutage() throws Exception {
    RawClient client = rig.connect(edge);
    String transaction = client.value("BEGIN; SELECT txid_current()");
    for (int change = 0; change < 40; change++) {
      link.rebind();
      assertThat(client.value("SELECT txid_current()"))
          .as("after change %d", change)
          .isEqualTo(transaction);
    }
    link.block(true);
    client.send(query("SELECT txid_current(), repeat('x', 500000) = ''"));
    Thread.sleep(10_000);
    link.block(false);
    assertThat(client.until('Z')).contains("D " + transaction + "|f");
    client.sql("SELECT repeat('x', 500000)");
    assertThat(link.largest).isEqualTo(1200);
  }

  @Test
  void aSessionMovesBeforeItsConnectionRunsOutOfAddresses() {
    RawClient client = rig.connect(edge);
    client.sql("SET app.x = kept");
    for (int change = 0; change < QuicTuning.MAX_PATHS + 50; change++) {
      link.rebind();
      assertThat(client.value("SHOW app.x")).as("after change %d", change).isEqualTo("kept");
    }
  }

  @Test
  void aSessionOutlivesAReturnToAddressesThatNeverAnswered() throws Exception {
    RawClient client = rig.connect(edge);
    List<DatagramSocket> abandoned = Stream.generate(link::newAddress).limit(5).toList();
    for (DatagramSocket address : abandoned) {
      link.dropsDown = true;
      link.moveTo(address);
      client.send(query("SELECT 1"));
      Thread.sleep(5);
      link.rebind();
      link.dropsDown = false;
      assertThat(client.until('Z')).contains("D 1");
    }
    // The appliance waits a second for the answer to its challenge, and then gives the address up.
    Thread.sleep(1_500);
    String severalPackets = "SELECT length('" + "x".repeat(4_000) + "')";
    for (DatagramSocket address : abandoned) {
      link.moveTo(address);
      assertThat(client.value(severalPackets)).isEqualTo("4000");
    }
  }

  @Test
  void aStatelessResetEndsTheConnectionsOfAnEarlierProcess() {
    RawClient old = rig.connect(edge);
    Attempt.eventually(
        () -> assertThat(rig.notices).anyMatch(notice -> notice.startsWith("connected")));
    old.sql("SELECT 1");
    Engine restarted = rig.newEngine(rig.tls(null), Limits.DEFAULT, List.of());
    restarted.apply(rig.engine.config());
    link.target = restarted.quicPort();
    assertThat(old.until('E')).containsExactly("E 08006");
    assertThat(rig.notices).anyMatch(notice -> notice.endsWith("has restarted"));
    assertThat(rig.connect(edge).value("SELECT 1")).isEqualTo("1");
  }

  @Test
  void sessionsOutliveTheRestartOfTheirOnlyAppliance() throws Exception {
    rig.direct(Ledger.TABLE);
    Ledger ledger = new Ledger(4, edge);
    ledger.awaitProgress();
    rig.engine.drain(Duration.ofSeconds(10));
    Thread.sleep(1_500);
    assertThat(rig.engine.sessions()).isEmpty();
    rig.engine.close();
    Engine restarted = rig.newEngine(rig.tls(null), Limits.DEFAULT, List.of());
    restarted.apply(rig.engine.config());
    link.target = restarted.quicPort();
    ledger.awaitProgress();
    ledger.stopAndAudit(Postgres.PORT, rig.database);
    assertThat(ledger.failures).isEmpty();
  }

  @Test
  void noSessionMovesToAConnectionThatTheStoppingApplianceNeverGreeted() {
    RawClient client = rig.connect(edge);
    client.sql("SET app.x = kept");
    rig.engine.drain(Duration.ofSeconds(10));
    link.delayMs = 200;
    Attempt.eventually(() -> assertThat(rig.edge.counters().connections).hasValue(0));
    // The handshake is over, and the greeting is a round trip away.
    Attempt.eventually(() -> assertThat(rig.edge.counters().connections).hasValue(1));
    link.block(true);
    rig.engine.close();

    Engine restarted = rig.newEngine(rig.tls(null), Limits.DEFAULT, List.of());
    restarted.apply(rig.engine.config());
    link.target = restarted.quicPort();
    link.delayMs = 0;
    link.block(false);
    assertThat(client.value("SHOW app.x")).isEqualTo("kept");
  }

  @Test
  void anEdgeWithoutClientsConnectsByItselfAfterAnOutage() throws Exception {
    loseTheConnection();
    rig.engine.endAll("shop");
    link.block(false);
    Attempt.eventually(() -> assertThat(rig.edge.counters().connections).hasValue(1));
  }

  @Test
  void itsOwnAttemptsLeaveAClientTheTicketForEarlyData() throws Exception {
    loseTheConnection();
    Attempt.eventually(
        () -> assertThat(List.copyOf(link.sentUp)).anyMatch(packet -> packet.length >= 1_200));
    rig.connect(edge).send(query("INSERT INTO ledger VALUES (1)"));
    Attempt.eventually(() -> assertThat(rig.direct("SELECT count(*) FROM ledger")).isEqualTo("1"));
  }

  @Test
  void withoutUdpTheEdgeUsesTcpAndLaterReturns() {
    UdpRelay blocked = rig.own(new UdpRelay(rig.engine.quicPort()));
    blocked.block(true);
    assertThatThrownBy(() -> rig.connect(rig.newEdge(rig.trust(), 0, blocked.port())))
        .hasMessageContaining("cannot be reached");
    rig.edge.close();
    RawClient client = rig.connect(rig.newEdge(rig.trust(), rig.engine.tcpPort(), blocked.port()));
    client.sql("SET app.x = kept");
    assertThat(rig.notices).anyMatch(notice -> notice.contains("TLS over TCP"));
    assertThat(rig.engine.sessions())
        .singleElement()
        .matches(session -> session.transport().equals("tcp") && session.encrypted());
    blocked.block(false);
    Attempt.eventually(
        () ->
            assertThat(rig.engine.sessions())
                .singleElement()
                .matches(session -> session.transport().equals("quic")));
    assertThat(client.value("SHOW app.x")).isEqualTo("kept");
  }

  @Test
  void theEdgeListensOnAUnixSocketAndReportsItsHealth() throws Exception {
    Path path = rig.directory.resolve("socket");
    rig.edge.listen(path);
    java.nio.channels.SocketChannel socket =
        rig.own(java.nio.channels.SocketChannel.open(UnixDomainSocketAddress.of(path)));
    assertThat(
            new RawClient(
                    java.nio.channels.Channels.newInputStream(socket),
                    java.nio.channels.Channels.newOutputStream(socket))
                .logIn("app", Postgres.PASSWORD, "shop")
                .value("SELECT 1"))
        .isEqualTo("1");
    URI status =
        URI.create("http://127.0.0.1:" + rig.edge.serveStatus(new HostPort("127.0.0.1", 0)));
    assertThat(status.resolve("/ready").toURL().openStream()).hasContent("ready");
    assertThat(status.resolve("/metrics").toURL().openStream())
        .asString(UTF_8)
        .contains("pgquiver_edge_sessions 1\n");
  }
}
