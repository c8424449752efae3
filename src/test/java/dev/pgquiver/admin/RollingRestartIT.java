package dev.pgquiver.admin;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Ledger;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Served;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Two appliances share a CA and a configuration file, behind one edge. */
class RollingRestartIT {
  @AutoClose final Rig rig = new Rig();

  @Test
  void aRollingRestartFailsNoTransactionAndABadFileChangesNothing() throws Exception {
    rig.direct(Ledger.TABLE);
    String yaml =
        "pools:\n  shop:\n    database: %s\n    size: 3\n    backends: [{name: main, host: 127.0.0.1, port: %d}]\n    users: [{name: app, password: \"${env:SHOP_PASSWORD}\"}]\n"
            .formatted(rig.database, Postgres.PORT);
    Path file = Files.writeString(rig.directory.resolve("pools.yml"), yaml);
    List<Served> appliances =
        Stream.of("one", "two")
            .map(name -> rig.own(new Served(rig.directory.resolve(name))))
            .toList();
    for (Served served : appliances) {
      served.environment.putAll(
          Map.of(
              "PGQUIVER_CONFIG_FILE",
              file.toString(),
              "PGQUIVER_TLS_DIRECTORY",
              rig.directory.toString(),
              "SHOP_PASSWORD",
              Postgres.PASSWORD));
      served.launch();
    }
    appliances.forEach(Served::awaitReady);
    Program edge =
        rig.own(
            Program.jar(
                Map.of(),
                "edge",
                "--server",
                "127.0.0.1:" + appliances.get(0).quicPort,
                "--server",
                "127.0.0.1:" + appliances.get(1).quicPort,
                "--ca",
                rig.trust().ca().toString(),
                "--listen",
                "127.0.0.1:0",
                "--fallback-port",
                "0"));
    int port = Integer.parseInt(edge.awaitOutput("listens on 127.0.0.1:(\\d+)"));
    edge.awaitOutput("(?s)(connected.*connected)");
    Ledger ledger = new Ledger(10, port);
    RawClient idle = rig.connect(port);
    ledger.awaitProgress();
    for (Served served : appliances) {
      assertThat(served.get("/sessions").get("total").asInt()).isBetween(4, 7);
    }
    for (Served served : appliances) {
      served.program.process.destroy();
      assertThat(served.program.finish(0)).doesNotContain("ERROR", "WARN");
      served.start();
      ledger.awaitProgress();
    }
    ledger.stopAndAudit(Postgres.PORT, rig.database);
    assertThat(ledger.failures).isEmpty();
    idle.send(query("SELECT pg_sleep(20)"));
    rig.awaitRunning("pg_sleep");
    idle.cancel();
    assertThat(idle.until('Z')).contains("E 57014");

    Served one = appliances.get(0);
    assertThat(one.http("DELETE", "/api/v1/pools/shop", "").body()).contains("is in charge");
    Files.writeString(file, yaml.replace("size: 3", "size: -3"));
    one.program.awaitOutput("(is not in force: pools.shop.size)");
    assertThat(one.get("/pools/shop").get("size").asInt()).isEqualTo(3);
    Files.writeString(file, yaml.replace("size: 3", "size: 4"));
    Attempt.eventually(() -> assertThat(one.get("/pools/shop").get("size").asInt()).isEqualTo(4));

    RawClient running = rig.connect(one.tcpPort);
    running.sql("BEGIN; SELECT 1");
    one.program.process.destroy();
    Attempt.eventually(
        () ->
            assertThat(one.http("GET", "/actuator/health/readiness", "").statusCode())
                .isEqualTo(503));
    assertThat(running.sql("COMMIT")).containsExactly("C COMMIT", "Z I");
    assertThat(running.until('E')).containsExactly("E 57P01");
  }
}
