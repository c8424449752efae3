package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.engine.LivePools;
import dev.pgquiver.appliance.engine.TrialResult;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Changes and limits that meet running clients. */
class LiveChangesIT {
  private static final String APP = "{'name':'app','password':'app-secret'}";

  @AutoClose final Rig rig = new Rig();

  /** Makes a role whose password is p, and gives its entry in a pool. */
  private String user(String suffix) {
    rig.direct("CREATE ROLE " + rig.database + suffix + " LOGIN PASSWORD 'p'");
    return "{'name':'" + rig.database + suffix + "','password':'p'}";
  }

  private RawClient logIn(String suffix) {
    return rig.logIn(Way.TCP, rig.database + suffix, "p");
  }

  private void put(String name, String more) {
    rig.engine.apply(rig.engine.config().withPool(name, Postgres.pool(rig.database, 2, more)));
  }

  private String tryPassword(String database, String password) {
    return Attempt.refusal(
        () -> rig.own(RawClient.open(rig.port(Way.TCP))).logIn("app", password, database));
  }

  /** The backend "new" is the database postgres, so that a query can tell the two apart. */
  private static String backends(String oldRole, String newRole) {
    return "'backends':["
        + Postgres.backend("old", Postgres.PORT, oldRole)
        + ","
        + Postgres.backend("new", Postgres.PORT, newRole).replace("}", ",'database':'postgres'}")
        + "]";
  }

  @Test
  void aNamedPoolDropsThePasswordsOfTheWildcardThatMadeIt() {
    put("*", "");
    assertThat(tryPassword(rig.database, "app-secret")).isEqualTo("not refused");
    put(
        rig.database,
        "'serverUser':'"
            + rig.database
            + "s','users':[{'name':'app','password':'new'},"
            + user("s")
            + "]");
    assertThat(tryPassword(rig.database, "app-secret")).isEqualTo("28P01");
    assertThat(tryPassword(rig.database, "new")).isEqualTo("not refused");
  }

  @Test
  void aReplicationConnectionEndsWithItsUser() {
    RawClient client = rig.pool(1, "").connect("replication", "database");
    assertThat(client.value("SELECT 1")).isEqualTo("1");
    rig.pool(1, "'users':[" + user("a") + "]");
    client.awaitHangUp();
    assertThat(rig.pool().clients()).isZero();
  }

  @Test
  void aReplicationConnectionEndsWithASwitchOfPrimary() {
    RawClient client =
        rig.pool(1, backends("primary", "replica")).connect("replication", "database");
    rig.pool(1, backends("replica", "primary"));
    client.awaitHangUp();
    assertThat(rig.pool().clients()).isZero();
  }

  @Test
  void testingAPoolLeavesNoConnection() throws Exception {
    for (int i = 0; i < 3; i++) {
      assertThat(rig.engine.test("shop", Postgres.pool(rig.database, 2, "'minSize':1")))
          .singleElement()
          .matches(TrialResult::ok);
    }
    Thread.sleep(300);
    Attempt.eventually(() -> assertThat(rig.serverConnections()).isZero());
  }

  @Test
  void aRemovedUsersWaitingClientIsToldAndOpensNothing() {
    rig.pool(1, "'users':[" + APP + "," + user("gone") + "]");
    RawClient holder = logIn("gone");
    holder.sql("BEGIN; SELECT 1");
    RawClient waiter = logIn("gone").send(query("SELECT 1"));
    rig.awaitWaiting(1);
    rig.pool(1, "");
    assertThat(waiter.until('E')).containsExactly("E 57P01");
    assertThat(holder.sql("COMMIT")).containsExactly("C COMMIT", "Z I");
    Attempt.eventually(
        () -> assertThat(rig.pool().serverPools()).allMatch(each -> each.open() == 0));
  }

  @Test
  void aWaitingClientFollowsItsUserToAnotherServerLogin() {
    String users = "'users':[" + APP + "," + user("s") + "]";
    rig.pool(1, users).holder();
    RawClient waiter = rig.connect().send(query("SELECT user"));
    rig.awaitWaiting(1);
    rig.pool(1, users + ",'serverUser':'" + rig.database + "s'");
    assertThat(waiter.until('Z')).contains("D " + rig.database + "s");
  }

