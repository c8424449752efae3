package dev.pgquiver.appliance.frontend;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.core.auth.Md5;
import dev.pgquiver.core.auth.ScramVerifier;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class RotationIT {
  @AutoClose final Rig rig = new Rig();
  final String user = rig.role("r", "");

  private void passwords(String fields) {
    rig.pool(2, "'timeouts':{'waitMs':3000},'users':[{'name':'" + user + "'," + fields + "}]");
  }

  private String logIn(Way way, String password) {
    return Attempt.refusal(
        () -> {
          RawClient client = rig.logIn(way, user, password);
          if (!client.value("SELECT 1").equals("1")) {
            throw new PgException(client.lastError);
          }
        });
  }

  private void changeOnServer(String password) {
    rig.direct("ALTER ROLE " + user + " PASSWORD '" + password + "'");
    rig.engine.controls().reconnect("shop");
  }

  private void bothWork() {
    for (Way way : List.of(Way.TCP, Way.EDGE, Way.EDGE)) {
      assertThat(Stream.of("p", "next", "wrong").map(password -> logIn(way, password)))
          .containsExactly("not refused", "not refused", "28P01");
    }
  }

  @Test
  void noLoginFailsWhileAPasswordRotates() {
    passwords("'password':'p'");
    rig.logIn(Way.TCP, user, "p");
    passwords("'password':'next','previousPassword':'p'");
    assertThat(rig.engine.sessions())
        .extracting(SessionSnapshot::previousPassword)
        .containsExactly(true);
    bothWork();
    changeOnServer("next");
    bothWork();
    assertThat(rig.engine.sessions().filter(SessionSnapshot::previousPassword)).hasSize(7);
    assertThat(rig.engine.pool("shop").previousPasswordLogins()).isEqualTo(6);
    assertThat(rig.journal.of("login.previous_password"))
        .hasSize(6)
        .allMatch(event -> event.actor().equals(user));
    passwords("'password':'next'");
    assertThat(Stream.of(Way.values()).map(way -> logIn(way, "p"))).containsOnly("28P01");
  }

  @Test
  void eitherPasswordCanBeAVerifier() {
    String stored = "SELECT rolpassword FROM pg_authid WHERE rolname = '" + user + "'";
    passwords("'password':'next','previousPassword':'" + rig.direct(stored) + "'");
    bothWork();
    changeOnServer("next");
    passwords("'password':'" + rig.direct(stored) + "','previousPassword':'p'");
    assertThat(logIn(Way.TCP, "next")).isEqualTo("not refused");
    Attempt.eventually(this::bothWork);
    passwords("'password':'next','previousPassword':'" + Md5.verifier(user, "p") + "'");
    Attempt.eventually(this::bothWork);
    assertThatThrownBy(
            () ->
                passwords(
                    "'password':'"
                        + rig.direct(stored)
                        + "','previousPassword':'"
                        + Md5.verifier(user, "p")
                        + "'"))
        .hasMessageContaining("one of the two in plain text");
  }

  @Test
  void aServersPasswordIsReadFromItsFileAtEachConnect() throws IOException {
    Path file = rig.file("token", "\uFEFFp\r\n");
    passwords("'password':'mine','serverPasswordFile':'" + file + "'");
    assertThat(List.of(logIn(Way.TCP, "mine"), logIn(Way.TCP, "p")))
        .containsExactly("not refused", "28P01");
    String token = "t".repeat(16 * 1024);
    rig.file("token", token + "\n");
    changeOnServer(ScramVerifier.derive(token, new byte[16], 4096).verifier().format());
    assertThat(logIn(Way.TCP, "mine")).isEqualTo("not refused");
    Files.delete(file);
    Files.createSymbolicLink(file, Path.of("pom.xml").toAbsolutePath());
    rig.engine.controls().reconnect("shop");
    assertThat(logIn(Way.TCP, "mine")).isEqualTo("28000");
    assertThat(rig.engine.pool("shop").refusedLogins().get(0).reason())
        .contains("leads out of PGQUIVER_SECRET_FILES");
  }
}
