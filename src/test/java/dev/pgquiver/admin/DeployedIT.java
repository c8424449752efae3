package dev.pgquiver.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.Documents;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Served;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.node.ObjectNode;

/**
 * An appliance as it is deployed: on Kubernetes, from a URL, behind a proxy, at an address of its
 * own.
 */
class DeployedIT {
  private static final String PROXY = "127.0.0.3";
  @TempDir static Path data;
  @TempDir static Path secrets;
  @AutoClose static Served served;

  @BeforeAll
  static void start() {
    served = new Served(data);

    served.environment.putAll(
        Map.of(
            "KUBERNETES_SERVICE_HOST",
            "127.0.0.1",
            "KUBERNETES_SERVICE_PORT",
            "1",
            "PGQUIVER_TRUSTED_PROXIES",
            PROXY,
            "PGQUIVER_LISTEN_HOST",
            "127.0.0.2",
            "SERVER_ADDRESS",
            "127.0.0.1",
            "PGQUIVER_SECRET_FILES",
            secrets.toString(),
            "PGQUIVER_DATABASE_URL",
            "postgres://app:app-secret@127.0.0.1:%d/postgres?application_name=api@prod&options=-c%%20work_mem%%3D7MB&sslrootcert=%s"
                .formatted(Postgres.PORT, secrets.resolve("ca.crt"))));
    served.start();
  }

  private static RawClient logIn(String user, String password, String database) throws IOException {
    return RawClient.over(new Socket("127.0.0.2", served.tcpPort)).logIn(user, password, database);
  }

  @Test
  void theUrlIsReadAsLibpqReadsIt() throws IOException {
    try (RawClient client = logIn("app", Postgres.PASSWORD, "postgres")) {
      assertThat(client.value("SHOW work_mem")).isEqualTo("7MB");
    }

    assertThat(served.program.output())
        .contains(
            "application_name, which pgquiver ignores", "sslrootcert, which pgquiver ignores");
  }

  @Test
  void onlyATrustedProxySaysWhoseRequestItIs() throws IOException {
    for (String from : List.of("127.0.0.1", PROXY)) {
      try (Socket socket =
          new Socket("127.0.0.1", served.httpPort, InetAddress.getByName(from), 0)) {
        socket
            .getOutputStream()
            .write(
                "GET /api/v1/me HTTP/1.0\r\nX-Forwarded-For: %s\r\nAuthorization: %s\r\n\r\n"
                    .formatted(
                        from.equals(PROXY) ? "203.0.113.1" : "203.0.113.2",
                        Served.basic("admin", "wrong"))
                    .getBytes(UTF_8));
        assertThat(new String(socket.getInputStream().readAllBytes(), UTF_8)).contains(" 401");
      }
    }
    Attempt.eventually(
        () ->
            assertThat(
                    served
                        .get("/events?action=login&outcome=refused&actor=admin")
                        .findValuesAsString("address"))
                .containsExactlyInAnyOrder("127.0.0.1", "203.0.113.1"));
  }

  @Test
  void healthFindsTheListenHost() {
    Program.jar(served.environment, "health").finish(0);
  }

  @Test
  void tenantsBudgetsWarningsAndPreviousPasswordsAreShownAndSecretsAreNot() throws IOException {
    String database = Postgres.newDatabase();
    String users = "'users':[{'name':'app','password':'${NEXT}'%s}]";
    ObjectNode config = (ObjectNode) served.get("/config");
    config
        .withObject("/pools")
        .set(
            "*",
            Documents.tree(
                Postgres.pool("postgres", 2, users.formatted(",'previousPassword':'app-secret'"))));
    config.set(
        "servers",
        Postgres.json("[{'host':'127.0.0.1','port':" + Postgres.PORT + ",'maxConnections':9}]"));
    served.api("PUT", "/config", config);
    served.api("PUT", "/config", served.get("/config"));
    try (RawClient client = logIn("app", Postgres.PASSWORD, database);
        RawClient console = logIn("admin", Served.ADMIN_PASSWORD, "pgbouncer")) {
      assertThat(client.value("SELECT 1")).isEqualTo("1");
      assertThat(served.get("/sessions?previousPassword=true").findValuesAsString("pool"))
          .containsExactly(database);
      assertThat(
              List.of(
                  served.get("/pools").get("total").asInt(),
                  served.get("/pools?wildcard=true").get("total").asInt()))
          .containsExactly(2, 3);
      assertThat(served.get("/servers").at("/items/0/maxConnections").asInt()).isEqualTo(9);
      assertThat(served.get("/problems").findValuesAsString("kind"))
          .containsExactly("config_warning");
      assertThat(
              served.get("/config").toString()
                  + served.get("/revisions")
                  + served.get("/pools?wildcard=true")
                  + served.get("/problems")
                  + served.program.output())
          .doesNotContain(Postgres.PASSWORD, "NEXT");
      console.sql("KILL *");
      assertThat(client.until('E')).containsExactly("E 57P01");
      assertThat(
              Postgres.value(
                  Postgres.PORT,
                  "postgres",
                  "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND"
                      + " datname = '"
                      + database
                      + "'"))
          .isEqualTo("0");
      console.sql("RESUME");
    }
    served.api(
        "PUT", "/pools/*", Postgres.pool("postgres", 2, users.formatted(",'previousPassword':''")));
    assertThat(Attempt.refusal(() -> logIn("app", Postgres.PASSWORD, database))).isEqualTo("28P01");
    assertThat(
            served
                .http(
                    "PUT",
                    "/api/v1/pools/*",
                    Documents.write(
                        Postgres.pool(
                            "postgres",
                            2,
                            users.formatted(",'serverPasswordFile':'" + data + "/secret.key'"))))
                .body())
        .contains("users[0].serverPasswordFile", "PGQUIVER_SECRET_FILES");
  }

  @ParameterizedTest
  @ValueSource(strings = {"config/compose.yml", "config/kubernetes/appliance.yml"})
  void anExampleMakesAFleetWithSettingsThatExist(Path example) throws IOException {
    String text = Files.readString(example).replaceAll("#.*", "");
    assertThat(new org.yaml.snakeyaml.Yaml().loadAll(text)).isNotEmpty();
    List<String> settings =
        Pattern.compile("PGQUIVER_\\w+")
            .matcher(text)
            .results()
            .map(java.util.regex.MatchResult::group)
            .toList();
    assertThat(settings).contains("PGQUIVER_STORE_URL", "PGQUIVER_SECRET_KEY");
    assertThat(Files.readString(Path.of("src/main/resources/serve-help.properties")))
        .contains(settings);
  }

  @Test
  void theUrlsRootCertificateMustBeThere() {
    try (Served other = new Served(secrets.resolve("other"))) {
      other.environment.put(
          "PGQUIVER_DATABASE_URL",
          "postgres://app:x@127.0.0.1:1/shop?sslmode=require&sslrootcert=missing.pem");
      assertThat(other.launch().finish(1))
          .contains("the sslrootcert of PGQUIVER_DATABASE_URL: cannot read missing.pem");
    }
  }
}
