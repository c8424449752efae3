package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.FLUSH;
import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bind;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.join;
import static dev.pgquiver.support.Messages.message;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A setting reads, and resets, as it would in a session of its own. */
class SettingsIT extends PoolOfOne {
  private static final String SCHEMAS =
      """
      CREATE SCHEMA acme; CREATE TABLE acme.item AS SELECT 'acme' AS n; CREATE TABLE public.item AS SELECT 'public' AS n;
      CREATE FUNCTION public.place(out seen text) LANGUAGE plpgsql AS $$BEGIN SET search_path = pg_catalog; %s; seen := (TABLE item); END$$\
      """;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "RESET search_path",
        "RESET ALL",
        "SET search_path TO DEFAULT",
        "PERFORM set_config('search_path', NULL, false)",
        "EXECUTE 'RESET search_path'"
      })
  void resetInCodeReturnsToTheStartupValue(String reset) {
    given(SCHEMAS.formatted(reset));
    RawClient tenant = rig.connect("search_path", "acme");
    for (int turn = 0; turn < 2; turn++) {
      assertThat(tenant.value("SELECT public.place()")).isEqualTo("acme");
      assertThat(once("TABLE item")).isEqualTo("public");
      assertThat(once("SELECT public.place()")).isEqualTo("public");
      assertThat(tenant.value("TABLE item")).isEqualTo("acme");
    }
  }

  @Test
  void laterInATransactionItFailsOnceRatherThanGoAstray() {
    given(SCHEMAS.formatted("RESET search_path"));
    RawClient tenant = rig.connect("search_path", "acme");
    for (String expected : List.of("E 0A000", "acme")) {
      tenant.sql("BEGIN");
      tenant.sql("SELECT 1");
      assertThat(tenant.value("SELECT public.place()")).isEqualTo(expected);
      tenant.sql("ROLLBACK");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "INSERT INTO doc DEFAULT VALUES|E 42704",
        "TABLE front|E 42704",
        "SHOW app.tenant|E 42704",
        "SELECT tenant()|E 42704",
        "SELECT current_setting('app.tenant', true) IS NULL|t",
        "SELECT current_setting(concat('app.', 'tenant'), true) IS NULL|t"
      })
  void aSettingThatWasNeverMadeIsMissing(String statement, String expected) {
    given(
        "CREATE TABLE doc (tenant text DEFAULT current_setting('app.tenant')); CREATE VIEW front AS"
            + " SELECT current_setting('app.tenant');CREATE FUNCTION tenant() RETURNS text LANGUAGE"
            + " sql AS $$SELECT current_setting('app.tenant')$$");
    for (String making :
        List.of("BEGIN; SET LOCAL app.tenant = 'a'; COMMIT", "SET app.tenant = 'a'; SELECT 1")) {
      once(making);
      assertThat(once(statement)).isEqualTo(expected);
    }
  }

  @Test
  void aBoundNameMakesOnlyThatSetting() {
    given("");
    once("BEGIN; SET LOCAL app.tenant = 'a'; COMMIT");
    RawClient client = rig.connect();
    client.ask(parse("", "SELECT set_config($1, $2, true)"), bindAndRun("", "app.user", "u"), SYNC);
    assertThat(client.value("SHOW app.tenant")).isEqualTo("E 42704");
  }

  @Test
  void aSessionThatPinsItselfGetsAServerThatSuitsItsLaterStatements() {
    given(SCHEMAS.formatted("RESET search_path"));
    once("BEGIN; SET LOCAL app.tenant = 'a'; COMMIT");
    RawClient client = rig.connect("search_path", "acme");
    client.sql("CREATE TEMP TABLE mine (n int)");
    assertThat(client.value("SHOW app.tenant")).isEqualTo("E 42704");
    assertThat(client.value("SELECT public.place()")).isEqualTo("acme");
  }

  @Test
  void aReadThatCannotTellCostsNoServer() {
    given("ALTER DATABASE " + rig.database + " SET app.region = 'none'");
    once("SET app.region = 'x'; SELECT 1");
    assertThat(once("SHOW app.region")).isEqualTo("none");
    String server = once("SET app.region = 'x'; SET app.tenant = 'a';" + Postgres.SERVER);
    assertThat(
            once(
                "SELECT current_setting('app.region'), nullif(current_setting('app.tenant', true),"
                    + " '') IS NULL"))
        .isEqualTo("none|t");
    assertThat(once(Postgres.SERVER)).isEqualTo(server);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "RESET ALL|0.3",
        "RESET pg_trgm.similarity_threshold|0.3",
        "DO $$BEGIN RESET ALL; END$$|0.3",
        "SELECT 1|0.5",
        "SET pg_trgm.similarity_threshold = 'much'|0.3"
      })
  void anExtensionsSettingWorksWhereItsLibraryIsLoaded(String second, String limit) {
    given("CREATE EXTENSION pg_trgm");
    RawClient client = rig.connect();
    client.sql("SET pg_trgm.similarity_threshold = 0.5");
    client.sql(second);
    once("SELECT similarity('a', 'b'); SET work_mem = '5MB'");
    assertThat(client.value("SELECT show_limit()")).isEqualTo(limit);
  }

  @Test
  void theLimitOnAQueryCountsForEachStatement() {
    given("");
    RawClient client = rig.pool(1, "'timeouts':{'queryMs':1500}").connect();
    byte[] nap = bindAndRun("nap");
    assertThat(client.ask(parse("nap", "SELECT pg_sleep(0.3)"), nap, nap, nap, nap, nap, nap, SYNC))
        .noneMatch(reply -> reply.startsWith("E"));
    assertThat(client.value("SELECT pg_sleep(0.3);".repeat(6) + "SELECT 1")).isEqualTo("1");
    client.send(query("SELECT 1;".repeat(30)), query("SELECT pg_sleep(14)")).until('Z');
    assertThat(client.until('Z')).contains("E 57014");
    assertThat(client.ask(nap, parse("", "SELECT pg_sleep(14)"), bindAndRun(""), nap, SYNC))
        .contains("E 57014");
  }

  @Test
  void closedPortalsDoNotCountTowardTheLimit() {
    given("");
    RawClient client = rig.holder();
    client.ask(parse("s", "SELECT pg_notify('jobs', 'x')"), SYNC);
    for (int round = 0; round < 21; round++) {
      int first = round * 500;
      assertThat(
              client.ask(
                  IntStream.range(first, first + 500)
                      .mapToObj(
                          n ->
                              join(
                                  bind("p" + n, "s"),
                                  message('C', "Pp" + n + "\0"),
                                  n % 500 == 499 ? SYNC : FLUSH))
                      .toArray(byte[][]::new)))
          .endsWith("Z T");
    }
  }
}
