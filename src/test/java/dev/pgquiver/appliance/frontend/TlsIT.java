package dev.pgquiver.appliance.frontend;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Certificates;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import dev.pgquiver.tools.demo.LocalPostgres;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.tls.CertifiedKey;
import dev.pgquiver.transport.tls.ClientTls;
import dev.pgquiver.transport.tls.Pem;
import dev.pgquiver.transport.tls.PrivateFiles;
import dev.pgquiver.transport.tls.ServerTls;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Certificates and channel binding: towards servers, at the TCP port, and at the edge. */
class TlsIT {
  @AutoClose final Rig rig = new Rig();

  private static String userAt(int port, String options) {
    try (Connection connection =
            DriverManager.getConnection(
                "jdbc:postgresql://localhost:" + port + "/shop?" + options);
        ResultSet rows = connection.createStatement().executeQuery("SELECT user")) {
      return rows.next() ? rows.getString(1) : "";
    } catch (SQLException refused) {
      return refused.getSQLState();
    }
  }

  private LocalPostgres serverWithTls(Path clientCa) throws Exception {
    LocalPostgres server = rig.own(LocalPostgres.create(Postgres.PASSWORD));
    Postgres.value(
        server.port(),
        "postgres",
        "CREATE ROLE carded LOGIN; CREATE ROLE clear LOGIN PASSWORD 'p'");
    CertifiedKey identity = rig.engine.tls().authority().issue(List.of("localhost"));
    Map<String, String> files =
        Map.of(
            "server.crt",
            Pem.text("CERTIFICATE", identity.leaf().getEncoded()),
            "server.key",
            Pem.text("PRIVATE KEY", identity.key().getEncoded()),
            "clients.crt",
            Files.readString(clientCa),
            "pg_hba.conf",
            "hostssl all carded all cert\n"
                + "hostssl all clear all password\n"
                + "host all all all scram-sha-256");
    for (Map.Entry<String, String> file : files.entrySet()) {
      PrivateFiles.write(server.data().resolve(file.getKey()), file.getValue().getBytes(UTF_8));
      Files.setOwner(server.data().resolve(file.getKey()), Files.getOwner(server.data()));
    }
    server.configure("ssl = on\nssl_ca_file = 'clients.crt'");
    server.stop("fast");
    server.start();
    return server;
  }

  @Test
  void aServerGetsChannelBindingACertificateAndCancelsOverTls() throws Exception {
    Certificates users = new Certificates(rig.directory.resolve("users"));
    String carded = users.issue("carded");
    int port = serverWithTls(users.ca).port();
    BiFunction<String, String, RawClient> as =
        (user, more) ->
            rig.pool(
                    1,
                    ("'database':'postgres','serverUser':'%s','users':[{'name':'app','password':'app-secret'},"
                         + "{'name':'clear','password':'p'},{'name':'carded','serverPasswordFile':'%s'}],'backends':[{'name':'b','host':'localhost','port':%d,'sslMode':'require',%s}]")
                        .formatted(user, rig.file("unused", "x"), port, more))
                .connect();
    assertThatThrownBy(() -> as.apply("clear", "'channelBinding':'require'"))
        .hasMessageContaining("does not bind the login");
    assertThat(as.apply("clear", "'channelBinding':'prefer'").value("SELECT user"))
        .isEqualTo("clear");
    assertThat(Attempt.refusal(() -> as.apply("carded", "'channelBinding':'disable'")))
        .isEqualTo("28000");
    assertThat(
            as.apply("carded", "'sslCertFile':'%1$s.crt','sslKeyFile':'%1$s.key'".formatted(carded))
                .value("SELECT client_dn FROM pg_stat_ssl WHERE pid = pg_backend_pid()"))
        .isEqualTo("/CN=carded");

    List<byte[]> openings = new CopyOnWriteArrayList<>();
    int relay = relay(port, openings);
    RawClient bound = as.apply("app", "'channelBinding':'require'");
    rig.pool(
        1,
        "'database':'postgres','backends':[{'name':'b','host':'localhost','port':"
            + relay
            + ",'channelBinding':'require'}]");
    bound.send(Messages.query("SELECT pg_sleep(60)"));
    Postgres.awaitSleeper(port, "postgres");
    bound.cancel();
    assertThat(bound.until('Z')).contains("E 57014");
    assertThat(openings)
        .as("each asks for TLS, and names its server")
        .hasSizeGreaterThan(2)
        .allMatch(
            bytes ->
                ByteBuffer.wrap(bytes).getInt(4) == Opening.SSL
                    && new String(bytes, ISO_8859_1).contains("localhost"));
  }

