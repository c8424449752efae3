package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Attempt.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.pgquiver.support.Messages;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A session has the defaults of the moment at which it logged in. */
class DefaultsIT {
  private static final String SHOW =
      "SELECT concat_ws(' ', current_setting('statement_timeout'), current_setting('work_mem'),"
          + " current_setting('TimeZone'), current_setting('app.region', true))";

  @AutoClose final Rig rig = new Rig();
  final String user = rig.role("u", "");

  @BeforeEach
  void startPool() {
    rig.direct(
        alter("SET work_mem = '5MB'", "SET timezone = 'Asia/Tokyo'", "SET app.region = 'north'"));
    rig.pool(
        1,
        "'users':[{'name':'app','password':'app-secret'},{'name':'" + user + "','password':'p'}]");
  }

  private String alter(String... changes) {
    return String.join(
        ";", Stream.of(changes).map(change -> "ALTER ROLE " + user + " " + change).toList());
  }

  private RawClient connect(Way way) {
    return rig.logIn(way, user, "p");
  }

  @ParameterizedTest
  @CsvSource({"TCP,false", "TCP,true", "EDGE,false", "EDGE,true"})
  void newSessionsGetNewDefaultsAndOpenOnesKeepTheirs(Way way, boolean throughPool) {
    RawClient old = connect(way);
    RawClient unused = connect(way);
    old.sql("SET app.region = 'own'; SET work_mem = '9MB'");
    String change =
        alter(
            "SET statement_timeout = '7s'",
            "RESET work_mem",
            "SET timezone = 'Europe/Oslo'",
            "SET app.region = 'south'");
    assertThat(throughPool ? rig.connect().value(change) : rig.direct(change)).isEmpty();
    String after = "7s 4MB Europe/Oslo south";
    if (!throughPool) {
      eventually(() -> assertThat(connect(way).value(SHOW)).isEqualTo(after));
    }
    RawClient fresh = connect(way);

    assertThat(fresh.value(SHOW)).isEqualTo(after);
    assertThat(old.value(SHOW)).isEqualTo("0 9MB Asia/Tokyo own");
    for (String reset :
        List.of(
            "RESET work_mem; RESET app.region; RESET timezone; RESET statement_timeout",
            "RESET ALL",
            "DISCARD ALL")) {
      for (RawClient client : List.of(fresh, old, unused, fresh)) {
        client.sql("SET app.region = 'own'; SET timezone = 'UTC'");
        assertThat(client.value(reset)).isEmpty();
        assertThat(client.status)
            .containsEntry("TimeZone", client == fresh ? "Europe/Oslo" : "Asia/Tokyo");
        assertThat(client.value(SHOW))
            .as(reset)
            .isEqualTo(client == fresh ? after : "0 5MB Asia/Tokyo north");
      }
    }
  }

  @Test
  void aNewIdleLimitEndsOnlyNewSessions() {
    assumeTrue(!rig.direct("SHOW server_version").startsWith("13"));
    RawClient old = connect(Way.TCP);
    old.sql(alter("SET idle_session_timeout = 500"));
    assertThat(connect(Way.TCP).until('E')).containsExactly("E 57P05");
    old.sql("SELECT 1");
    assertThat(connect(Way.TCP).until('E')).containsExactly("E 57P05");
    assertThat(old.value("SELECT 1")).isEqualTo("1");
  }

  @Test
  void aDefaultThatOnlyASuperuserMaySetEndsASessionOnlyIfItChangesResults() {
    RawClient old = connect(Way.TCP);
    RawClient admin = rig.connect();
    admin.sql(alter("SET temp_file_limit = '1GB'"));
    assertThat(connect(Way.TCP).value("SHOW temp_file_limit")).isEqualTo("1GB");
    assertThat(old.value("SELECT 1")).isEqualTo("1");

    admin.sql(alter("SET session_replication_role = replica"));
    assertThat(connect(Way.TCP).value("SHOW session_replication_role")).isEqualTo("replica");
    assertThat(old.send(Messages.query("SELECT 1")).until('E')).containsExactly("E 57P01");
  }

  @Test
  void aTenantsAlterRoleReplacesNobodyElsesConnections() {
    RawClient other = rig.connect();
    RawClient tenant = connect(Way.TCP);
    String server = "SELECT backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid()";
    List<String> before = List.of(other.value(server), tenant.value(server));

    assertThat(tenant.value("ALTER ROLE app SET work_mem = '1MB'")).isEqualTo("E 42501");
    assertThat(connect(Way.TCP).value(server)).isEqualTo(before.get(1));
    assertThat(tenant.value("ALTER ROLE CURRENT_USER SET work_mem = '6MB'")).isEmpty();
    assertThat(connect(Way.TCP).value("SHOW work_mem")).isEqualTo("6MB");
    assertThat(List.of(other.value(server), rig.connect().value(server)))
        .containsOnly(before.get(0));
  }

  @Test
  void aServerThatWithholdsItsSettingsStillServes() {
    rig.direct("REVOKE SELECT ON pg_settings FROM PUBLIC");
    assertThat(connect(Way.TCP).value("SHOW work_mem")).isEqualTo("5MB");
  }
}
