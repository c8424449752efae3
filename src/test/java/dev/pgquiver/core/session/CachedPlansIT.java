package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.join;
import static dev.pgquiver.support.Messages.parse;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.RawClient;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a server has parsed or planned for one client never stands in for another's. */
class CachedPlansIT extends PoolOfOne {
  private static final String TENANTS =
      """
      CREATE FUNCTION tenant() RETURNS text IMMUTABLE LANGUAGE sql AS $$SELECT current_setting('app.tenant')$$;
      CREATE TABLE doc AS SELECT unnest('{a,b}'::text[]) AS owner;
      CREATE FUNCTION mine() RETURNS text LANGUAGE plpgsql AS $$BEGIN RETURN (SELECT owner FROM doc WHERE owner = tenant()); END$$\
      """;

  private static String run(RawClient client, String name) {
    return client.ask(bindAndRun(name), SYNC).get(1);
  }

  @Test
  void aStatementIsNeverOlderThanItsClientsParse() {
    given("CREATE SCHEMA acme; CREATE TABLE public.orders AS SELECT 'public' AS place");
    rig.pool(2, "");
    byte[] prepare = join(parse("s", "SELECT place FROM orders"), SYNC);
    RawClient earlier = rig.connect("search_path", "acme,public");
    earlier.sql("BEGIN");
    earlier.ask(prepare);
    assertThat(run(earlier, "s")).isEqualTo("D public");
    rig.direct("CREATE TABLE acme.orders AS SELECT 'acme' AS place");
    RawClient later = rig.connect("search_path", "acme,public");
    later.ask(prepare);
    RawClient blocker = rig.holder();
    earlier.sql("COMMIT");
    assertThat(run(later, "s")).isEqualTo("D acme");
    blocker.sql("COMMIT");
  }

  @Test
  void aFunctionFindsTheTableThatNowHidesAnother() {
    given(
        "CREATE SCHEMA acme; CREATE TABLE public.orders AS SELECT 'public' AS place; CREATE"
            + " FUNCTION public.place() RETURNS text LANGUAGE plpgsql AS $$BEGIN RETURN (TABLE"
            + " orders); END$$");
    assertThat(once("SELECT place()", "search_path", "acme,public")).isEqualTo("public");
    once("CREATE TABLE acme.orders AS SELECT 'acme' AS place");
    assertThat(once("SELECT place()", "search_path", "acme,public")).isEqualTo("acme");
  }

  @ParameterizedTest
  @ValueSource(strings = {"SELECT owner FROM doc WHERE owner = tenant()", "SELECT mine()"})
  void aPlanHoldsNothingOfAnotherTenant(String statement) {
    given(TENANTS);
    RawClient a = rig.connect("app.tenant", "a");
    RawClient b = rig.connect("app.tenant", "b");
    a.ask(parse("s", statement), SYNC);
    b.ask(parse("s", statement), SYNC);
    for (int turn = 0; turn < 2; turn++) {
      assertThat(run(a, "s")).isEqualTo("D a");
      assertThat(run(b, "s")).isEqualTo("D b");
    }
    a.sql("BEGIN; SELECT 1/0");
    assertThat(a.value("ROLLBACK;" + statement)).isEqualTo("a");
  }

  @Test
  void aFunctionsNowIsNotThatOfAnEarlierClient() {
    given(
        "CREATE FUNCTION stamp() RETURNS timestamptz LANGUAGE plpgsql AS $$BEGIN RETURN"
            + " 'now'::timestamptz; END$$");
    once("SELECT stamp()");
    assertThat(once("SELECT stamp() = now()")).isEqualTo("t");
  }

  @Test
  void aFunctionReadsItsDatesInItsCallersTimeZone() {
    given(
        "CREATE FUNCTION new_year() RETURNS timestamptz LANGUAGE plpgsql AS $$BEGIN RETURN"
            + " timestamptz '2020-01-01'; END$$");
    for (String zone : List.of("UTC", "Asia/Tokyo", "UTC")) {
      assertThat(once("SELECT new_year()", "TimeZone", zone)).startsWith("2020-01-01 00:00:00");
    }
  }

  @Test
  void aPlanHoldsNoTextInAnotherClientsFormat() {
    given("");
    RawClient hex = rig.connect();
    RawClient escaped = rig.connect("bytea_output", "escape");
    List.of(hex, escaped)
        .forEach(client -> client.ask(parse("s", "SELECT 'a'::bytea::text"), SYNC));
    assertThat(run(escaped, "s")).isEqualTo("D a");
    assertThat(run(hex, "s")).isEqualTo("D \\x61");
  }

  @Test
  void describingLeavesTheIsolationLevelOpen() {
    given("");
    RawClient client = rig.connect();
    client.ask(
        parse("s", "SELECT 1"), parse("begin", "BEGIN ISOLATION LEVEL REPEATABLE READ"), SYNC);
    once("SELECT 1; DEALLOCATE ALL");
    assertThat(client.ask(describe("s"), bindAndRun("begin"), SYNC)).endsWith("C BEGIN", "Z T");
  }
}
