package dev.pgquiver.admin;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Served;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The REST API, Actuator and the console of the packaged jar. */
class ApiIT {
  @TempDir static Path data;
  @AutoClose static Served served;
  private static String database;

  @BeforeAll
  static void start() {
    served = new Served(data).start();
    database = Postgres.newDatabase();
  }

  @BeforeEach
  void onePool() {
    served.api(
        "PUT",
        "/config",
        new Config(
            Map.of("shop", Postgres.pool(database, 3, "")),
            List.of(new Config.ConsoleUser("watcher", "w", false))));
  }

  private static RawClient client(String... parameters) {
    return Postgres.connect(served.tcpPort, "shop", parameters);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "'size':-1|size",
        "'size':'many'|size",
        "'size':99999999999|size",
        "'sise':3|sise",
        "'mode':'fast'|mode",
        "'backends':[]|backends",
        "'backends':[{'name':'a','host':'h:1'}]|backends[0].host",
        "'users':[{'name':'new'}]|users[0].password",
        "'users':[null]|users[0]",
        "'timeouts':{'waitMs':0}|timeouts.waitMs",
        "'access':[{'addresses':['example.com']}]|access[0].addresses[0]"
      })
  void aRefusedChangeNamesTheFieldAndChangesNothing(String change, String field) {
    JsonNode before = served.get("/config");
    HttpResponse<String> reply =
        served.http(
            "PUT",
            "/api/v1/pools/shop",
            ((ObjectNode) served.get("/pools/shop"))
                .setAll((ObjectNode) Postgres.json("{" + change + "}"))
                .toString());
    assertThat(reply.statusCode()).isEqualTo(400);
    assertThat(reply.headers().firstValue("Content-Type")).hasValue("application/problem+json");
    assertThat(JsonMapper.shared().readTree(reply.body()).at("/errors/0/field").asString())
        .isEqualTo(field);
    assertThat(served.get("/config")).isEqualTo(before);
  }

  @Test
  void oversizedAndMalformedBodiesAreRefusedWithoutBeingQuoted() {
    assertThat(
            served.http("PUT", "/api/v1/config", " ".repeat(Documents.MAX_BYTES + 1)).statusCode())
        .isEqualTo(413);
    assertThat(served.http("PUT", "/api/v1/config", "[".repeat(100_000)).statusCode())
        .isEqualTo(400);
    assertThat(
            served.http("PUT", "/api/v1/pools/shop", "{\"users\":[{\"password\":hunter2}]}").body())
        .contains("line 1")
        .doesNotContain("hunter2");
  }

  @Test
  void anEtagKeepsOperatorsApartAndARevisionRollsBack() {
    HttpResponse<String> read = served.http("GET", "/api/v1/pools/shop", "");
    String etag = read.headers().firstValue("ETag").orElseThrow();
    String resized = read.body().replace("\"size\":3", "\"size\":7");
    assertThat(
            Stream.of(resized, read.body())
                .map(
                    body ->
                        served
                            .http("PUT", "/api/v1/pools/shop", body, "If-Match", etag)
                            .statusCode()))
        .containsExactly(200, 412);
    JsonNode revision = served.get("/revisions").at("/items/0");
    assertThat(revision.get("author").asString() + revision.get("changes"))
        .isEqualTo("admin[{\"field\":\"pools.shop.size\",\"before\":\"3\",\"after\":\"7\"}]");
    assertThat(
            served
                .api("POST", "/revisions/" + (revision.get("id").asLong() - 1) + "/rollback", "")
                .at("/pools/shop/size")
                .asInt())
        .isEqualTo(3);
    assertThat(Postgres.value(served.tcpPort, "shop", "SELECT 1"))
        .as("the password was kept")
        .isEqualTo("1");
  }

  @Test
  void aRollbackCanBeTriedAndLimitedToOnePool() {
    List.of("one", "two")
        .forEach(name -> served.api("PUT", "/pools/" + name, Postgres.pool("postgres", 1, "")));
    String rollback = "/revisions/" + served.get("/revisions").at("/items/0/id") + "/rollback";
    List.of("one", "two")
        .forEach(name -> served.api("PUT", "/pools/" + name, Postgres.pool("postgres", 2, "")));
    JsonNode before = served.get("/config");
    assertThat(served.api("POST", rollback + "?dryRun=true", "").findValuesAsString("field"))
        .containsExactly("pools.one.size", "pools.two.size");
    assertThat(served.get("/config")).isEqualTo(before);
    assertThat(served.http("POST", "/api/v1" + rollback + "?pool=three", "").statusCode())
        .isEqualTo(404);
    JsonNode pools = served.api("POST", rollback + "?pool=one", "").get("pools");
    assertThat(List.of(pools.at("/one/size").asInt(), pools.at("/two/size").asInt()))
        .containsExactly(1, 2);
    List.of("one", "two").forEach(name -> served.api("DELETE", "/pools/" + name, ""));
  }

  @Test
  void passwordsAppearInNoReplyNoLogAndNoFile() throws IOException {
    StringBuilder all =
        new StringBuilder(
            served.program.output()
                + served.get("/config")
                + served.get("/pools")
                + served.get("/revisions"));
    try (Stream<Path> files = Files.walk(data)) {
      for (Path file : files.filter(Files::isRegularFile).toList()) {
        all.append(Files.readString(file, ISO_8859_1));
      }
    }
    assertThat(
            all.toString().contains(Postgres.PASSWORD)
                || all.toString().contains(Served.ADMIN_PASSWORD))
        .isFalse();
  }

  @Test
  void tokensReadOrWriteUntilRevoked() {
    JsonNode reader = served.api("POST", "/tokens", Map.of("name", "prometheus"));
    JsonNode writer = served.api("POST", "/tokens", Map.of("name", "deploy", "readOnly", false));
    Function<String, List<Integer>> may =
        login ->
            Stream.of(
                    "GET /actuator/prometheus",
                    "POST /api/v1/pools/shop/resume",
                    "GET /api/v1/backup",
                    "GET /actuator/health/readiness")
                .map(
                    call ->
                        served
                            .http(
                                call.split(" ")[0], call.split(" ")[1], "", "Authorization", login)
                            .statusCode())
                .toList();
    assertThat(may.apply("")).containsExactly(401, 401, 401, 200);
    assertThat(may.apply("Bearer " + reader.get("token").asString()))
        .containsExactly(200, 403, 403, 200);
    assertThat(may.apply("Bearer " + writer.get("token").asString())).containsOnly(200);
    served.api("DELETE", "/tokens/" + writer.get("id").asString(), "");
    assertThat(may.apply("Bearer " + writer.get("token").asString())).startsWith(401, 401);
    assertThat(
            served
                .http("POST", "/api/v1/pools/shop/pause", "", "Sec-Fetch-Site", "cross-site")
                .statusCode())
        .isEqualTo(403);
    assertThat(served.http("POST", "/pools/shop/pause", "").statusCode())
        .as("without a CSRF token")
        .isIn(302, 401, 403);
    assertThat(served.get("/pools/shop/status").get("paused").asBoolean()).isFalse();
  }

  @Test
  void aSessionCanBeInspectedCancelledAndEnded() {
    try (RawClient client = client("application_name", "watched")) {
      client.sql("SET work_mem = '7MB'; SELECT pg_advisory_lock(1), 'password=hunter2'");
      client.ask(
          parse("s", "SELECT set_config('app.who', $1, false)"), bindAndRun("s", "hunter2"), SYNC);
      client.send(query("SELECT pg_sleep(30)"));
      Attempt.eventually(
          () ->
              assertThat(
                      served
                          .get("/sessions?search=PG_SLEEP&state=active&sort=-stateMs")
                          .get("total")
                          .asInt())
                  .isOne());
      String path =
          "/sessions/" + served.get("/sessions?applicationName=watched").at("/items/0/id");
      assertThat(served.get(path).toString())
          .contains(
              "\"work_mem\":\"7MB\"",
              "advisory lock",
              "\"transport\":\"tcp\"",
              "set_config('app.who', $1",
              "\"serverPid\":")
          .doesNotContain("hunter2");
      served.api("PUT", "/pools/shop", Postgres.pool(database, 3, "'showQueries':false"));
      assertThat(served.get(path).toString()).doesNotContain("SELECT");
      served.api("POST", path + "/cancel", "");
      assertThat(client.until('Z')).contains("E 57014");
      served.api("DELETE", path, "");
      assertThat(client.until('E')).containsExactly("E 57P01");
      assertThat(served.http("GET", "/api/v1" + path, "").statusCode()).isEqualTo(404);
    }
  }

  @Test
  void aBackendIsTestedWithoutSaving() {
    JsonNode trials =
        served
            .api(
                "POST",
                "/pools/trial/test",
                Postgres.pool(
                    database,
                    1,
                    "'users':[{'name':'app','password':'app-secret'},{'name':'nobody','password':'x'}]"))
            .get("items");
    assertThat(trials.findValues("ok").toString()).isEqualTo("[true, false]");
    assertThat(served.get("/pools").get("total").asInt()).isOne();
  }

  @Test
  void healthAndMetricsTellOfEachPoolAndReadinessOfNone() {
    Postgres.value(served.tcpPort, "shop", "SELECT 1");
    served.api(
        "PUT",
        "/pools/dead",
        Postgres.pool(
            "x",
            1,
            "'backends':[" + Postgres.backend("gone", LocalPostgres.freePort(0), "primary") + "]"));
    Attempt.eventually(
        () ->
            assertThat(
                    Postgres.json(served.http("GET", "/actuator/health", "").body())
                        .at("/components/pools/components/dead/status")
                        .asString())
                .isEqualTo("DOWN"));
    assertThat(served.http("GET", "/actuator/health/readiness", "").statusCode()).isEqualTo(200);
    String metrics = served.http("GET", "/actuator/prometheus", "").body();
    assertThat(metrics)
        .contains(
            "pgquiver_backend_up{backend=\"gone\",pool=\"dead\"} 0",
            "pgquiver_query_duration_seconds_bucket{pool=\"shop\",le=\"+Inf\"}");
    for (String file : List.of("config/prometheus-alerts.yml", "config/grafana-dashboard.json")) {
      assertThat(
              Pattern.compile("pgquiver_\\w+")
                  .matcher(Attempt.get(() -> Files.readString(Path.of(file))))
                  .results()
                  .map(MatchResult::group))
          .isNotEmpty()
          .allMatch(name -> metrics.contains("\n" + name));
    }
    served.api("DELETE", "/pools/dead", "");
    assertThat(served.http("GET", "/actuator/prometheus", "").body()).doesNotContain("dead\"");
  }

  @Test
  void theApiDescribesItselfAndImports() {
    assertThat(served.http("GET", "/v3/api-docs", "").body())
        .contains("/api/v1/pools/{name}/pause", "\"transaction\"");
    JsonNode converted =
        served.api(
            "POST",
            "/import",
            "[pools.cat.users.0]\n"
                + "username='u'\n"
                + "password='p'\n"
                + "[pools.cat.shards.0]\n"
                + "database='d'\n"
                + "servers=[['127.0.0.1',1,'primary']]");
    assertThat(
            served
                .http(
                    "POST",
                    "/api/v1/import",
                    "[databases]\nd = host=h",
                    "Content-Type",
                    "application/x-www-form-urlencoded")
                .body())
        .as("as curl sends it")
        .contains("\"connections\":true");
    assertThat(served.api("PUT", "/config", converted).at("/pools/cat/size").asInt()).isEqualTo(15);
  }

  @Test
  void theConsoleShowsTrueValuesAndObeysOnlyAdmins() {
    try (RawClient admin =
            RawClient.open(served.tcpPort).logIn("admin", Served.ADMIN_PASSWORD, "pgbouncer");
        RawClient watcher = RawClient.open(served.tcpPort).logIn("watcher", "w", "pgcat");
        RawClient client = client("application_name", "seen")) {
      client.sql("BEGIN; SELECT 1");
      for (String view :
          "pools stats stats_totals stats_averages totals clients servers databases users lists config version state help"
              .split(" ")) {
        assertThat(watcher.sql("show " + view + ";"))
            .as(view)
            .contains("C SHOW")
            .anyMatch(reply -> reply.startsWith("D "));
      }
      assertThat(watcher.value("SHOW POOLS")).startsWith("shop|app|1|0|0|0|1|");
      assertThat(watcher.value("PAUSE")).isEqualTo("E 42501");
      assertThat(Attempt.refusal(() -> Postgres.connect(served.tcpPort, "pgbouncer")))
          .isEqualTo("28P01");
      admin.send(query("PAUSE shop"));
      Attempt.eventually(() -> assertThat(watcher.sql("SHOW STATE")).contains("D paused|yes"));
      client.sql("COMMIT");
      assertThat(admin.until('Z')).contains("C PAUSE");
      assertThat(admin.sql("RESUME; RELOAD; RECONNECT; WAIT_CLOSE; DISABLE shop")).hasSize(6);
      assertThat(Attempt.refusal(ApiIT::client)).isEqualTo("57P03");
      String row =
          admin.sql("ENABLE shop; SHOW CLIENTS").stream()
              .filter(reply -> reply.contains("|seen|"))
              .findFirst()
              .orElseThrow();
      admin.sql("KILL_CLIENT " + row.substring(row.lastIndexOf('|') + 1));
      assertThat(client.until('E')).containsExactly("E 57P01");
    }
  }

  @Test
  @org.junit.jupiter.api.Tag("drivers")
  void pgBouncersExporterAndPromtoolAreContent() {
    Postgres.value(served.tcpPort, "shop", "SELECT 1");
    int port = LocalPostgres.freePort(0);
    try (Program exporter =
        new Program(
            Map.of("PGPASSWORD", "w"),
            List.of(
                "prometheus-pgbouncer-exporter",
                "--host=127.0.0.1",
                "--port=" + port,
                "--pgbouncer-host=127.0.0.1",
                "--pgbouncer-port=" + served.tcpPort,
                "--pgbouncer-user=watcher"))) {
      Attempt.eventually(
          () ->
              assertThat(URI.create("http://127.0.0.1:" + port + "/metrics").toURL().openStream())
                  .asString(UTF_8)
                  .contains(
                      "{database=\"shop\",user=\"app\"}",
                      "pgbouncer_requests_total{database=\"shop\"}",
                      "{database=\"" + database + "\"} 3.0"));
      assertThat(exporter.output()).doesNotContain("Traceback");
    }
    new Program(
            Map.of(),
            List.of("promtool", "check", "rules", Program.path("config/prometheus-alerts.yml")))
        .finish(0);
  }
}
