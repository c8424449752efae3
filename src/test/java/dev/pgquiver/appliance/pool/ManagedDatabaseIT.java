package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.appliance.engine.BackendSnapshot;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A database that is someone else's: functions withheld, logins refused, and databases that come
 * and go.
 */
class ManagedDatabaseIT {
  @AutoClose final Rig rig = new Rig();

  private static String users(String... names) {
    return Stream.of(names)
        .map(name -> "{'name':'" + name + "','password':'p'}")
        .collect(Collectors.joining(",", "'users':[", "]"));
  }

  private RawClient connect(String database) {
    return rig.own(Postgres.connect(rig.port(Way.TCP), database));
  }

  private static String outside(String sql) {
    return Postgres.value(Postgres.PORT, "postgres", sql);
  }

  @Test
  void withheldWalFunctionsLeaveTheRoleAutoAndListenersAlone() throws Exception {
    String user = rig.role("a", "");
    rig.direct(
        "REVOKE EXECUTE ON FUNCTION pg_current_wal_flush_lsn, pg_last_wal_replay_lsn,"
            + " pg_last_wal_receive_lsn FROM PUBLIC");
    rig.pool(
        1,
        users(user)
            + ",'timeouts':{'healthCheckMs':100},'backends':["
            + Postgres.backend("main", Postgres.PORT, "auto")
            + ","
            + Postgres.backend("gone", 1, "replica")
            + "]");
    RawClient listener = rig.logIn(Way.TCP, user, "p");
    listener.sql("LISTEN news");
    Thread.sleep(400);
    rig.direct("NOTIFY news, 'x'");
    Attempt.eventually(
        () ->
            assertThat(listener.value("SELECT 1") + listener.notifications).isEqualTo("1[news:x]"));
    assertThat(rig.journal.of("backend.fail")).allMatch(event -> event.target().contains("gone"));
  }

  @Test
  void anUnusedPoolLetsGoAndItsClientsDoNotNotice() {
    RawClient client =
        rig.pool(
                2,
                "'minSize':1,'authQuery':{'user':'app'},'timeouts':{'sleepAfterMs':200},'backends':["
                    + Postgres.backend("main", Postgres.PORT, "auto")
                    + "]")
            .connect();
    String user = rig.role("a", "");
    client.sql("SET app.x = kept");
    Runnable asleep =
        () ->
            Attempt.eventually(
                () ->
                    assertThat(List.of(rig.engine.pool("shop").asleep(), rig.serverConnections()))
                        .containsExactly(true, 0));
    asleep.run();
    assertThat(client.value("SHOW app.x")).isEqualTo("kept");
    asleep.run();
    assertThat(rig.logIn(Way.TCP, user, "p").value("SELECT user")).isEqualTo(user);
  }

  @Test
  void aListenerKeepsItsPoolAwake() throws Exception {
    RawClient listener = rig.pool(1, "'timeouts':{'sleepAfterMs':100}").connect();
    listener.sql("LISTEN news");
    Thread.sleep(600);
    assertThat(rig.engine.pool("shop").asleep()).isFalse();
    listener.sql("UNLISTEN *");
    Attempt.eventually(() -> assertThat(rig.serverConnections()).isZero());
  }

