package dev.pgquiver.admin;

import static dev.pgquiver.support.Messages.query;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.IdentityProvider;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Served;
import dev.pgquiver.support.Visitor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Several people and programs share one appliance. */
class TeamIT {
  private static final String SECRET = "a-long-secret";

  @TempDir static Path data;
  @AutoClose static Served served;
  @AutoClose static IdentityProvider provider = new IdentityProvider();
  private static String database;

  @BeforeAll
  static void start() {
    served = new Served(data);
    served.environment.putAll(
        Map.of(
            "PGQUIVER_OIDC_ISSUER",
            provider.issuer(),
            "PGQUIVER_OIDC_CLIENT_ID",
            IdentityProvider.CLIENT,
            "PGQUIVER_OIDC_CLIENT_SECRET",
            IdentityProvider.SECRET,
            "PGQUIVER_OIDC_ROLE_CLAIM",
            "realm.roles",
            "PGQUIVER_OIDC_OPERATORS",
            "sre,dba",
            "PGQUIVER_OIDC_VIEWERS",
            "staff"));
    provider.down = true;
    served.launch();
    database = Postgres.newDatabase();
    served.awaitReady();
    for (Role role : Role.values()) {
      served.api("PUT", "/accounts/" + nameOf(role), Map.of("role", role, "password", SECRET));
    }
  }

  @BeforeEach
  void twoPools() {
    served.api(
        "PUT",
        "/config",
        new Config(
            Map.of("shop", Postgres.pool(database, 3, ""), "other", Postgres.pool(database, 3, "")),
            List.of()));
  }

  private static String nameOf(Role role) {
    return "an-" + Spelling.of(role);
  }

  private static String bearer(Map<String, ?> request) {
    return "Bearer " + served.api("POST", "/tokens", request).get("token").asString();
  }

  private static int status(String login, String route) {
    return served
        .http(route.split(" ")[0], route.split(" ")[1], "", "Authorization", login)
        .statusCode();
  }

  private static JsonNode get(String login, String path) {
    return JsonMapper.shared()
        .readTree(served.http("GET", "/api/v1" + path, "", "Authorization", login).body());
  }

  private static List<String> events(String filter) {
    return served
        .get("/events?" + filter)
        .get("items")
        .valueStream()
        .map(
            event ->
                Stream.of("actor", "action", "target", "outcome", "count")
                    .map(field -> event.get(field).asString())
                    .collect(joining("|")))
        .toList();
  }

  @ParameterizedTest
  @EnumSource(Role.class)
  void everyRouteObeysEveryRole(Role role) {
    Map<String, Role> routes = Routes.intended();
    assertThat(Routes.actual())
        .filteredOn(route -> !route.equals("GET /login"))
        .containsExactlyInAnyOrderElementsOf(routes.keySet());
    String token = bearer(Map.of("name", "any-" + role, "role", role));
    Visitor visitor = new Visitor(served).logIn(nameOf(role), SECRET);
    routes.forEach(
        (route, needed) -> {
          // Names that do not exist, and no bodies, so that what is allowed changes nothing.
          String call = route.replace("{id}", "999999").replaceAll("\\{\\w+}", "none");
          String path = call.split(" ")[1];
          List<Integer> statuses =
              path.startsWith("/api/")
                  ? List.of(status(token, call), status(Served.basic(nameOf(role), SECRET), call))
                  : List.of(
                      call.startsWith("GET")
                          ? visitor.status(path)
                          : visitor.post(path, "").statusCode());
          assertThat(statuses)
              .as(route)
              .allMatch(
                  status ->
                      role.covers(needed)
                          ? status != 401 && status != 403 && status < 500
                          : status == 403);
          assertThat(status("", call)).as(route + " by a stranger").isIn(302, 401, 403);
        });
    assertThat(visitor.isLoggedIn()).isTrue();
  }

