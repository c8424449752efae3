package dev.pgquiver.tools.bench;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Ledger;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Rig;
import dev.pgquiver.transport.HostPort;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class GeneratorIT {
  @AutoClose final Rig rig = new Rig().pool(1, "");

  private Plan plan(int streams, String query, Plan.Protocol protocol) {
    return new Plan(
        new HostPort("localhost", streams == 0 ? rig.engine.tcpPort() : rig.engine.quicPort()),
        2,
        streams,
        false,
        true,
        rig.trust().ca(),
        Postgres.USER,
        Postgres.PASSWORD,
        "shop",
        query,
        protocol,
        false,
        new Schedule(10, 30, 1, 0),
        20);
  }

  private static Results run(Plan plan) {
    return Generator.run(plan, line -> {}, new CompletableFuture<>());
  }

  @Test
  void everyDueQueryRunsAndItsWaitCounts() throws IOException {
    rig.direct(Ledger.TABLE);
    Plan plan =
        plan(
            3, "INSERT INTO ledger SELECT 1 FROM pg_sleep(0.1) WHERE 1 < 2", Plan.Protocol.PREPARE);
    Results results = run(plan);
    assertThat(
            List.of(results.completed(), Long.valueOf(rig.direct("SELECT count(*) FROM ledger"))))
        .containsOnly(20L);
    // One server needs two seconds for what is due in one.
    assertThat(results.meanMs()).isGreaterThan(400);
    Report.write(rig.directory + "/run", plan, results);
    assertThat(rig.directory.resolve("run.html"))
        .content()
        .contains("1 &lt; 2", "<polyline")
        .doesNotContain("http");
    assertThat(rig.directory.resolve("run.csv")).content().startsWith("second,due,completed");
  }

  @Test
  void throughItsOwnEdgeAPrepareCrossesOnlyUntilItIsLearnt() {
    Plan plan =
        new Plan(
            new HostPort("localhost", rig.engine.quicPort()),
            2,
            0,
            true,
            false,
            rig.trust().ca(),
            Postgres.USER,
            Postgres.PASSWORD,
            "shop",
            "SELECT 1",
            Plan.Protocol.PREPARE,
            false,
            new Schedule(20, 20, 2, 0),
            20);
    assertThat(run(plan).summary()).contains("40 queries done, 0 errors");
    assertThat(rig.engine.pools().get(0).traffic().roundTrips())
        .anyMatch(trips -> trips.kind().equals("prepare") && trips.saved() > 0);
  }

  @Test
  void errorsAreCountedApart() {
    assertThat(run(plan(0, "SELECT 1/0", Plan.Protocol.SIMPLE)).summary())
        .contains("0 queries done, 20 errors", "22012");
  }

  @Test
  void aRampIsDueWhereItsIntegralSays() {
    assertThat(new Schedule(100, 300, 10, 0).dueAt(750)).isEqualTo(5_000_000_000L);
    assertThat(new Schedule(100, 300, 10, 2_000).dueAt(750)).isEqualTo(4_000_000_000L);
  }
}
