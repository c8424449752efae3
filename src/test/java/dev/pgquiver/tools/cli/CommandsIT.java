package dev.pgquiver.tools.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.core.config.DatabaseUrl;
import dev.pgquiver.support.Program;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.net.ConnectException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.Driver;
import java.util.Map;
import java.util.Properties;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CommandsIT {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "nonsense",
        "edge",
        "edge --server nowhere",
        "edge --server h:1 --ca missing.crt",
        "edge --server 127.0.0.1:1 --tls-cert missing.crt --tls-key missing.key",
        "bench --server h:1 --rate 0",
        "import missing.ini",
        "serve --nonsense"
      })
  void badInputGetsOneLine(String arguments) {
    try (Program program = Program.jar(Map.of(), arguments.split(" "))) {
      assertThat(program.status()).isPositive();
      assertThat(program.output()).hasLineCount(1).startsWith("pgquiver: ");
    }
  }

  @Test
  void helpAndVersionWork() {
    assertThat(Program.jar(Map.of(), "edge", "--help").finish(0)).contains("--server");
    assertThat(Program.jar(Map.of(), "--version").finish(0))
        .matches("pgquiver \\d+\\.\\d+\\.\\d+\\s*");
  }

  @Test
  void theDemoServesWhatItPrintsAndStopsAllOfIt() {
    try (Program demo = Program.jar(Map.of(), "demo")) {
      DatabaseUrl url = DatabaseUrl.parse("", demo.awaitOutput("psql (\\S+)\\s"));
      int postgres;
      try (RawClient client =
          RawClient.open(url.backends().get(0).port())
              .logIn(url.user().name(), url.user().password(), url.database())) {
        postgres = Integer.parseInt(client.value("SELECT inet_server_port() FROM product LIMIT 1"));
      } finally {
        demo.process.destroy();
      }
      assertThat(demo.status()).isZero();
      assertThatThrownBy(() -> RawClient.open(postgres)).hasCauseInstanceOf(ConnectException.class);
    }
  }

  @Test
  void theJdbcJarNeedsNothingButTheDriver() throws Exception {
    URL[] jars = {
      Path.of("target/pgquiver-jdbc.jar").toUri().toURL(),
      org.postgresql.Driver.class.getProtectionDomain().getCodeSource().getLocation()
    };
    Driver driver =
        (Driver)
            new URLClassLoader(jars, ClassLoader.getPlatformClassLoader())
                .loadClass("org.postgresql.Driver")
                .getConstructor()
                .newInstance();
    try (Rig rig = new Rig().pool(1, "");
        Connection connection =
            driver.connect(
                "jdbc:postgresql://localhost:"
                    + rig.engine.quicPort()
                    + "/shop?user=app&password=app-secret&socketFactory=dev.pgquiver.client.QuicSocketFactory&pgquiverCa="
                    + rig.trust().ca(),
                new Properties())) {
      assertThat(connection.isValid(5)).isTrue();
      assertThat(rig.engine.sessions())
          .singleElement()
          .matches(session -> session.transport().equals("quic"));
    }
  }
}