  @Test
  void aTokenForOnePoolSeesAndTouchesNoOther() {
    String token = bearer(Map.of("name", "shop-team", "role", "admin", "pools", List.of("shop")));
    try (RawClient own = Postgres.connect(served.tcpPort, "shop");
        RawClient foreign = Postgres.connect(served.tcpPort, "other")) {
      List.of(own, foreign).forEach(client -> client.sql("SELECT pg_sleep(1)"));
      Attempt.eventually(() -> assertThat(served.get("/slow").toString()).contains("\"other\""));
      String session = served.get("/sessions?pool=other").at("/items/0/id").asString();
      Set<String> open = new TreeSet<>();
      Routes.intended().keySet().stream()
          .filter(route -> route.contains("/api/"))
          .forEach(
              route -> {
                if (status(token, route.replace("{id}", session).replaceAll("\\{\\w+}", "other"))
                    != 403) {
                  open.add(route.replace("/api/v1", ""));
                }
              });
      assertThat(open)
          .containsExactly(
              "DELETE /sessions",
              "GET /events",
              "GET /me",
              "GET /pools",
              "GET /problems",
              "GET /sessions",
              "GET /slow",
              "GET /usage",
              "GET /usage/tables",
              "POST /sessions/cancel");
      for (String list : List.of("/events", "/pools", "/sessions", "/slow", "/usage")) {
        assertThat(get(token, list).get("items").toString())
            .as(list)
            .contains("\"shop\"")
            .doesNotContain("\"other\"");
      }
      assertThat(status(token, "GET /actuator/prometheus")).isEqualTo(403);
      assertThat(status(token, "DELETE /api/v1/sessions?pool=other")).isEqualTo(403);
      assertThat(events("pool=other&limit=1"))
          .containsExactly("token shop-team|session.end|pool other|refused|1");
      assertThat(status(token, "GET /api/v1/sessions/999999")).isEqualTo(404);
      served.api(
          "PUT", "/config", served.get("/config").toString().replace("\"size\":3", "\"size\":4"));
      assertThat(get(token, "/events?limit=1").at("/items/0/detail").asString())
          .isEqualTo("Replace the configuration: size");
      assertThat(status(token, "DELETE /api/v1/sessions?all=true")).isEqualTo(200);
      assertThat(own.until('E')).containsExactly("E 57P01");
      assertThat(foreign.value("SELECT 1")).isEqualTo("1");
    }
  }

  @Test
  void aTokenShowsItsLastUseAndExpires() {
    String token = bearer(Map.of("name", "brief", "expiresAt", Instant.now().plusSeconds(3)));
    assertThat(get(token, "/me").get("role").asString()).isEqualTo("viewer");
    assertThat(
            served
                .get("/tokens")
                .get("items")
                .valueStream()
                .filter(each -> each.get("name").asString().equals("brief")))
        .singleElement()
        .matches(each -> each.get("lastUsedAt").isString());
    Attempt.eventually(() -> assertThat(status(token, "GET /api/v1/pools")).isEqualTo(401));
    assertThat(events("actor=token+brief"))
        .containsExactly("token brief|login|the dashboard and the API|refused|1");
  }

  @Test
  void actionsByEveryRouteAreRecordedAndRefusalsCounted() {
    served.api("PUT", "/accounts/ann", Map.of("role", "operator", "password", SECRET));
    status(Served.basic("ann", SECRET), "POST /api/v1/pools/shop/reconnect");
    status(Served.basic("ann", SECRET), "POST /api/v1/pools/shop/backends/gone/drain");
    new Visitor(served).logIn("ann", SECRET).post("/pools/shop/resume", "");
    try (RawClient console = RawClient.open(served.tcpPort).logIn("ann", SECRET, "pgbouncer")) {
      assertThat(console.sql("ENABLE shop")).contains("C ENABLE");
      assertThat(console.value("RELOAD")).isEqualTo("E 42501");
      IntStream.range(0, 3).forEach(n -> status(Served.basic("ann", SECRET), "GET /api/v1/backup"));
      assertThat(events("actor=ann"))
          .containsExactly(
              "ann|backup.download|the appliance|refused|3",
              "ann|config.reload|the appliance|refused|1",
              "ann|pool.enable|pool shop|ok|1",
              "ann|pool.resume|pool shop|ok|1",
              "ann|login|the dashboard and the API|ok|1",
              "ann|backend.drain|backend gone of pool shop|failed|1",
              "ann|pool.reconnect|pool shop|ok|1");
      served.api("DELETE", "/accounts/ann", "");
      assertThat(console.until('E')).containsExactly("E 57P01");
    }
    status(Served.basic(SECRET, "typed in the wrong field"), "GET /api/v1/pools");
    assertThat(served.get("/events") + served.program.output())
        .contains("pool.reconnect ok actor=\"ann\" address=127.0.0.1")
        .doesNotContain(SECRET);
  }

