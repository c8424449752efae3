package dev.pgquiver.tools.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Certificates;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Served;
import dev.pgquiver.tools.demo.LocalPostgres;
import dev.pgquiver.transport.tls.CertifiedKey;
import dev.pgquiver.transport.tls.Pem;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Each jar is copied into an empty directory, and does its main job from there. */
class InstalledJarsIT {
  @AutoClose final Rig rig = new Rig();

  private Program start(String jar, Map<String, String> environment, String... arguments)
      throws IOException {
    Path directory = Files.createDirectories(rig.directory.resolve("of-" + jar));
    Files.copy(Path.of("target", jar), directory.resolve(jar), StandardCopyOption.REPLACE_EXISTING);
    List<String> command =
        new ArrayList<>(List.of(Program.JAVA, "-XX:TieredStopAtLevel=1", "-jar", jar));
    command.addAll(List.of(arguments));
    return rig.own(new Program(directory, environment, command));
  }

  private Program edge(int quicPort, Path ca, String... more) throws IOException {
    return start(
        "pgquiver-edge.jar",
        Map.of(),
        Stream.concat(
                Stream.of("--server=localhost:" + quicPort, "--ca=" + ca, "--listen=127.0.0.1:0"),
                Stream.of(more))
            .toArray(String[]::new));
  }

  private static int selectOne(Program edge, String database, String options) throws SQLException {
    String port = edge.awaitOutput("listens on 127.0.0.1:(\\d+)");
    try (Connection connection =
            DriverManager.getConnection(
                "jdbc:postgresql://localhost:%s/%s?%s".formatted(port, database, options),
                "app",
                Postgres.PASSWORD);
        ResultSet row = connection.createStatement().executeQuery("SELECT 1")) {
      row.next();
      return row.getInt(1);
    }
  }

  @Test
  void aRowComesThroughBothAndTheEdgeConnectsBeforeAnyClient() throws Exception {
    Served served = new Served(rig.directory);
    served.environment.remove("PGQUIVER_DATA_DIR");
    served.environment.put("PGQUIVER_DATABASE_URL", Postgres.url(rig.database, Postgres.PORT));
    served.program = start("pgquiver.jar", served.environment, "serve");
    served.awaitReady();
    int metrics = LocalPostgres.freePort(0);
    Program edge =
        edge(
            served.quicPort,
            rig.directory.resolve("of-pgquiver.jar/data/tls/ca.crt"),
            "--name=sidecar",
            "--metrics=127.0.0.1:" + metrics);

    Attempt.eventually(
        () ->
            assertThat(served.get("/connections").findValuesAsString("edgeName"))
                .containsExactly("sidecar"));
    assertThat(selectOne(edge, rig.database, "sslmode=require")).isOne();
    assertThat(URI.create("http://127.0.0.1:" + metrics + "/metrics").toURL().openStream())
        .asString(UTF_8)
        .contains("pgquiver_edge_remote_logins_total 1");
    edge.process.destroy();
    assertThat(edge.status()).isZero();
  }

  @Test
  void theEdgeTakesAKeyInOpenSslsOlderFormatAndSaysWhenItLacksOne() throws Exception {
    Certificates edges = new Certificates(rig.directory.resolve("edges"));
    String files = edges.issue("sidecar");
    Engine strict = rig.newEngine(rig.tls(edges.ca), Limits.DEFAULT, List.of());
    strict.apply(rig.pool(1, "").engine.config());
    byte[] pkcs1 =
        PrivateKeyInfo.getInstance(Files.readAllBytes(Path.of(files + ".pk8")))
            .getPrivateKey()
            .getOctets();

    int metrics = LocalPostgres.freePort(0);
    Program refused = edge(strict.quicPort(), rig.trust().ca(), "--metrics=127.0.0.1:" + metrics);
    refused.awaitOutput("(listens on)");
    refused.awaitOutput("(requires a client certificate)");
    Program edge =
        edge(
            strict.quicPort(),
            rig.trust().ca(),
            "--cert=" + files + ".crt",
            "--key=" + rig.file("older.key", Pem.text("RSA PRIVATE KEY", pkcs1)));

    assertThat(selectOne(edge, "shop", "sslmode=disable")).isOne();
    assertThat(edge.output()).contains("connected to");
    assertThat(refused.output()).doesNotContain("connected to");
    HttpURLConnection ready =
        (HttpURLConnection)
            URI.create("http://127.0.0.1:" + metrics + "/ready").toURL().openConnection();
    assertThat(ready.getResponseCode()).isEqualTo(503);
  }

  @Test
  void theEdgeReadsACertificateAndHasNoSpringIn20Megabytes() throws Exception {
    CertifiedKey own = rig.pool(1, "").engine.tls().authority().issue(List.of("localhost"));
    Program edge =
        edge(
            rig.engine.quicPort(),
            rig.trust().ca(),
            "--tls-cert=" + rig.file("edge.crt", Pem.text("CERTIFICATE", own.leaf().getEncoded())),
            "--tls-key=" + rig.file("edge.key", Pem.text("PRIVATE KEY", own.key().getEncoded())));
    assertThat(selectOne(edge, "shop", "sslmode=verify-full&sslrootcert=" + rig.trust().ca()))
        .isOne();

    assertThat(Files.size(Path.of("target/pgquiver-edge.jar"))).isLessThan(20_000_000);
    try (JarFile jar = new JarFile("target/pgquiver-edge.jar")) {
      assertThat(jar.stream().map(JarEntry::getName)).noneMatch(name -> name.contains("spring"));
    }
    assertThat(start("pgquiver-edge.jar", Map.of(), "--server=nowhere").finish(2))
        .hasLineCount(1)
        .contains("pgquiver-edge --help");
  }
}
