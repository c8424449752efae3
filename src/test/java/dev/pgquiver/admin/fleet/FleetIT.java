package dev.pgquiver.admin.fleet;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.admin.store.Backups;
import dev.pgquiver.admin.store.SnapshotStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.store.StoreAddress;
import dev.pgquiver.admin.store.Vault;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Ledger;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Served;
import dev.pgquiver.support.Visitor;
import dev.pgquiver.tools.demo.LocalPostgres;
import io.netty.buffer.ByteBufUtil;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.util.FileSystemUtils;
import tools.jackson.databind.JsonNode;

/**
 * Two appliances are managed as one, whatever becomes of either, of their link or of their store.
 */
@org.junit.jupiter.api.Tag("fleet")
class FleetIT {
  @AutoClose static TwoAppliances fleet;
  private static Served a;
  private static Served b;

  @BeforeAll
  static void start() throws IOException {
    fleet = new TwoAppliances();
    a = fleet.a;
    b = fleet.b;
  }

  @BeforeEach
  void reset() {
    fleet.cut(false);
    fleet.awaitStates("up", "up");
    Attempt.eventually(() -> b.api("PUT", "/config", Config.EMPTY));
    Attempt.eventually(() -> a.api("PUT", "/pools/shop", fleet.pool(4)));
    Attempt.eventually(() -> assertThat(b.get("/problems").get("items")).isEmpty());
  }

  private static RawClient client(Served served, String application) {
    return Postgres.connect(served.tcpPort, "shop", "application_name", application);
  }

  @Test
  void oneApplianceShowsAndStrikesWhatRunsOnTheOther() {
    try (RawClient root = client(a, "root");
        RawClient waiter = client(b, "waiter")) {
      root.sql("BEGIN; SELECT pg_advisory_xact_lock(77)");
      waiter.send(Messages.query("SELECT pg_advisory_xact_lock(77)"));
      String holder = "/sessions/" + a.get("/sessions?application=roo").at("/items/0/id");
      Attempt.eventually(() -> assertThat(a.get(holder).get("blocks")).hasSize(1));
      String session = "/sessions/" + a.get(holder).at("/blocks/0");
      long statement = a.get(session).get("statementId").asLong();
      assertThat(a.http("POST", "/api/v1/pools/shop/pause?timeoutSeconds=0", "").statusCode())
          .isEqualTo(409);
      assertThat(a.get("/pools/shop/status").get("pauseWaitsFor").asInt()).isEqualTo(2);
      a.api("POST", "/pools/shop/resume", "");
      String cancel = session + "/cancel?statementId=";
      assertThat(a.http("POST", "/api/v1" + cancel + (statement - 1), "").statusCode())
          .isEqualTo(409);
      a.api("POST", cancel + statement, "");
      assertThat(waiter.until('Z')).contains("E 57014");
      try (RawClient console =
          RawClient.open(b.tcpPort).logIn("admin", Served.ADMIN_PASSWORD, "pgbouncer")) {
        assertThat(console.sql("SHOW CLIENTS").get(0)).endsWith(" id:20");
      }
      a.api("DELETE", "/sessions?application=wait", "");
      assertThat(a.get("/events?actor=admin&action=session.end").at("/items/0/detail").asString())
          .endsWith("1 of user \"app\", application \"waiter\", from 127.0.0.1");
    }
  }

  @Test
  void aChangeIsInForceOnBothWhenItIsAnsweredAndAStaleOneIsRefused() {
    String etag =
        b.http("GET", "/api/v1/pools/shop", "").headers().firstValue("ETag").orElseThrow();
    a.api("PUT", "/pools/shop", fleet.pool(7));
    assertThat(b.get("/pools/shop").get("size").asInt()).isEqualTo(7);
    assertThat(
            b.http("PUT", "/api/v1/pools/shop", Documents.write(fleet.pool(8)), "If-Match", etag)
                .statusCode())
        .isEqualTo(412);
    assertThat(b.get("/revisions")).isEqualTo(a.get("/revisions"));
    assertThat(b.data.resolve("tls/ca.crt")).hasSameBinaryContentAs(a.data.resolve("tls/ca.crt"));
  }

  @Test
  void aLoginInTheBrowserHoldsAtBothUntilItsAccountGoes() {
    b.api("PUT", "/accounts/ann", Map.of("role", "viewer", "password", "a-long-secret"));
    Visitor atA = new Visitor(a).logIn("ann", "a-long-secret");
    Visitor atB = atA.at(b);
    for (String page :
        List.of(
            "/",
            "/appliances",
            "/pools/shop",
            "/sessions?appliance=a",
            "/connections",
            "/usage",
            "/slow",
            "/events")) {
      assertThat(atB.get(page).body()).as(page).contains("Log out");
    }
    atB.post("/logout", "");
    assertThat(atA.isLoggedIn()).isFalse();
    assertThat(atA.logIn("ann", "a-long-secret").isLoggedIn()).isTrue();
    a.api("DELETE", "/accounts/ann", "");
    assertThat(atB.isLoggedIn()).isFalse();
  }