  @Test
  void aBrowsersLoginFollowsItsAccount() {
    served.api("PUT", "/accounts/bob", Map.of("role", "admin", "password", SECRET));
    Visitor bob = new Visitor(served).logIn("bob", SECRET);
    assertThat(bob.status("/import")).isEqualTo(200);
    served.api("PUT", "/accounts/bob", Map.of("role", "viewer"));
    assertThat(bob.status("/import")).isEqualTo(403);
    new Visitor(served)
        .logIn("bob", SECRET)
        .post(
            "/settings/password",
            "current=" + SECRET + "&password=another-secret&again=another-secret");
    assertThat(bob.isLoggedIn()).isFalse();
    assertThat(bob.logIn("bob", "another-secret").isLoggedIn()).isTrue();
  }

  @Test
  void singleSignOnGivesTheRoleOfItsClaim() {
    Function<List<String>, String> signIn =
        roles -> {
          provider.claims =
              Map.of(
                  "email",
                  "sre@example.com",
                  "email_verified",
                  true,
                  "realm",
                  Map.of("roles", roles));
          return new Visitor(served).get("/oauth2/authorization/oidc").body();
        };
    assertThat(signIn.apply(List.of("dba"))).contains("Single sign-on did not work");
    provider.down = false;
    assertThat(signIn.apply(List.of("staff", "dba"))).contains("oidc sre@example.com (operator)");
    assertThat(signIn.apply(List.of("admin"))).contains("gives you no role");
    provider.forges = true;
    assertThat(signIn.apply(List.of("dba"))).contains("Single sign-on did not work");
    assertThat(events("actor=oidc+sre@example.com"))
        .extracting(event -> event.split("\\|")[3])
        .containsExactly("refused", "ok");
  }

  @Test
  void oneCallEndsWhatAFilterMatchesAndASlipEndsNothing() {
    try (RawClient first = Postgres.connect(served.tcpPort, "shop", "application_name", "jobs");
        RawClient second = Postgres.connect(served.tcpPort, "shop", "application_name", "jobs");
        RawClient spared = Postgres.connect(served.tcpPort, "shop")) {
      for (String slip :
          List.of(
              "",
              "?pool=shop&applicationname=jobs",
              "?pool=shop&applicationName=",
              "?pool=shop&dryRun=true")) {
        assertThat(served.http("DELETE", "/api/v1/sessions" + slip, "").statusCode())
            .as(slip)
            .isEqualTo(400);
      }
      first.send(query("SELECT pg_sleep(60)"));
      Postgres.awaitSleeper(Postgres.PORT, database);
      assertThat(
              served.api("POST", "/sessions/cancel?applicationName=jobs", "").get("count").asInt())
          .isOne();
      assertThat(first.until('Z')).contains("E 57014");
      assertThat(served.api("DELETE", "/sessions?applicationName=jobs", "").get("count").asInt())
          .isEqualTo(2);
      assertThat(second.until('E')).containsExactly("E 57P01");
      assertThat(spared.value("SELECT 1")).isEqualTo("1");
    }
  }

