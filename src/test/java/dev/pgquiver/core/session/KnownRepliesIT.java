package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.parse;

import dev.pgquiver.support.Messages;
import dev.pgquiver.support.RawClient;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What has succeeded before is answered while every server is busy, and as a server would. */
class KnownRepliesIT extends Scenes {
  private static final String STATE =
      "SELECT current_setting('statement_timeout'), current_setting('search_path'),"
          + " current_setting('DateStyle'), current_setting('TimeZone'),"
          + " coalesce(current_setting('app.tenant', true), ''),"
          + " current_setting('transaction_isolation')";

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SET statement_timeout = 5000|RESET statement_timeout",
        "SET TIME ZONE 'Asia/Tokyo'|SET application_name TO DEFAULT",
        "SET DateStyle = 'SQL, DMY'|SET DateStyle = German|SET DateStyle = ISO",
        "SELECT set_config('TimeZone', 'america/lima', false)",
        "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE",
        "SET app.tenant = acme|SET application_name = other|RESET ALL",
        "SET search_path = north|SET TIME ZONE 3|DISCARD ALL",
        "SELECT pg_advisory_unlock_all()|CLOSE ALL|UNLISTEN *|DISCARD TEMP|DISCARD SEQUENCES|SET"
            + " SESSION AUTHORIZATION DEFAULT"
      })
  void itNeedsNoServer(String statements) {
    List<String> all = List.of(statements.split("\\|"));
    compare(
        stage -> {
          play(stage, stage.connect("application_name", "first"), all);
          RawClient client = stage.connect("application_name", "second");
          stage.whileBusy(Stage.POOL_SIZE, others -> play(stage, client, all));
          stage.othersSee(STATE);
          stage.moved(() -> client.sql(STATE));
        });
  }

  private static void play(Stage stage, RawClient client, List<String> statements) {
    for (String statement : statements) {
      stage.see(client.sql(statement), client.status);
    }
    for (String statement : statements) {
      stage.see(
          client.ask(parse("", statement), describe(""), bindAndRun(""), SYNC), client.status);
    }
    if (!statements.contains("DISCARD ALL")) {
      stage.see(client.sql(String.join(";\n", statements)), client.status);
    }
  }

  @Test
  void aValueThatSetConfigReturnsFollowsItsClient() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          client.ask(parse("s", "SELECT set_config('app.tenant', $1, false)"), SYNC);
          for (String value : List.of("acme", "é", "", "x".repeat(100_000))) {
            stage.see(client.ask(bindAndRun("s", value), SYNC));
            stage.see(client.ask(Messages.bind("", "s", "never run"), SYNC));
            stage.othersSee(STATE);
            stage.moved(() -> client.sql(STATE));
          }
        });
  }

  @ParameterizedTest
  @ValueSource(strings = {"RESET ALL", "RESET plpgsql.check_asserts; RESET app.region"})
  void aCustomSettingIsResetToItsDefault(String reset) {
    compare(
        stage -> {
          stage.connect().sql("ALTER DATABASE " + rig.database + " SET app.region = 'base'");
          RawClient client = stage.connect();
          for (String region : List.of("north", "", "north")) {
            stage.play(
                client,
                "DO $$BEGIN END$$; SET plpgsql.check_asserts = off; SET app.region = '"
                    + region
                    + "'",
                reset);
            stage.moved(
                () -> client.sql("DO $$BEGIN END$$; SHOW plpgsql.check_asserts; SHOW app.region"));
          }
        });
  }

  @Test
  void aResetQueryStillLetsGoOfWhatTheSessionHolds() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          String reset = "SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL";
          stage.play(client, reset, "LISTEN news", reset, "SELECT pg_listening_channels()");
          stage.play(client, "SELECT pg_advisory_lock(1)", reset);
          stage.play(stage.connect(), "SELECT pg_try_advisory_xact_lock(1)");
        });
  }

  @Test
  void aRoleThatHasGoneIsRefusedThoughItWasSetBefore() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          String role = "gone_" + rig.database;
          stage.play(client, "CREATE ROLE " + role, "SET ROLE " + role, "RESET ROLE");
          stage.play(
              client,
              "DROP ROLE " + role,
              "SET ROLE " + role,
              "SET work_mem = wrong",
              "SET work_mem = wrong",
              "SET SESSION CHARACTERISTICS AS TRANSACTION READONLY");
        });
  }
}
