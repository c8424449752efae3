package dev.pgquiver.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.admin.store.Sample;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Served;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Rules over REST, and what a restart leaves of an incident's figures. */
class IncidentIT {
  @AutoClose final Rig rig = new Rig();
  private final Served served = rig.own(new Served(rig.directory.resolve("data"))).start();

  private String refusal(String name, String fields) {
    HttpResponse<String> reply =
        served.http(
            "PUT", "/api/v1/pools/shop/rules/" + name, "{" + fields.replace('\'', '"') + "}");
    assertThat(reply.statusCode()).as(reply.body()).isEqualTo(400);
    return JsonMapper.shared().readTree(reply.body()).at("/errors/0/field").asString();
  }

  @Test
  void rulesAreCheckedAndOutlastARestartAsUsageDoesWhileTheChartsGetAGap() {
    served.api("PUT", "/pools/shop", Postgres.pool(rig.database, 2, ""));
    assertThat(refusal("r", "'action':'deny'")).isEmpty();
    assertThat(refusal("a%20b", "'user':'app','action':'deny'")).isEqualTo("name");
    assertThat(refusal("r", "'user':'app'")).isEqualTo("action");
    assertThat(refusal("r", "'user':'app','action':'limit'")).isEqualTo("maxServers");
    assertThat(refusal("r", "'statement':'COMMIT','action':'deny'")).isEqualTo("statement");
    assertThat(refusal("r", "'user':'app','action':'deny','expiresAt':'2020-01-01T00:00:00Z'"))
        .isEqualTo("expiresAt");
    assertThat(served.http("DELETE", "/api/v1/pools/shop/rules/r", "").statusCode()).isEqualTo(404);
    JsonNode made =
        served.api(
            "PUT",
            "/pools/shop/rules/r",
            Map.of("statement", "SELECT 'private' AS denied", "action", "deny"));
    assertThat(made.get("statement").asString()).isEqualTo("SELECT ? AS denied");
    served.api("PUT", "/pools/shop/rules/r", made.toString());
    Map<String, String> hidden = Map.of("statement", "(statement 021a15df)", "action", "deny");
    assertThat(served.api("PUT", "/pools/shop/rules/h", hidden).get("statement").asString())
        .isEqualTo(hidden.get("statement"));

    rig.connect(served.tcpPort).sql("SELECT 1 AS before_the_restart");
    served.program.process.destroy();
    served.program.status();
    served.launch();
    // Clients are served seconds before the charts' samples start.
    Attempt.eventually(() -> rig.connect(served.tcpPort));
    RawClient client = rig.connect(served.tcpPort);
    assertThat(client.value("SELECT 1 AS denied")).isEqualTo("E 42501");
    IntStream.range(0, 100).forEach(each -> client.sql("SELECT 1"));
    served.awaitReady();

    assertThat(served.get("/usage").findValuesAsString("key"))
        .contains("SELECT ? AS before_the_restart");
    Attempt.eventually(
        () -> {
          List<Sample> samples =
              List.of(Documents.convert(served.get("/samples").get("items"), Sample[].class));
          assertThat(IntStream.range(1, samples.size()))
              .filteredOn(at -> samples.get(at).start() > samples.get(at - 1).time())
              .hasSize(1);
          // Each span is known to a second, and the shortest that counts here has two.
          assertThat(samples.stream().mapToDouble(s -> s.queriesPerSecond() * s.seconds()).sum())
              .isBetween(50.0, 200.0);
        });
  }
}