  @Test
  void yamlFromGitIsTriedThenAppliedAndDeclaresLogins() {
    String yaml =
        """
        pools:
          shop: {database: %s, size: 9, backends: [{name: main, host: 127.0.0.1, port: %d}], users: [{name: app}]}
        accounts: [{name: cy, role: operator, password: %s}]
        tokens: [{name: prometheus, hash: %s}]
        """
            .formatted(
                database,
                Postgres.PORT,
                SECRET,
                HexFormat.of().formatHex(Crypto.sha256("scraper".getBytes(UTF_8))));
    Function<String, String> put =
        query ->
            served
                .http("PUT", "/api/v1/config" + query, yaml, "Content-Type", "application/yaml")
                .body();
    JsonNode before = served.get("/config");
    assertThat(put.apply("?dryRun=true"))
        .contains("{\"field\":\"pools.shop.size\",\"before\":\"3\",\"after\":\"9\"}", "(new hash)")
        .doesNotContain(SECRET);
    assertThat(put.apply("?dryRun=ture")).contains("must be true or false");
    assertThat(
            served
                .http(
                    "PUT",
                    "/api/v1/config",
                    yaml.replace(SECRET, "'${env:SECRET}'"),
                    "Content-Type",
                    "application/yaml")
                .body())
        .contains("is a reference");
    assertThat(served.http("DELETE", "/api/v1/pools/shop?dryRun=true", "").statusCode())
        .isEqualTo(400);
    assertThat(served.get("/config")).isEqualTo(before);
    assertThat(put.apply("")).contains("\"size\":9").doesNotContain(SECRET, "hash");
    assertThat(get(Served.basic("cy", SECRET), "/me").get("role").asString()).isEqualTo("operator");
    assertThat(served.http("DELETE", "/api/v1/accounts/cy", "").statusCode()).isEqualTo(409);
    assertThat(events("pool=other&limit=1")).containsExactly("admin|config.put|pool other|ok|1");
    Path file =
        Attempt.get(
            () ->
                Files.writeString(
                    data.resolve("git.yml"), yaml.replace("name: app", "name: app, password: x")));
    String hash =
        Program.jar(Map.of(), "check", file.toString()).finish(0).strip().replaceAll(".* ", "");
    assertThat(
            served
                .http("GET", "/actuator/prometheus", "", "Authorization", "Bearer scraper")
                .body())
        .contains("pgquiver_config_hash{hash=\"" + hash + "\"} 1");
  }

  @Test
  void aPoolThatRefusesEveryLoginIsAProblemEverywhere() {
    served.api(
        "PUT",
        "/pools/locked",
        Postgres.pool(database, 1, "'users':[{'name':'app','password':'stale'}]"));
    assertThat(
            Attempt.refusal(() -> RawClient.open(served.tcpPort).logIn("app", "stale", "locked")))
        .isEqualTo("28P01");
    Attempt.eventually(
        () ->
            assertThat(served.get("/problems").findValuesAsString("kind"))
                .contains("server_login", "backend_unknown"));
    assertThat(new Visitor(served).logIn(nameOf(Role.VIEWER), SECRET).get("/").body())
        .contains("refuses the login of app")
        .doesNotContain("All is well");
    assertThat(
            JsonMapper.shared()
                .readTree(served.http("GET", "/actuator/health", "").body())
                .at("/components/pools/components/locked/status")
                .asString())
        .isEqualTo("DOWN");
    assertThat(served.http("GET", "/actuator/prometheus", "").body())
        .contains(
            "pgquiver_problems{kind=\"server_login\",pool=\"locked\"} 1",
            "pgquiver_login_failures_total{pool=\"locked\",reason=\"server\"} 1");
  }

  @Test
  void chartsEventsAndAccountsOutliveARestart() {
    Postgres.value(served.tcpPort, "shop", "SELECT pg_sleep(1.06)");
    Function<String, List<Double>> slowest =
        window ->
            served.get("/samples?window=" + window).findValues("p99Ms").stream()
                .map(value -> value.asDouble(0))
                .filter(ms -> ms > 900)
                .toList();
    Attempt.eventually(() -> assertThat(slowest.apply("1h")).isNotEmpty());
    served.program.process.destroy();
    assertThat(served.program.finish(0)).doesNotContain("ERROR");
    served.start();
    assertThat(slowest.apply("24h")).isNotEmpty();
    assertThat(slowest.apply("1h")).isNotEmpty();
    assertThat(
            get(Served.basic(nameOf(Role.VIEWER), SECRET), "/events?action=account.put").toString())
        .contains("account an-viewer");
  }
}
