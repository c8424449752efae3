package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Attempt.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.pgquiver.support.Attempt;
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
import org.junit.jupiter.params.provider.ValueSource;

/** What a login trigger has set is each session's, whatever others have done to its server. */
class LoginTriggerIT {
  private static final String SHOW =
      "SELECT concat_ws(' ', current_setting('default_transaction_read_only'),"
          + " current_setting('app.' || 'tenant', true), current_setting('temp_file_limit'))";

  @AutoClose final Rig rig = new Rig();
  final String user = rig.role("u", "");
  final String lesser = rig.role("lesser", "ROLE " + user);

  @BeforeEach
  void requireLoginTriggers() {
    assumeTrue(Integer.parseInt(rig.direct("SHOW server_version_num")) >= 170_000);
  }

  private void trigger(String body) {
    assertThat(
            rig.direct(
                """
                CREATE OR REPLACE FUNCTION on_login() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
                  AS $$BEGIN IF session_user = '%s' THEN %s; END IF; END$$;
                DROP EVENT TRIGGER IF EXISTS on_login;
                CREATE EVENT TRIGGER on_login ON login EXECUTE FUNCTION on_login()\
                """
                    .formatted(user, body)))
        .isEmpty();
  }

  private void pool(String more) {
    rig.pool(1, "'users':[{'name':'" + user + "','password':'p'}]" + more);
  }

  private RawClient connect(String... parameters) {
    return rig.own(RawClient.open(rig.port(Way.TCP))).logIn(user, "p", "shop", parameters);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '"',
      value = {
        "SET app.tenant = 'acme' # -1",
        "PERFORM name_tenant() # -1",
        "PERFORM set_config('app' || '.ten' || 'ant', 'acme', false) # -1",
        "SET app.tenant = 'acme'; SET temp_file_limit = '1GB' # 1GB"
      })
  void itOutlastsEveryWipe(String more, String limit) {
    rig.direct(
        "CREATE FUNCTION name_tenant() RETURNS text RETURN set_config('app.tenant', 'acme',"
            + " false)");
    trigger("SET default_transaction_read_only = on; " + more);
    for (String mode :
        List.of(
            "", ",'strict':true", ",'mode':'session'", ",'connectQuery':'SET work_mem = 999'")) {
      pool(mode);
      for (String mess :
          List.of(
              "DO $$BEGIN EXECUTE 'SELECT 1'; END$$",
              "SET default_transaction_read_only = off; SET app.tenant = 'other'",
              "SET ROLE " + lesser + "; SET lock_timeout = 5",
              "SELECT 1; RESET ALL",
              "DISCARD ALL")) {
        try (RawClient other = connect()) {
          assertThat(other.value(mess)).doesNotStartWith("E ");
          other.sql("SELECT 1");
        }
        try (RawClient next = connect()) {
          assertThat(next.status).containsEntry("default_transaction_read_only", "on");
          assertThat(next.value(SHOW)).as(mode + " " + mess).isEqualTo("on acme " + limit);
          assertThat(next.value("CREATE TEMP TABLE t ()")).isEqualTo("E 25006");
        }
      }
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '"',
      value = {
        "CREATE TEMP TABLE mine AS SELECT random() AS n; GRANT ALL ON mine TO PUBLIC # TABLE mine",
        "PERFORM set_config('app.id', gen_random_uuid()::text, false) # SHOW app.id"
      })
  void whatItMakesForOneLoginStaysWithOneSession(String body, String reading) {
    trigger(body);
    pool(",'size':2");
    List<RawClient> clients = List.of(connect(), connect("work_mem", "5MB"));
    List<String> seen =
        Stream.concat(clients.stream(), clients.stream())
            .map(client -> client.value(reading))
            .toList();
    assertThat(seen)
        .noneMatch(value -> value.startsWith("E "))
        .containsExactly(seen.get(0), seen.get(1), seen.get(0), seen.get(1));
    assertThat(seen.get(0)).isNotEqualTo(seen.get(1));
    assertThat(clients.get(1).value("SHOW work_mem")).isEqualTo("5MB");
  }

  @Test
  void aSessionsOwnResetUndoesItAsItDoesDirectly() {
    trigger("SET default_transaction_read_only = on");
    pool("");
    RawClient resetting = connect();
    RawClient other = connect();
    resetting.sql("RESET ALL");
    assertThat(
            Stream.of(resetting, other, resetting)
                .map(each -> each.value("SHOW transaction_read_only")))
        .containsExactly("off", "on", "off");
  }

  @Test
  void itSeesEachClientsStartupParameters() {
    trigger(
        """
        CASE current_setting('application_name') WHEN 'report' THEN SET default_transaction_read_only = on;
        WHEN 'banned' THEN RAISE 'no' USING ERRCODE = '28000'; ELSE END CASE\
        """);
    pool("");
    assertThat(
            Stream.of("report", "web", "report", "web")
                .map(name -> connect("application_name", name).value("SHOW transaction_read_only")))
        .containsExactly("on", "off", "on", "off");
    assertThat(Attempt.refusal(() -> connect("application_name", "banned"))).isEqualTo("28000");
  }

  @ParameterizedTest
  @ValueSource(strings = {"'app.tenant'", "'app.' || 'tenant'"})
  void newSessionsFollowAChangedTrigger(String name) {
    pool("");
    connect().sql("SELECT 1");
    for (String tenant : List.of("acme", "other")) {
      trigger("PERFORM set_config(" + name + ", '" + tenant + "', false)");
      eventually(() -> assertThat(connect().value(SHOW)).isEqualTo("off " + tenant + " -1"));
    }
  }
}