  @Test
  void eitherShowsCancelsAndEndsTheSessionsOfBoth() {
    try (RawClient holder = client(a, "holder");
        RawClient waiter = client(b, "waiter")) {
      holder.sql("BEGIN; SELECT pg_advisory_xact_lock(1)");
      waiter.send(query("SELECT pg_advisory_xact_lock(1)"));
      long holderId = b.get("/sessions?appliance=a").at("/items/0/id").asLong();
      Attempt.eventually(
          () ->
              assertThat(
                      a.get("/sessions?applicationName=waiter").at("/items/0/blockedBy/0").asLong())
                  .isEqualTo(holderId));
      assertThat(b.get("/sessions").findValuesAsString("appliance"))
          .containsExactlyInAnyOrder("a", "b");
      assertThat(a.http("GET", "/api/v1/problems?appliance=c", "").statusCode()).isEqualTo(404);
      waiter.cancelAt(a.tcpPort);
      assertThat(waiter.until('Z')).contains("E 57014");
      Attempt.eventually(
          () ->
              assertThat(a.get("/usage?pool=shop&by=application").findValuesAsString("key"))
                  .contains("holder", "waiter"));
      assertThat(a.get("/usage?pool=shop&by=application&appliance=b").findValuesAsString("key"))
          .contains("waiter")
          .doesNotContain("holder");
      b.api("DELETE", "/sessions/" + holderId, "");
      assertThat(holder.until('E')).containsExactly("E 57P01");
    }
  }

  @Test
  void aSwitchoverOfTheServerThatHoldsTheStoreFailsNoTransaction() throws IOException {
    fleet.direct(Ledger.TABLE);
    String backends =
        Postgres.backend("old", fleet.primary.port(), "auto")
            + ","
            + Postgres.backend("new", fleet.standby.port(), "auto");
    a.api(
        "PUT",
        "/pools/shop",
        Postgres.pool(
            "postgres", 3, "'timeouts':{'healthCheckMs':300},'backends':[" + backends + "]"));
    List<Ledger> ledgers =
        List.of(new Ledger(4, a.tcpPort, 0), new Ledger(4, fleet.edgeTo(b), 1_000_000));
    ledgers.forEach(Ledger::awaitProgress);
    String server = "/servers/127.0.0.1:" + fleet.primary.port();
    a.api("POST", server + "/pause", "");
    fleet.primary.stop("fast");
    assertThat(b.http("DELETE", "/api/v1/pools/shop", "").statusCode()).isEqualTo(503);
    fleet.primary = fleet.standby;
    fleet.direct("SELECT pg_promote()");
    b.api("POST", server + "/resume", "");
    for (Ledger ledger : ledgers) {
      ledger.awaitProgress();
      ledger.stopAndAudit(fleet.primary.port(), "postgres");
      assertThat(ledger.failures).isEmpty();
    }
    Attempt.eventually(
        () ->
            assertThat(b.get("/events?action=pool.resume").findValuesAsString("appliance"))
                .contains("b"));
  }

  @Test
  void noAnsweredChangeIsLostToAKillOrACut() throws InterruptedException {
    Set<String> answered = ConcurrentHashMap.newKeySet();
    AtomicBoolean writing = new AtomicBoolean(true);
    List<CompletableFuture<Boolean>> writers =
        fleet.both().stream()
            .map(served -> Attempt.inBackground(() -> addPools(served, writing, answered)))
            .toList();
    Runnable progress =
        () -> {
          int before = answered.size();
          Attempt.eventually(() -> assertThat(answered).hasSizeGreaterThan(before + 5));
        };
    progress.run();
    fleet.cut(true);
    fleet.awaitStates("up", "silent");
    HttpResponse<String> reply =
        a.http("PUT", "/api/v1/pools/shop", Documents.write(fleet.pool(9)));
    assertThat(reply.headers().allValues("Pgquiver-Silent")).containsExactly("b");
    assertThat(reply.body()).contains("\"silent\":[\"b\"]");
    assertThat(a.get("/problems").findValuesAsString("kind")).contains("appliance_silent");
    progress.run();
    b.program.kill();
    progress.run();
    fleet.cut(false);
    FileSystemUtils.deleteRecursively(b.data.toFile());
    writing.set(false);
    writers.forEach(CompletableFuture::join);
    b.start();
    assertThat(b.get("/config")).isEqualTo(a.get("/config"));
    assertThat(b.get("/config").get("pools").propertyNames()).containsAll(answered);
  }