  /** Passes connections on, and keeps the first bytes that each client sends. */
  private int relay(int target, List<byte[]> openings) throws IOException {
    ServerSocket listener = rig.own(new ServerSocket(0, 50, InetAddress.getLoopbackAddress()));
    Attempt.inBackground(
        () -> {
          while (true) {
            Socket client = rig.own(listener.accept());
            Socket server = rig.own(new Socket("127.0.0.1", target));
            Attempt.inBackground(
                () -> {
                  try (client) {
                    return server.getInputStream().transferTo(client.getOutputStream());
                  }
                });
            Attempt.inBackground(
                () -> {
                  byte[] start = new byte[4_096];
                  openings.add(start);
                  int first = client.getInputStream().read(start);
                  server.getOutputStream().write(start, 0, first);
                  server
                      .getOutputStream()
                      .write(
                          start,
                          first,
                          client.getInputStream().read(start, first, start.length - first));
                  return client.getInputStream().transferTo(server.getOutputStream());
                });
          }
        });
    return listener.getLocalPort();
  }

  @Test
  void aClientLogsInWithACertificateOfTheUsersAuthority() throws Exception {
    Certificates users = new Certificates(rig.directory.resolve("users"));
    Certificates edges = new Certificates(rig.directory.resolve("edges"));
    rig.engine =
        rig.newEngine(
            new ServerTls.Source(
                rig.directory, List.of("localhost", "127.0.0.1"), null, null, edges.ca, users.ca),
            Limits.DEFAULT,
            List.of());
    int port =
        rig.pool(
                1,
                "'serverUser':'app','users':[{'name':'app','password':'app-secret'},{'name':'ann'}],"
                    + "'access':[{'users':['ann'],'authentication':'certificate'},{'authentication':'certificate_and_password'}]")
            .port(Way.TCP);
    String shown = "&sslmode=require&sslcert=%1$s.crt&sslkey=%1$s.pk8";
    String ann = users.issue("ann");
    String app = shown.formatted(users.issue("app"));
    assertThat(
            Stream.of(
                    "user=ann" + shown.formatted(ann),
                    "user=ann" + app,
                    "user=ann" + shown.formatted(edges.issue("ann")),
                    "user=ann&sslmode=require",
                    "user=app&password=app-secret" + app,
                    "user=app&password=wrong" + app,
                    "user=app&password=app-secret&sslmode=disable")
                .map(options -> userAt(port, options)))
        .containsExactly("app", "28000", "28000", "28000", "app", "28P01", "28000");
    rig.pool(1, "");
    int edge =
        rig.newEdge(
            new ClientTls(rig.trust().ca(), Path.of(ann + ".crt"), Path.of(ann + ".key")),
            port,
            LocalPostgres.freePort(0));
    assertThatThrownBy(() -> rig.connect(edge))
        .as("a user's certificate is no edge's")
        .hasMessageContaining("only edges with a client certificate");
  }

  @Test
  void theEdgeOffersOrRequiresTls() throws Exception {
    rig.pool(2, "").port(Way.EDGE);
    rig.edge.offerTls(null, null, false);
    int offering = rig.edge.listen(new HostPort("127.0.0.1", 0));
    CertifiedKey own = rig.engine.tls().authority().issue(List.of("localhost"));
    rig.edge.offerTls(
        rig.file("edge.crt", Pem.text("CERTIFICATE", own.leaf().getEncoded())),
        rig.file("edge.key", Pem.text("PRIVATE KEY", own.key().getEncoded())),
        true);
    int requiring = rig.edge.listen(new HostPort("127.0.0.1", 0));
    String app = "user=app&password=app-secret&sslrootcert=" + rig.trust().ca() + "&sslmode=";
    List<String> modes =
        List.of("require", "require&sslNegotiation=direct", "verify-full", "disable");
    assertThat(modes.stream().map(mode -> userAt(offering, app + mode)))
        .containsExactly("app", "app", "08006", "app");
    assertThat(modes.stream().map(mode -> userAt(requiring, app + mode)))
        .containsExactly("app", "app", "app", "28000");
    try (Connection connection =
            DriverManager.getConnection(
                "jdbc:postgresql://localhost:" + requiring + "/shop?" + app + "require");
        java.sql.Statement statement = connection.createStatement()) {
      statement.setQueryTimeout(1);
      assertThatThrownBy(() -> statement.execute("SELECT pg_sleep(60)"))
          .hasMessageContaining("canceling statement");
    }
  }

  @Test
  void theConsoleHasAccessRulesOfItsOwn() {
    rig.engine.apply(
        Config.EMPTY.withConsole(
            List.of(new Config.ConsoleUser("stats", "p", false)),
            List.of(AccessRule.of(AccessRule.Action.ALLOW, AccessRule.Encryption.REQUIRED))));
    assertThat(
            Stream.of(Way.TCP, Way.EDGE)
                .map(
                    way ->
                        Attempt.refusal(
                            () ->
                                rig.own(RawClient.open(rig.port(way)))
                                    .logIn("stats", "p", "pgbouncer"))))
        .containsExactly("28000", "not refused");
  }
}
