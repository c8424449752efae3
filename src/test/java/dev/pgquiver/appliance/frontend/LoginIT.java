package dev.pgquiver.appliance.frontend;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.auth.Md5;
import dev.pgquiver.core.config.AddressRange;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import dev.pgquiver.tools.demo.LocalPostgres;
import dev.pgquiver.transport.tls.CertifiedKey;
import dev.pgquiver.transport.tls.Pem;
import dev.pgquiver.transport.tls.PrivateFiles;
import java.nio.file.Files;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class LoginIT {
  @AutoClose final Rig rig = new Rig();

  private String newRole(String name, String options) {
    assertThat(rig.direct("CREATE ROLE " + name + " " + options)).isEmpty();
    return rig.direct("SELECT rolpassword FROM pg_authid WHERE rolname = '" + name + "'");
  }

  @ParameterizedTest
  @EnumSource
  void strangersLearnNothingAndUsersLearnOfAMissingDatabase(Way way) {
    int port = rig.pool(1, "").port(way);
    rig.connect(port);
    assertThat(
            Stream.of(
                    "app wrong shop",
                    "nobody x shop",
                    "app wrong nowhere",
                    "app app-secret nowhere")
                .map(login -> login.split(" "))
                .map(
                    login ->
                        Attempt.refusal(
                            () -> RawClient.open(port).logIn(login[0], login[1], login[2]))))
        .containsExactly("28P01", "28P01", "28P01", "3D000");
  }

  @Test
  void aScramVerifierLogsInToTheServerWithTheRecoveredKey() {
    rig.pool(
        1,
        "'users':[{'name':'hashed','password':'"
            + newRole("hashed", "LOGIN PASSWORD 'pä\u00adss'")
            + "'}]");
    for (Way way : List.of(Way.EDGE, Way.EDGE, Way.TCP)) {
      assertThat(rig.logIn(way, "hashed", "päss").value("SELECT user")).isEqualTo("hashed");
    }
  }

  @Test
  void md5AndVerifiedTlsWorkTowardsTheServer() throws Exception {
    LocalPostgres server = rig.own(LocalPostgres.create(Postgres.PASSWORD));
    Postgres.value(
        server.port(),
        "postgres",
        "CREATE ROLE old LOGIN PASSWORD '" + Md5.verifier("old", "p") + "'");
    CertifiedKey identity = rig.engine.tls().authority().issue(List.of("localhost"));
    for (Map.Entry<String, String> file :
        Map.of(
                "server.crt",
                Pem.text("CERTIFICATE", identity.leaf().getEncoded()),
                "server.key",
                Pem.text("PRIVATE KEY", identity.key().getEncoded()),
                "pg_hba.conf",
                "hostssl all all all md5")
            .entrySet()) {
      PrivateFiles.write(server.data().resolve(file.getKey()), file.getValue().getBytes(UTF_8));
      Files.setOwner(server.data().resolve(file.getKey()), Files.getOwner(server.data()));
    }
    server.configure("ssl = on");
    server.stop("fast");
    server.start();
    String ca = Files.readString(rig.directory.resolve("ca.crt")).replace("\n", "\\n");
    BiFunction<String, String, String> outcome =
        (host, mode) ->
            Attempt.refusal(
                () -> {
                  rig.pool(
                      1,
                      "'database':'postgres','timeouts':{'waitMs':1500},'users':[{'name':'old','password':'%s'}],'backends':[{'name':'b','host':'%s','port':%d,'sslMode':'%s','sslRootCert':'%s'}]"
                          .formatted(Md5.verifier("old", "p"), host, server.port(), mode, ca));
                  RawClient client = rig.logIn(Way.EDGE, "old", "p");
                  if (!client
                      .value("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
                      .equals("t")) {
                    throw new PgException(client.lastError);
                  }
                });
    assertThat(
            Stream.of("allow", "prefer", "require", "verify-ca", "verify-full", "disable")
                .map(mode -> outcome.apply("127.0.0.1", mode)))
        .containsExactly(
            "not refused", "not refused", "not refused", "not refused", "08001", "28000");
    assertThat(outcome.apply("localhost", "verify-full")).isEqualTo("not refused");
    assertThat(Attempt.refusal(() -> rig.logIn(Way.TCP, "old", "wrong"))).isEqualTo("28P01");
  }

  @Test
  void theAuthQueryHonoursExpiryAndNoLoginUnderAWildcard() {
    newRole("found", "LOGIN PASSWORD 'p'");
    newRole("expired", "LOGIN PASSWORD 'p' VALID UNTIL '2000-01-01'");
    newRole("barred", "NOLOGIN PASSWORD 'p'");
    rig.direct(
        "CREATE TABLE pg_roles (rolname name, rolcanlogin bool, rolvaliduntil timestamptz); ALTER"
            + " DATABASE "
            + rig.database
            + " SET search_path = public, pg_catalog");
    rig.engine.apply(
        Config.EMPTY.withPool("*", Postgres.pool(rig.database, 1, "'authQuery':{'user':'app'}")));
    Function<String, RawClient> logIn =
        user -> rig.own(RawClient.open(rig.port(Way.EDGE))).logIn(user, "p", "postgres");
    assertThat(logIn.apply("found").value("SELECT user, current_database()"))
        .isEqualTo("found|postgres");
    assertThat(
            Stream.of("expired", "barred", "absent")
                .map(user -> Attempt.refusal(() -> logIn.apply(user))))
        .containsOnly("28P01");
    assertThat(Attempt.refusal(() -> Postgres.connect(rig.port(Way.TCP), "nowhere")))
        .isEqualTo("3D000");
  }

  @Test
  void clientsCanShareOneLoginOnTheServer() {
    rig.pool(
        1,
        "'serverUser':'app','users':[{'name':'app','password':'app-secret','login':false},{'name':'guest','password':'g'}]");
    assertThat(rig.logIn(Way.TCP, "guest", "g").value("SELECT user")).isEqualTo("app");
    assertThat(Attempt.refusal(rig::connect)).isEqualTo("28P01");
  }

  @Test
  void accessRulesSeeEncryptionAndTheAddressBehindATrustedBalancer() {
    rig.pool(
        1,
        "'access':[{'addresses':['127.0.0.0/8'],'encryption':'required'},{'addresses':['192.0.2.0/24'],'users':['app']}]");
    assertThat(Attempt.refusal(rig::connect)).isEqualTo("28000");
    assertThat(rig.connect(rig.port(Way.EDGE)).value("SELECT 1")).isEqualTo("1");
    Engine balanced =
        rig.newEngine(rig.tls(null), Limits.DEFAULT, List.of(AddressRange.parse("127.0.0.1")));
    balanced.apply(rig.engine.config());
    BiFunction<Engine, String, String> from =
        (engine, source) ->
            Attempt.refusal(
                () ->
                    rig.own(RawClient.open(engine.tcpPort()))
                        .send(("PROXY TCP4 " + source + " 127.0.0.1 1 2\r\n").getBytes(UTF_8))
                        .logIn("app", Postgres.PASSWORD, "shop"));
    assertThat(
            List.of(
                from.apply(balanced, "192.0.2.7"),
                from.apply(balanced, "198.51.100.7"),
                from.apply(rig.engine, "192.0.2.7")))
        .containsExactly("not refused", "28000", "08P01");
  }

  @ParameterizedTest
  @ValueSource(strings = {"postgres", "direct"})
  void tlsIsVerifiedAndBoundToTheLogin(String negotiation) throws SQLException {
    String url =
        "jdbc:postgresql://localhost:"
            + rig.pool(1, "").port(Way.TCP)
            + "/shop?sslmode=verify-full&channelBinding=require&sslNegotiation="
            + negotiation
            + "&sslrootcert="
            + rig.directory.resolve("ca.crt");
    try (Connection connection =
        DriverManager.getConnection(url, Postgres.USER, Postgres.PASSWORD)) {
      assertThat(connection.isValid(5)).isTrue();
    }
  }

  @Test
  void loginsAreLimitedInTimeAndNumber() {
    Engine engine =
        rig.newEngine(
            rig.tls(null), new Limits(Duration.ofSeconds(2), 100, 2, 10, 10, 10), List.of());
    List<RawClient> silent =
        Stream.generate(() -> rig.own(RawClient.open(engine.tcpPort()))).limit(2).toList();
    Attempt.eventually(() -> assertThat(engine.loggingIn()).isEqualTo(2));
    assertThat(rig.own(RawClient.open(engine.tcpPort())).until('E')).containsExactly("E 53300");
    silent.forEach(client -> assertThat(client.until('E')).containsExactly("E 57014"));
    Attempt.eventually(() -> assertThat(engine.loggingIn()).isZero());
  }

  @ParameterizedTest
  @EnumSource
  void wrongBytesHurtOnlyTheirSender(Way way) {
    int port = rig.pool(2, "").port(way);
    RawClient bystander = rig.holder();
    for (String opening :
        List.of(
            "GET / HTTP/1.1\r\n\r\n",
            "\0\0\0\4",
            "\0\0\0\10\0\2\0\0",
            "\0\0\0\11\0\3\0\0\0",
            "\0\0\0\14\0\3\0\0user")) {
      assertThat(rig.own(RawClient.open(port)).send(opening.getBytes(UTF_8)).until('E')).hasSize(1);
    }
    for (String frame :
        List.of(
            "?\0\0\0\4",
            "Q\0\0\0\2",
            "Q\177\177\177\177",
            "S\0\1\0\0",
            "x\0\0\0\4",
            "P\0\0\0\5x")) {
      assertThat(rig.connect(port).send(frame.getBytes(UTF_8)).until('E'))
          .containsExactly("E 08P01");
    }
    assertThat(bystander.sql("COMMIT")).containsExactly("C COMMIT", "Z I");
  }

  @ParameterizedTest
  @EnumSource
  void aNewerProtocolIsNegotiatedDown(Way way) {
    RawClient client = rig.own(RawClient.open(rig.pool(1, "").port(way)));
    RawClient.Reply reply =
        client
            .send(
                Messages.of(
                    new Opening.Startup(
                            2, Map.of("user", "app", "database", "shop", "_pq_.new", "on"))
                        ::write))
            .read();
    assertThat(
            List.of(
                reply.type(),
                reply.body().readInt(),
                reply.body().readInt(),
                Wire.readText(reply.body())))
        .containsExactly('v', 3 << 16, 1, "_pq_.new");
  }
}
