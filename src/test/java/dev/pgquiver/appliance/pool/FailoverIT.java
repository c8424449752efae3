package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.backend.Health;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Ledger;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.io.IOException;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A primary and a real standby, which are killed and promoted under load. */
class FailoverIT {
  @AutoClose final Rig rig = new Rig();
  private LocalPostgres first;
  private LocalPostgres second;

  @BeforeEach
  void startCluster() throws IOException {
    first = rig.own(LocalPostgres.create(Postgres.PASSWORD));
    Postgres.value(first.port(), "postgres", Ledger.TABLE);
    second = rig.own(first.createReplica(Postgres.PASSWORD));
  }

  private void pool(String firstRole, String secondRole, String more) {
    rig.pool(
        4,
        "'database':'postgres','timeouts':{'healthCheckMs':100},'backends':["
            + Postgres.backend("first", first.port(), firstRole)
            + ","
            + Postgres.backend("second", second.port(), secondRole)
            + "]"
            + more);
    Attempt.eventually(
        () ->
            assertThat(rig.pool().backends.all())
                .allMatch(target -> target.health().state() == Health.State.UP));
  }

  @Test
  void aSessionReadsFromNoReplicaThatLacksItsCommit() {
    pool("primary", "replica", ",'readRouting':'inferred'");
    String read = "SELECT count(*) || ' ' || pg_is_in_recovery() FROM ledger";
    RawClient writer = rig.connect();
    Postgres.value(second.port(), "postgres", "SELECT pg_wal_replay_pause()");
    writer.sql("INSERT INTO ledger VALUES (0)");
    assertThat(writer.value(read)).isEqualTo("1 false");
    assertThat(rig.connect().value(read)).endsWith(" true");
    Postgres.value(second.port(), "postgres", "SELECT pg_wal_replay_resume()");
    Attempt.eventually(() -> assertThat(writer.value(read)).isEqualTo("1 true"));
  }

  @Test
  void readsGoToTheReplicaAndDoubtfulStatementsDoNot() {
    pool("primary", "replica", ",'readRouting':'declared'");
    RawClient client = rig.connect(rig.port(Rig.Way.EDGE));
    String where = "SELECT pg_is_in_recovery()";
    assertThat(
            Stream.of(
                    where,
                    "BEGIN READ ONLY; " + where + "; COMMIT",
                    "BEGIN READ ONLY; COMMIT; " + where,
                    "BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY; " + where + "; END")
                .map(client::value))
        .containsExactly("f", "t", "f", "f");
    // A session that may have written would stay on the primary for a moment.
    client = rig.connect(rig.port(Rig.Way.EDGE));
    assertThat(
            Stream.of(
                    "START TRANSACTION READ ONLY",
                    where,
                    "COMMIT",
                    "BEGIN",
                    "SET TRANSACTION READ ONLY",
                    where,
                    "COMMIT")
                .map(client::value)
                .collect(joining()))
        .isEqualTo("tt");
    pool("primary", "replica", ",'readRouting':'inferred'");
    client = rig.connect(rig.port(Rig.Way.EDGE));
    assertThat(
            Stream.of(
                    where,
                    where + " FROM pg_class LIMIT 1 FOR SHARE",
                    where + " WHERE txid_current() > 0",
                    "WITH w AS (INSERT INTO ledger VALUES (0)) " + where,
                    "BEGIN; " + where + "; END")
                .map(client::value))
        .containsExactly("t", "f", "f", "f", "f");
    client = rig.connect(rig.port(Rig.Way.EDGE));
    client.send(
        parse("", where),
        bindAndRun(""),
        SYNC,
        parse("", "INSERT INTO ledger VALUES (0)"),
        bindAndRun(""),
        SYNC);
    assertThat(List.of(client.until('Z').get(2), client.until('Z').get(2)))
        .containsExactly("D t", "C INSERT 0 1");
    assertThat(
            Stream.of("SET SERVER ROLE TO 'primary'", where, "SHOW SERVER ROLE").map(client::value))
        .containsExactly("", "f", "primary");
  }

  @Test
  void aLaggingOrDeadReplicaGetsNoReadsAndWritersNeverNotice() throws IOException {
    pool("primary", "replica", ",'readRouting':'inferred','maxReplicaLagMs':1000");
    Ledger ledger = new Ledger(6, rig.port(Rig.Way.EDGE));
    RawClient reader = rig.connect();
    Consumer<String> readsInRecovery =
        wanted ->
            Attempt.eventually(
                () -> assertThat(reader.value("SELECT pg_is_in_recovery()")).isEqualTo(wanted));
    Postgres.value(second.port(), "postgres", "SELECT pg_wal_replay_pause()");
    readsInRecovery.accept("f");
    Postgres.value(second.port(), "postgres", "SELECT pg_wal_replay_resume()");
    readsInRecovery.accept("t");
    second.stop("immediate");
    readsInRecovery.accept("f");
    ledger.awaitProgress();
    ledger.stopAndAudit(first.port(), "postgres");
    assertThat(ledger.failures).isEmpty();
  }

  @Test
  void writesFollowAPromotionAndStopWhenThereAreTwoPrimaries() throws IOException {
    Postgres.value(first.port(), "postgres", "ALTER SYSTEM SET synchronous_standby_names = '*'");
    Postgres.value(first.port(), "postgres", "SELECT pg_reload_conf()");
    Attempt.eventually(
        () ->
            assertThat(
                    Postgres.value(
                        first.port(), "postgres", "SELECT sync_state FROM pg_stat_replication"))
                .isEqualTo("sync"));
    pool("auto", "auto", "");
    Ledger ledger = new Ledger(6, rig.port(Rig.Way.EDGE));
    RawClient idle = rig.connect();
    ledger.awaitProgress();
    first.stop("immediate");
    idle.send(query("SELECT inet_server_port()"));
    Postgres.value(second.port(), "postgres", "SELECT pg_promote()");
    assertThat(idle.until('Z')).contains("D " + second.port());
    ledger.awaitProgress();
    ledger.stopAndAudit(second.port(), "postgres");
    first.start();
    Attempt.eventually(() -> assertThat(idle.value("SELECT 1")).isEqualTo("E 57P03"));
    assertThat(idle.lastError.message()).contains("two primaries");
    rig.engine.controls().setDrained("shop", "first", true);
    assertThat(idle.value("SELECT inet_server_port()")).isEqualTo("" + second.port());
  }
}