  @Test
  void aRefusedUserIsRetriedWithBackOff() throws Exception {
    rig.pool(
        1,
        "'minSize':1,'users':[{'name':'app','password':'app-secret'},{'name':'nobody','password':'x'}]");
    long start = System.nanoTime();
    for (int i = 0; i < 3; i++) {
      assertThat(Attempt.refusal(() -> rig.logIn(Way.TCP, "nobody", "x"))).isEqualTo("28P01");
    }
    Thread.sleep(500);
    assertThat(rig.journal.of("backend.login"))
        .hasSizeBetween(3, 4 + (int) ((System.nanoTime() - start) / 4_000_000_000L));
    assertThat(System.nanoTime() - start)
        .as("the second and third waited")
        .isGreaterThan(1_200_000_000L);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDatabaseIsCopiedRenamedAndDroppedThroughThePool(boolean extended) {
    RawClient admin =
        rig.wildcard(2, "'minSize':1", 0).own(Postgres.connect(rig.port(Way.TCP), rig.database));
    Consumer<String> run =
        sql ->
            assertThat(extended ? admin.ask(parse("", sql), bindAndRun(""), SYNC) : admin.sql(sql))
                .as(sql)
                .noneMatch(reply -> reply.startsWith("E"));
    String made = rig.database + "\u00e4";
    run.accept("CREATE DATABASE " + made);
    RawClient inside = connect(made);
    inside.sql("CREATE TABLE item AS SELECT 7; LISTEN news; UNLISTEN *");
    run.accept("CREATE DATABASE " + made + "copy WITH TEMPLATE = '" + made + "'");
    assertThat(inside.value("TABLE item") + connect(made + "copy").value("TABLE item"))
        .isEqualTo("77");
    run.accept("ALTER DATABASE \"" + made + "copy\" RENAME TO " + made + "moved");
    run.accept("/* bye */ DROP DATABASE IF EXISTS " + made + ";");
    assertThat(Stream.of(made, made + "copy").map(name -> Attempt.refusal(() -> connect(name))))
        .containsOnly("3D000");
  }

  @Test
  void aDropThatIsNotPermittedDisturbsNobody() {
    String stranger = rig.role("a", "");
    rig.wildcard(
        1,
        "'users':[{'name':'app','password':'app-secret'},{'name':'"
            + stranger
            + "','password':'p'}]",
        0);
    RawClient victim = connect(rig.database);
    String pid = victim.value("SELECT pg_backend_pid()");
    RawClient client = rig.own(RawClient.open(rig.port(Way.TCP))).logIn(stranger, "p", "postgres");
    String drop = "DROP DATABASE " + rig.database;
    assertThat(client.value(drop)).isEqualTo("E 42501");
    assertThat(client.value("SELECT pg_sleep(0.35); " + drop)).isEqualTo("E 25001");
    assertThat(
            client.ask(
                parse("", "SELECT pg_sleep(0.35)"),
                bindAndRun(""),
                parse("", drop),
                bindAndRun(""),
                SYNC))
        .anyMatch(reply -> reply.startsWith("E"));
    assertThat(victim.value("SELECT pg_backend_pid()")).isEqualTo(pid);
  }

  @Test
  void aReleasedPoolHoldsOnlyTheConnectionOfItsListeners() {
    RawClient listener = rig.pool(2, "'minSize':2,'authQuery':{'user':'app'}").connect();
    String user = rig.role("a", "");
    listener.sql("LISTEN news");
    rig.pause(List.of("shop"), Duration.ofSeconds(5));
    rig.release(List.of("shop"));
    assertThat(rig.serverConnections()).isOne();
    rig.direct("NOTIFY news, 'paused'");
    assertThat(Attempt.refusal(() -> rig.logIn(Way.TCP, user, "wrong"))).isEqualTo("28P01");
    rig.engine.controls().resume(List.of("shop"));
    rig.connect().sql("NOTIFY news, 'resumed'");
    Attempt.eventually(
        () ->
            assertThat(listener.value("SELECT 1") + listener.notifications)
                .isEqualTo("1[news:paused, news:resumed]"));
    listener.sql("UNLISTEN *");
    rig.pause(List.of("shop"), Duration.ofSeconds(5));
    rig.release(List.of("shop"));
    assertThat(rig.serverConnections()).isZero();
  }

  @Test
  void aReleaseDoesNotWaitForReplication() {
    RawClient standby = rig.pool(1, "").connect("replication", "true");
    rig.pause(List.of("shop"), Duration.ofSeconds(5));
    rig.release(List.of("shop"));
    assertThat(rig.pool().hasFreeConnections()).isFalse();
    assertThat(standby.value("IDENTIFY_SYSTEM")).matches("\\d+\\|1\\|.*");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anOwnerSwapsAndForceDropsDatabasesWhereAnotherRoleIsPooled(boolean extended) {
    String owner = rig.role("o", "CREATEDB");
    rig.wildcard(
        1,
        "'users':[{'name':'app','password':'app-secret'},{'name':'" + owner + "','password':'p'}]",
        0);
    RawClient client = rig.own(RawClient.open(rig.port(Way.TCP))).logIn(owner, "p", "postgres");
    String live = rig.database + "live";
    String next = rig.database + "next";
    RawClient stranger = connect(rig.database);
    String pid = stranger.value("SELECT pg_backend_pid()");
    for (String name : List.of(live, next)) {
      client.sql("CREATE DATABASE " + name);
      connect(name).sql("CREATE TABLE item AS SELECT '" + name + "'");
    }
    String rename = "ALTER DATABASE %s RENAME TO %s;";
    assertThat(client.sql(rename.formatted(live, live + "old") + rename.formatted(next, live)))
        .noneMatch(reply -> reply.startsWith("E"));
    assertThat(connect(live).value("TABLE item")).isEqualTo(next);
    assertThat(
            client.value(rename.formatted(live, next) + rename.formatted(rig.database, "stolen")))
        .isEqualTo("E 42501");
    assertThat(client.value("DROP DATABASE " + rig.database + " WITH (FORCE)"))
        .isEqualTo("E 42501");
    assertThat(stranger.value("SELECT pg_backend_pid()")).isEqualTo(pid);
    assertThat(connect(live).value("TABLE item")).isEqualTo(next);
    String drop = "DROP DATABASE " + live + " WITH (FORCE)";
    assertThat(extended ? client.ask(parse("", drop), bindAndRun(""), SYNC) : client.sql(drop))
        .noneMatch(reply -> reply.startsWith("E"));
    client.sql("DROP DATABASE " + live + "old");
  }

  /** The pool's question about the owner waits for the lock, so the drop is still held back. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aForcedDropThatIsHeldBackCanBeCanceled(boolean extended) {
    RawClient client = rig.pool(1, "").connect();
    String doomed = rig.database + "doomed";
    client.sql("CREATE DATABASE " + doomed);
    RawClient locker = rig.own(Postgres.connect(Postgres.PORT, rig.database));
    locker.sql("BEGIN; LOCK pg_database");
    String drop = "DROP DATABASE " + doomed + " WITH (FORCE)";
    client.send(
        extended ? Messages.join(parse("", drop), bindAndRun(""), SYNC) : Messages.query(drop));
    Attempt.eventually(
        () ->
            assertThat(locker.value("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted"))
                .isEqualTo("t"));
    client.cancel();
    locker.sql("ROLLBACK");
    assertThat(client.until('Z')).contains("E 57014");
    assertThat(client.value("SELECT count(*) FROM pg_database WHERE datname = '" + doomed + "'"))
        .isEqualTo("1");
    assertThat(client.sql(drop)).contains("C DROP DATABASE");
  }

  @Test
  void replicationWakesAPoolAndWaitsForItsPrimary() {
    rig.pool(
        1,
        "'timeouts':{'sleepAfterMs':100},'backends':["
            + Postgres.backend("main", Postgres.PORT, "auto")
            + "]");
    Attempt.eventually(() -> assertThat(rig.engine.pool("shop").asleep()).isTrue());
    assertThat(rig.connect("replication", "true").value("IDENTIFY_SYSTEM"))
        .matches("\\d+\\|1\\|.*");
  }

  @Test
  void aRoleAtItsConnectionLimitKeepsItsPrimary() throws Exception {
    String user = rig.role("a", "");
    String pool =
        users(user) + ",'backends':[" + Postgres.backend("main", Postgres.PORT, "auto") + "]";
    rig.engine.apply(rig.engine.config().withPool("first", Postgres.pool(rig.database, 1, "")));
    Attempt.eventually(
        () ->
            assertThat(rig.engine.pool("first").mainBackend().health())
                .isEqualTo(BackendSnapshot.State.UP));
    rig.engine.apply(rig.engine.config().withPool("shop", Postgres.pool(rig.database, 1, pool)));
    RawClient client = rig.logIn(Way.TCP, user, "p");
    assertThat(client.value("SELECT 1")).isEqualTo("1");
    rig.direct("ALTER ROLE " + user + " CONNECTION LIMIT 1");
    outside(
        "SELECT count(pg_terminate_backend(pid, 1000)) FROM pg_stat_activity WHERE application_name"
            + " = 'pgquiver monitor' AND usename = '"
            + user
            + "'");
    rig.engine.apply(
        rig.engine
            .config()
            .withPool("shop", Postgres.pool(rig.database, 1, pool + ",'timeouts':{'waitMs':500}")));
    Thread.sleep(400);
    assertThat(client.value("SELECT 2")).isEqualTo("2");
  }

  @Test
  void physicalReplicationNeedsNoPoolOfItsOwnUnlessThereAreSeveralServers() {
    Supplier<RawClient> replicate =
        () -> rig.own(Postgres.connect(rig.port(Way.TCP), "replication", "replication", "true"));
    rig.pool(1, "");
    assertThat(replicate.get().value("IDENTIFY_SYSTEM")).matches("\\d+\\|1\\|.*");
    rig.pool(1, "'access':[{'replication':true}]");
    assertThat(
            Stream.of("fa", "OF")
                .map(value -> Attempt.refusal(() -> rig.connect("replication", value))))
        .containsOnly("28000");
    rig.pool(1, "'access':[{'replication':false}]");
    assertThat(Attempt.refusal(replicate::get)).isEqualTo("28000");
    rig.engine.apply(
        rig.engine
            .config()
            .withPool(
                "other",
                Postgres.pool(
                    "x", 1, "'backends':[" + Postgres.backend("main", 1, "primary") + "]")));
    assertThatThrownBy(replicate::get).hasMessageContaining("make a pool named \"replication\"");
  }

  @Test
  void aBackendsOptionsAreEachSessionsDefaults() {
    RawClient client =
        rig.pool(
                1,
                "'backends':["
                    + Postgres.backend("main", Postgres.PORT, "primary")
                        .replace("}", ",'options':'-c work_mem=7MB'}")
                    + "]")
            .connect();
    assertThat(client.value("SET work_mem = 64; RESET work_mem; SHOW work_mem")).isEqualTo("7MB");
  }
}