  private static boolean addPools(Served served, AtomicBoolean writing, Set<String> answered)
      throws InterruptedException {
    String pool = Documents.write(Postgres.pool("postgres", 1, ""));
    for (int n = 0; writing.get(); n++) {
      String name = served.environment.get("PGQUIVER_NAME") + n;
      try {
        if (served.http("PUT", "/api/v1/pools/" + name, pool).statusCode() < 300) {
          answered.add(name);
        }
      } catch (IllegalStateException killed) {
        return false;
      }
      Thread.sleep(150);
    }
    return true;
  }

  @Test
  void anEdgeLearnsOfDdlThroughTheOtherApplianceEvenWhenThatIsCutOff() {
    fleet.direct("CREATE TABLE item AS SELECT 1 AS n");
    try (RawClient reader = Postgres.connect(fleet.edgeTo(b), "shop");
        RawClient migrator = client(a, "migrator")) {
      for (boolean cut : List.of(false, true)) {
        for (int i = 0; i < 3; i++) {
          reader.ask(parse("", "SELECT * FROM item"), describe(""), SYNC);
        }
        fleet.cut(cut);
        assertThat(migrator.sql("ALTER TABLE item RENAME " + (cut ? "m TO last" : "n TO m")))
            .contains("C ALTER TABLE");
        try (RawClient direct = Postgres.connect(fleet.primary.port(), "postgres")) {
          assertThat(description(reader)).isEqualTo(description(direct));
        }
      }
    }
  }

  @Test
  void anEdgesCacheHearsOfAWriteThroughTheOtherAppliance() {
    fleet.direct(
        "CREATE TABLE price AS SELECT 0 AS n; ALTER TABLE price REPLICA IDENTITY FULL;"
            + " CREATE PUBLICATION cached FOR TABLE price");
    a.api("PUT", "/pools/shop", fleet.pool(4, ",'cache':{'publication':'cached','user':'app'}"));
    int edge = fleet.edgeTo(a, b);
    List<RawClient> clients =
        IntStream.range(0, 4)
            .mapToObj(each -> fleet.rig.own(Postgres.connect(edge, "shop")))
            .toList();
    int price = 0;
    for (RawClient writer : clients) {
      long hits = fleet.rig.edge.readCache().hits.sum();
      Attempt.eventually(
          () -> {
            clients.forEach(reader -> reader.sql("TABLE price"));
            assertThat(fleet.rig.edge.readCache().hits.sum()).isGreaterThan(hits + 4);
          });
      writer.sql("UPDATE price SET n = " + ++price);
      assertThat(clients.stream().map(reader -> reader.value("TABLE price")))
          .containsOnly("" + price);
    }
    assertThat(a.get("/sessions").findValuesAsString("appliance")).contains("a", "b");
    clients.forEach(RawClient::close);
    a.api("PUT", "/pools/shop", fleet.pool(4));
  }

  private static String description(RawClient client) {
    client.send(parse("", "SELECT * FROM item"), describe(""), SYNC);
    StringBuilder seen = new StringBuilder();
    for (RawClient.Reply reply = client.read(); reply.type() != 'Z'; reply = client.read()) {
      seen.append(reply.type()).append(ByteBufUtil.hexDump(reply.body()));
    }
    return seen.toString();
  }

  @Test
  void withoutTheStoreAnApplianceRestartsIntoAPauseAndTokensStillWork() throws IOException {
    String token =
        a.api("POST", "/tokens", Map.of("name", "oncall", "role", "operator"))
            .get("token")
            .asString();
    fleet.primary.stop("immediate");
    b.program.kill();
    a.api("POST", "/pools/shop/pause", "");
    b.start();
    assertThat(b.get("/pools/shop/status?appliance=b").get("paused").asBoolean()).isTrue();
    assertThat(new Visitor(b).logIn("admin", Served.ADMIN_PASSWORD).at(a).isLoggedIn()).isTrue();
    assertThat(
            b.http("POST", "/api/v1/pools/shop/resume", "", "Authorization", "Bearer " + token)
                .statusCode())
        .isBetween(200, 299);
    assertThat(a.get("/pools/shop/status?appliance=a").get("paused").asBoolean()).isFalse();
    assertThat(b.get("/problems").findValuesAsString("kind")).contains("store");
    assertThat(b.http("DELETE", "/api/v1/pools/shop", "").statusCode()).isEqualTo(503);
    fleet.primary.start();
    Attempt.eventually(() -> b.api("PUT", "/pools/shop", fleet.pool(2)));
    assertThat(b.program.output()).doesNotContain("ERROR", Postgres.PASSWORD);
  }

