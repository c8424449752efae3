package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.appliance.engine.BackendSnapshot;
import dev.pgquiver.appliance.engine.BudgetSnapshot;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Many databases, and many users, on one server. */
class TenantsIT {
  @AutoClose final Rig rig = new Rig();

  /** The same database under other names would not be told apart, so these are real. */
  private static final List<String> TENANTS =
      Stream.generate(Postgres::newDatabase).limit(6).toList();

  private RawClient connect(String user, String database) {
    return rig.own(RawClient.open(rig.port(Way.TCP))).logIn(user, "p", database);
  }

  private String tenant(int budget, String roleOptions, String more) {
    String user = rig.role("t", roleOptions);
    rig.wildcard(3, "'users':[{'name':'" + user + "','password':'p'}]" + more, budget);
    return user;
  }

  private String count(String user, String condition) {
    return rig.direct(
        "SELECT count(*) FROM pg_stat_activity WHERE usename = '" + user + "' AND " + condition);
  }

  /** The role's own limit makes the server refuse any connection beyond the budget. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 5})
  void busyTenantsAreAllServedWithinTheBudget(int budget) {
    String user = tenant(budget, "CONNECTION LIMIT " + budget, "");
    List<CompletableFuture<List<String>>> answers =
        Stream.concat(TENANTS.stream(), TENANTS.stream().limit(2))
            .map(
                database ->
                    Attempt.inBackground(
                        () -> {
                          RawClient client = connect(user, database);
                          return Stream.generate(
                                  () ->
                                      client.value(
                                          "SELECT current_database() = '"
                                              + database
                                              + "', pg_sleep(0.005)"))
                              .limit(8)
                              .toList();
                        }))
            .toList();
    assertThat(answers.stream().flatMap(each -> each.join().stream())).containsOnly("t|");
    assertThat(rig.journal.events)
        .as("refusals by the server")
        .noneMatch(event -> event.action().startsWith("backend."));
  }

  @Test
  void aBusyPoolGrowsIntoWhatOthersLeaveIdleAndAFullBudgetIsNamed() {
    String user = tenant(4, "", ",'timeouts':{'waitMs':600}");
    List<RawClient> others =
        TENANTS.stream().limit(3).map(database -> connect(user, database)).toList();
    others.forEach(client -> client.sql("SELECT 1"));
    for (int i = 0; i < 3; i++) {
      assertThat(connect(user, TENANTS.get(5)).value("BEGIN; SELECT 1")).isEqualTo("1");
    }
    assertThat(others.get(0).value("SELECT 1")).isEqualTo("E 53300");
    assertThat(others.get(0).lastError.message()).contains("all 4 connections", "maxConnections");
    assertThat(rig.engine.budgets()).extracting(BudgetSnapshot::connections).containsExactly(4);
    assertThat(rig.engine.pools())
        .allMatch(pool -> pool.mainBackend().health() == BackendSnapshot.State.UP);
  }

  @Test
  void listenersLeaveRoomForQueries() {
    String user = tenant(4, "", "");
    List<RawClient> listeners =
        TENANTS.stream().limit(2).map(database -> connect(user, database)).toList();
    listeners.forEach(client -> client.sql("LISTEN news"));
    RawClient late = connect(user, TENANTS.get(2));
    late.send(query("LISTEN news"));
    assertThat(late.until('E')).contains("E 53300");
    assertThat(late.lastError.message()).contains("only 2 such");
    assertThat(connect(user, TENANTS.get(3)).value("SELECT 1")).isEqualTo("1");
    listeners.get(0).sql("UNLISTEN *");
    Attempt.eventually(
        () -> {
          RawClient again = connect(user, TENANTS.get(2));
          again.sql("LISTEN news");
          assertThatNoException()
              .isThrownBy(() -> assertThat(again.value("SELECT 1")).isEqualTo("1"));
        });
  }

  @Test
  void aServerWithoutABudgetThatIsFullStillServesEveryTenant() throws IOException {
    LocalPostgres small = rig.own(LocalPostgres.create(Postgres.PASSWORD));
    TENANTS.forEach(name -> Postgres.value(small.port(), "postgres", "CREATE DATABASE " + name));
    small.configure("max_connections = 4\nsuperuser_reserved_connections = 0");
    small.stop("fast");
    small.start();
    rig.wildcard(
        2,
        "'database':'postgres','backends':["
            + Postgres.backend("main", small.port(), "primary")
            + "]",
        0);
    assertThat(TENANTS)
        .allMatch(
            name ->
                Postgres.value(rig.port(Way.TCP), name, "SELECT current_database()").equals(name));
  }

  @Test
  void oneConnectionChecksAServerForAllItsPools() {
    String user = rig.role("t", "");
    String login =
        "'backends':["
            + Postgres.backend("main", Postgres.PORT, "auto")
            + "],'users':[{'name':'"
            + user
            + "','password':'%s'}]";
    rig.direct("ALTER DATABASE " + rig.database + " SET default_transaction_read_only = on");
    Config config =
        Config.EMPTY
            .withPool("a refused one", Postgres.pool(rig.database, 1, login.formatted("wrong")))
            .withPool("z", Postgres.pool(rig.database, 1, login.formatted("p")));
    for (String name : TENANTS) {
      config = config.withPool(name, Postgres.pool(name, 1, login.formatted("p")));
    }
    rig.engine.apply(config);
    Attempt.eventually(
        () -> {
          assertThat(
                  rig.engine.pools().stream()
                      .map(PoolSnapshot::mainBackend)
                      .map(backend -> backend.health() + " " + backend.readOnly()))
              .containsExactly(
                  "UNKNOWN false",
                  "UP false",
                  "UP false",
                  "UP false",
                  "UP false",
                  "UP false",
                  "UP false",
                  "UP true");
          assertThat(count(user, "true")).isEqualTo("1");
        });
  }

  @Test
  void allPoolsOfAServerSeeItGoAndComeBack() throws IOException {
    LocalPostgres server = rig.own(LocalPostgres.create(Postgres.PASSWORD));
    PoolConfig pool =
        Postgres.pool(
            "postgres", 1, "'backends':[" + Postgres.backend("main", server.port(), "auto") + "]");
    rig.engine.apply(Config.EMPTY.withPools(Map.of("a", pool, "b", pool, "*", pool)));
    RawClient client = rig.own(Postgres.connect(rig.port(Way.TCP), "template1"));
    Consumer<BackendSnapshot.State> allAre =
        state ->
            Attempt.eventually(
                () ->
                    assertThat(rig.engine.pools())
                        .hasSize(4)
                        .allMatch(each -> each.mainBackend().health() == state));
    allAre.accept(BackendSnapshot.State.UP);
    server.stop("immediate");
    allAre.accept(BackendSnapshot.State.DOWN);
    server.start();
    allAre.accept(BackendSnapshot.State.UP);
    assertThat(client.value("SELECT 1")).isEqualTo("1");
  }

  @Test
  void aMistypedDatabaseMakesNoPool() {
    String user = tenant(0, "", "");
    connect(user, TENANTS.get(0));
    assertThat(Attempt.refusal(() -> connect(user, "mistyped"))).isEqualTo("3D000");
    assertThat(rig.engine.pools().stream().map(pool -> pool.name() + " " + pool.fromWildcard()))
        .containsExactly("* false", TENANTS.get(0) + " true");
    assertThat(rig.journal.events).extracting(Event::action).containsOnly("login");
  }

  @Test
  void theAuthQueryCanRunInEachClientsDatabase() {
    String user = rig.role("t", "");
    rig.wildcard(
        1,
        "'authQuery':{'user':'app','perDatabase':true,'query':'SELECT rolname, rolpassword FROM"
            + " pg_authid WHERE rolname = $1 AND current_database() <> $$"
            + TENANTS.get(1)
            + "$$'}",
        0);
    assertThat(
            Stream.of(TENANTS.get(0), TENANTS.get(1), "mistyped")
                .map(name -> Attempt.refusal(() -> connect(user, name))))
        .containsExactly("not refused", "28P01", "3D000");
  }

  @ParameterizedTest
  @ValueSource(strings = {"size", "maxServerConnections"})
  void aUsersCapAndWaitLimitHoldBehindAServerUser(String cap) {
    rig.pool(
        5,
        "'serverUser':'app','users':[{'name':'app','password':'app-secret'},{'name':'t','password':'p','"
            + cap
            + "':2,'timeouts':{'waitMs':500}}],'backends':["
            + Postgres.backend("main", Postgres.PORT, "primary")
            + ","
            + Postgres.backend("gone", 1, "replica")
            + "]");
    List<RawClient> clients = Stream.generate(() -> connect("t", "shop")).limit(6).toList();
    clients.subList(0, 2).forEach(client -> client.sql("BEGIN; SELECT 1"));
    assertThat(rig.connect().value("SELECT 1")).isEqualTo("1");
    assertThat(clients.get(2).value("SELECT 1")).isEqualTo("E 53300");
    assertThat(clients.get(2).lastError.message()).contains("user \"t\"", "500 ms");
    clients.get(2).send(query("SELECT 1"));
    rig.awaitWaiting(1);
    clients.get(2).cancel();
    clients.get(0).close();
    clients.subList(3, 6).forEach(client -> client.send(query("SELECT 1")));
    assertThat(clients.subList(3, 6)).allMatch(client -> client.until('Z').contains("D 1"));
  }

  @Test
  void aUserHasItsOwnTimeoutsEvenIfTheAuthQueryHasItsPassword() {
    String user = rig.role("t", "");
    RawClient other =
        rig.pool(
                2,
                "'authQuery':{'user':'app'},'users':[{'name':'app','password':'app-secret'},{'name':'"
                    + user
                    + "','timeouts':{'queryMs':100,'clientIdleMs':600}}]")
            .connect();
    RawClient client = connect(user, "shop");
    assertThat(client.value("SELECT pg_sleep(10)")).isEqualTo("E 57014");
    assertThat(other.value("SELECT 1 FROM pg_sleep(0.3)")).isEqualTo("1");
    assertThat(client.until('E')).containsExactly("E 57P05");
    assertThat(client.lastError.message()).contains("clientIdleMs");
    assertThat(other.value("SELECT 1")).isEqualTo("1");
  }

  @ParameterizedTest
  @EnumSource
  void aDisabledUserFinishesItsTransactionAndIsThenTurnedAway(Way way) {
    String users =
        "'serverUser':'app','users':[{'name':'app','password':'app-secret'},{'name':'t','password':'p','disabled':%s}]";
    RawClient client = rig.pool(2, users.formatted(false)).logIn(way, "t", "p");
    client.sql("BEGIN; SELECT 1");
    rig.pool(2, users.formatted(true));
    assertThat(client.sql("COMMIT")).containsExactly("C COMMIT", "Z I");
    assertThat(client.until('E')).containsExactly("E 57P01");
    Attempt.eventually(
        () ->
            assertThatThrownBy(() -> rig.logIn(way, "t", "p")).hasMessageContaining("is disabled"));
  }

  @Test
  void theMinimumCanWaitForAUsersFirstClient() {
    String user = rig.role("t", "");
    rig.pool(
            3,
            "'minSize':2,'minSizeNeedsClients':true,'users':[{'name':'app','password':'app-secret'},{'name':'"
                + user
                + "','password':'p'}]")
        .connect();
    Attempt.eventually(() -> assertThat(rig.pool().servers()).hasSize(2));
    assertThat(count(user, "true")).isEqualTo("0");
  }
}
