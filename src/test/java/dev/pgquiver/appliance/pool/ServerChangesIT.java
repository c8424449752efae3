package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Attempt.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Greetings and pings follow a server that is reloaded, promoted or stopped. */
class ServerChangesIT {
  private static final String READ_ONLY = "default_transaction_read_only";

  @AutoClose final Rig rig = new Rig();
  private LocalPostgres server;

  @BeforeEach
  void startServer() throws IOException {
    server = rig.own(LocalPostgres.create(Postgres.PASSWORD));
    assumeTrue(!direct("SHOW server_version").startsWith("13"));
  }

  private String direct(String sql) {
    return Postgres.value(server.port(), "postgres", sql);
  }

  private void pool(LocalPostgres backend, String timeouts) {
    rig.pool(
        1,
        "'database':'postgres','timeouts':{"
            + timeouts
            + "},'backends':["
            + Postgres.backend("main", backend.port(), "primary")
            + "]");
  }

  private RawClient connect(Way way) {
    return rig.connect(rig.port(way));
  }

  private void teachEdge() {
    eventually(
        () -> {
          connect(Way.EDGE).sql("SELECT 1");
          assertThat(rig.edge.counters().localLogins.sum()).isPositive();
        });
  }

  /** No login may come between, since it would bring the edge the news. */
  private void awaitDoubt(Attempt.Step change) {
    var watched = rig.pool().backends.all().get(0).server();
    Object epoch = rig.pool().epoch();
    long before = watched.loginsDoubtedAt();
    Attempt.run(change);
    eventually(() -> assertThat(watched.loginsDoubtedAt()).isNotEqualTo(before));
    eventually(() -> assertThat(rig.pool().epoch()).isNotSameAs(epoch));
    Attempt.run(() -> Thread.sleep(1_000));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "'sleepAfterMs':1500"})
  void theFirstGreetingAfterAReloadFollowsIt(String timeouts) {
    pool(server, timeouts);
    teachEdge();
    RawClient open = connect(Way.TCP);
    open.sql("ALTER DATABASE postgres SET lock_timeout = '9s'");
    assertThat(connect(Way.TCP).value("SHOW lock_timeout")).isEqualTo("9s");
    assertThat(open.value("SHOW lock_timeout")).isEqualTo("0");
    eventually(() -> assertThat(rig.pool().isAsleep()).isEqualTo(!timeouts.isEmpty()));
    direct("ALTER SYSTEM SET " + READ_ONLY + " = on");
    awaitDoubt(() -> direct("SELECT pg_reload_conf()"));

    assertThat(connect(Way.EDGE).status).containsEntry(READ_ONLY, "on");
    assertThat(connect(Way.TCP).status).containsEntry(READ_ONLY, "on");
    assertThat(open.value("SHOW " + READ_ONLY)).isEqualTo("on");
    assertThat(open.status).containsEntry(READ_ONLY, "on");
  }

  @Test
  void aGreetingFollowsAReloadWhileAllServersAreBusy() {
    pool(server, "");
    rig.holder();
    direct("ALTER SYSTEM SET " + READ_ONLY + " = on");
    awaitDoubt(() -> direct("SELECT pg_reload_conf()"));
    assertThat(connect(Way.TCP).status).containsEntry(READ_ONLY, "on");
  }

  @Test
  void anOpenSessionKeepsAReloadedValueWhenANewDefaultHidesIt() {
    pool(server, "");
    RawClient open = connect(Way.TCP);
    LoginCheck check = rig.pool().serverPools().findAny().orElseThrow().checks.plain;
    direct("ALTER SYSTEM SET work_mem = '6MB'");
    awaitDoubt(() -> direct("SELECT pg_reload_conf()"));
    long reloadedAt = rig.pool().backends.all().get(0).server().reloadedAt();
    eventually(() -> assertThat(check.isOlderThan(reloadedAt)).isFalse());

    open.sql("ALTER DATABASE postgres SET work_mem = '7MB'");
    assertThat(connect(Way.TCP).value("SHOW work_mem")).isEqualTo("7MB");
    assertThat(open.value("SHOW work_mem")).isEqualTo("6MB");
  }

  @Test
  void theFirstGreetingAfterANewDefaultFollowsIt() {
    pool(server, "");
    teachEdge();
    awaitDoubt(() -> direct("ALTER DATABASE postgres SET " + READ_ONLY + " = on"));
    assertThat(connect(Way.EDGE).status).containsEntry(READ_ONLY, "on");
  }

  @Test
  void theFirstGreetingAfterAPromotionFollowsIt() throws IOException {
    LocalPostgres standby = rig.own(server.createReplica(Postgres.PASSWORD));
    pool(standby, "");
    teachEdge();
    assertThat(connect(Way.EDGE).status).containsEntry("in_hot_standby", "on");
    awaitDoubt(() -> Postgres.value(standby.port(), "postgres", "SELECT pg_promote()"));

    assertThat(connect(Way.EDGE).status).containsEntry("in_hot_standby", "off");
    assertThat(connect(Way.TCP).status).containsEntry("in_hot_standby", "off");
  }

  @ParameterizedTest
  @EnumSource
  void aPingFailsInAnOutageAndNotInAPause(Way way) throws IOException {
    pool(server, "'waitMs':1000");
    RawClient client = connect(way);
    client.sql("SELECT 1");
    RawClient inTransaction = connect(way);
    inTransaction.sql("BEGIN");
    server.stop("fast");

    eventually(() -> assertThat(client.value("")).isEqualTo("E 08001"));
    assertThat(client.value("-- ping")).isEqualTo("E 08001");
    assertThat(inTransaction.value("")).isEqualTo("E 08001");
    assertThat(connect(way).value("")).isEqualTo("E 08001");
    rig.pause(List.of("shop"), Duration.ofSeconds(10));
    eventually(() -> assertThat(rig.pool().isDown()).isFalse());
    assertThat(client.sql("")).containsExactly("I", "Z I");

    server.start();
    rig.engine.controls().resume(List.of("shop"));
    eventually(() -> assertThat(client.value("SELECT 1")).isEqualTo("1"));
  }

  @Test
  void aPingFailsOnceATenantsDatabaseIsDropped() {
    String tenant = Postgres.newDatabase();
    rig.wildcard(1, "", 0);
    RawClient client = rig.own(Postgres.connect(rig.port(Way.TCP), tenant));
    client.sql("SELECT 1");
    rig.direct("DROP DATABASE " + tenant + " WITH (FORCE)");
    eventually(() -> assertThat(client.value("")).isEqualTo("E 3D000"));
  }
}