  @Test
  void anEmptiedStoreIsFilledAgainAndASecondOneStopsChanges() {
    fleet.direct("DROP SCHEMA pgquiver CASCADE");
    Attempt.eventually(() -> a.api("PUT", "/pools/more", fleet.pool(1)));
    assertThat(b.get("/config").get("pools").propertyNames())
        .containsExactlyInAnyOrder("more", "shop");
    String right =
        b.environment.put(
            "PGQUIVER_STORE_URL", Postgres.url(Postgres.newDatabase(), Postgres.PORT));
    b.program.kill();
    b.start();
    for (Served served : fleet.both()) {
      Attempt.eventually(
          () -> assertThat(served.get("/problems").toString()).contains("uses another database"));
      assertThat(served.http("DELETE", "/api/v1/pools/more", "").statusCode()).isEqualTo(503);
    }
    b.environment.put("PGQUIVER_STORE_URL", right);
    b.program.kill();
    b.start();
  }

  @Test
  void aFirstStartNamesAWrongKeyAndAStoreThatIsAway() {
    Served stranger = fleet.member("c", a.environment.get("PGQUIVER_STORE_URL"));
    stranger.environment.put("PGQUIVER_SECRET_KEY", "not the key of this fleet");
    assertThat(stranger.launch().finish(1)).hasLineCount(1).contains("PGQUIVER_SECRET_KEY");
    stranger.environment.put(
        "PGQUIVER_STORE_URL", Postgres.url("postgres", LocalPostgres.freePort(0)));
    assertThat(stranger.launch().finish(1))
        .hasLineCount(1)
        .contains("first start", "PGQUIVER_STORE_URL")
        .doesNotContain(Postgres.PASSWORD);
    fleet.awaitStates("up", "up");
  }

  @Test
  void aBackupOpensOnH2AndInAnotherDatabaseWithTheAuthority(@TempDir Path scratch)
      throws IOException {
    Path backup = scratch.resolve("backup.zip");
    b.send("GET", "/api/v1/backup", "", HttpResponse.BodyHandlers.ofFile(backup));
    Backups.restore(backup, scratch.resolve("lone"));
    assertThat(scratch.resolve("lone/tls/ca.key"))
        .hasSameBinaryContentAs(a.data.resolve("tls/ca.key"));
    StoreAddress other = StoreAddress.ofUrl(Postgres.url(Postgres.newDatabase(), Postgres.PORT));
    assertThat(Backups.restore(backup, other, TwoAppliances.KEY)).as("has the authority").isTrue();
    for (StoreAddress address : List.of(StoreAddress.inDirectory(scratch.resolve("lone")), other)) {
      try (Store store = new Store(address, new Vault(TwoAppliances.KEY))) {
        SnapshotStore snapshots = new SnapshotStore(store);
        assertThat(snapshots.load(null).config().pools())
            .containsExactly(Map.entry("shop", fleet.pool(4)));
        assertThat(snapshots.revisions(0, 1).total())
            .isEqualTo(a.get("/revisions").get("total").asInt());
      }
    }
    org.assertj.core.api.Assertions.assertThatThrownBy(
            () -> Backups.restore(backup, other, TwoAppliances.KEY))
        .hasMessageContaining("is in use");
  }

  @Test
  void aRuleHoldsOnBothAndALimitIsOneForTheFleet() {
    try (RawClient atA = client(a, "reports");
        RawClient atB = client(b, "reports")) {
      a.api("PUT", "/pools/shop/rules/r", Map.of("applicationName", "reports", "action", "deny"));
      assertThat(List.of(atB.value("SELECT 1"), atA.value("SELECT 1"))).containsOnly("E 42501");
      assertThat(b.get("/pools/shop/rules/r").get("matched").asInt()).isEqualTo(2);

      b.api(
          "PUT",
          "/pools/shop/rules/r",
          Map.of("applicationName", "reports", "action", "limit", "maxServers", 1));
      atA.sql("BEGIN; SELECT 1");
      atB.send(query("SELECT 2"));
      Attempt.during(
          Duration.ofSeconds(4),
          () -> {
            JsonNode rule = a.get("/pools/shop/rules/r");
            assertThat(List.of(rule.get("servers").asInt(), rule.get("waiting").asInt()))
                .containsExactly(1, 1);
          });
      atA.sql("COMMIT");
      assertThat(atB.until('Z')).contains("D 2");
    }
  }
}