  @Test
  void twoUsersShareOneSlowConnection() {
    rig.pool(
        2,
        "'maxServerConnections':1,'connectQuery':'SELECT pg_sleep(0.3)','users':["
            + user("a")
            + ","
            + user("b")
            + "]");
    List<CompletableFuture<String>> answers =
        Stream.of("a", "b")
            .map(name -> Attempt.inBackground(() -> logIn(name).value("SELECT 1")))
            .toList();
    assertThat(answers.stream().map(CompletableFuture::join)).containsExactly("1", "1");
  }

  @Test
  void aDrainOutlastsAnEdit() {
    rig.pool(1, backends("primary", "replica")).engine.controls().setDrained("shop", "new", true);
    rig.pool(1, backends("primary", "replica") + ",'connectQuery':'SELECT 1'");
    assertThat(rig.pool().backends.all())
        .map(BackendDatabase::isDrained)
        .containsExactly(false, true);
  }

  @Test
  void aPoolThatTheWildcardMakesInheritsADrain() {
    put("*", backends("primary", "replica"));
    rig.engine.controls().setDrained("*", "new", true);
    assertThat(Postgres.value(rig.port(Way.TCP), rig.database, "SELECT 1")).isEqualTo("1");
    assertThat(LivePools.named(rig.engine, rig.database).backends.all())
        .map(BackendDatabase::isDrained)
        .containsExactly(false, true);
  }

  @Test
  void keptServersAndWaitingClaimsLeaveTheOldPrimary() {
    String mode = ",'mode':'session'";
    RawClient moving = rig.pool(2, backends("primary", "replica") + mode).connect();
    moving.sql("SET app.x = kept");
    RawClient pinned = rig.connect();
    pinned.sql("SELECT pg_advisory_lock(1)");
    RawClient waiter = rig.connect().send(query("SELECT current_database()"));
    rig.awaitWaiting(1);
    rig.pool(2, backends("replica", "primary") + mode);
    assertThat(waiter.until('Z')).contains("D postgres");
    assertThat(moving.value("SELECT current_database(), current_setting('app.x')"))
        .isEqualTo("postgres|kept");
    assertThat(pinned.until('E')).containsExactly("E 57P01");
    assertThat(pinned.lastError.message())
        .contains("advisory lock", "\"old\"", "no longer serves it");
  }

  @Test
  void aFailedCheckIsNoSwitchOfPrimary() throws Exception {
    rig.pool(
        1,
        "'users':["
            + user("a")
            + "],'backends':["
            + Postgres.backend("main", Postgres.PORT, "auto")
            + "]");
    RawClient pinned = logIn("a");
    pinned.sql("CREATE TEMP TABLE mine AS SELECT 7");
    rig.direct("ALTER ROLE " + rig.database + "a NOLOGIN");
    rig.direct(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"
            + " AND application_name = 'pgquiver monitor'");
    Attempt.eventually(() -> assertThat(rig.pool().backends.primary(0)).isNull());
    Thread.sleep(300);
    assertThat(pinned.value("TABLE mine")).isEqualTo("7");
  }

  @Test
  void anEditKeepsTheNewestPasswordThatTheAuthQueryFound() {
    String lookUp = "'authQuery':{'user':'app'}";
    user("a");
    rig.pool(2, lookUp);
    RawClient old = logIn("a");
    rig.direct("ALTER ROLE " + rig.database + "a PASSWORD 'q'");
    rig.pool(3, lookUp).logIn(Way.TCP, rig.database + "a", "q").close();
    rig.pool(4, lookUp).engine.controls().reconnect("shop");
    assertThat(old.value("SELECT 1")).isEqualTo("1");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'earlyBegin':false",
        "'mode':'statement'",
        "'users':[{'name':'app','password':'app-secret','mode':'statement'}]"
      })
  void anEdgeStopsAnsweringBeginForNewClients(String change) throws Exception {
    int edge = rig.pool(2, "").port(Way.EDGE);
    for (int i = 0; i < 2; i++) {
      rig.connect(edge).sql("SELECT 1");
    }
    rig.pool(2, change).pause(List.of("shop"), Duration.ofSeconds(5));
    Thread.sleep(300);
    rig.connect(edge).send(query("BEGIN"));
    rig.awaitWaiting(1);
  }
}
