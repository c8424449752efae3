package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Interpreted;
import dev.pgquiver.core.state.Pin;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What no query wipes stays with its client, and then goes with its server. */
class LastingStateIT extends PoolOfOne {
  private static final String APPLY =
      """
      CREATE FUNCTION apply(statement text) RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE statement; END$$;
      CREATE FUNCTION compute(part text) RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE 'SELECT ' || part; END$$;
      CREATE FUNCTION wrapper() RETURNS void LANGUAGE sql AS $$SELECT compute('set_config(''app.tenant'', ''acme'', false)')$$;
      CREATE FUNCTION put(name text, value text) RETURNS text LANGUAGE sql AS 'SELECT set_config(name, value, false)';
      CREATE TABLE script AS SELECT 'SET app.tenant = acme' AS body\
      """;

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "SELECT setseed(0.5)|",
        "SET seed = 0.5|",
        "SELECT (0.5::float8).setseed|",
        "SELECT apply('SELECT setseed(0.5)')|",
        "SELECT setseed(0.5)|'strict':true",
        "SELECT setseed(0.5)|'mode':'session'"
      })
  void aSeedEndsWithItsSession(String seeding, String pool) {
    given(APPLY);
    rig.pool(1, pool == null ? "" : pool);
    List<String> drawn =
        Stream.generate(() -> once(seeding) + once("SELECT random()")).limit(2).toList();
    assertThat(drawn).doesNotHaveDuplicates().noneMatch(value -> value.startsWith("E"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"$_SHARED{user}", "$main::user", "$user"})
  void anInterpretersMemoryStaysWithItsClient(String variable) {
    assumeAvailable("plperl");
    given(
        "CREATE FUNCTION swap(text) RETURNS text LANGUAGE plperl AS $$ my $was = %1$s // 'nobody'; %1$s = $_[0]; $was $$"
            .formatted(variable));
    RawClient owner = rig.connect();
    owner.sql("SELECT swap('one')");
    assertThat(pins()).containsExactly(Pin.INTERPRETER.reason());
    assertThat(owner.value("SELECT swap('two')")).isEqualTo("one");
    owner.close();
    assertThat(once("SELECT swap('three')")).isEqualTo("nobody");
  }

  @Test
  void interpretedCodeWithoutGlobalsDoesNotPin() {
    assertThat(
            Interpreted.effectsOf("plperl", "my ($a1, $b1) = @_; return $a1 + $b1", false)
                .isEmpty())
        .isTrue();
    assertThat(
            Interpreted.effectsOf("plpython3u", "import json\nreturn json.dumps(x)", false)
                .isEmpty())
        .isTrue();
    assertThat(Stream.of("GD['a'] = x", "import sys", "import json\njson.mine = x", "global y"))
        .allMatch(
            source ->
                Interpreted.effectsOf("plpython3u", source, true).has(Effect.INTERPRETER_MEMORY));
  }

  @Test
  void anExtensionsMemoryStaysWithItsClient() {
    assumeAvailable("hypopg");
    given("CREATE TABLE item (n int)");
    once("SELECT hypopg_create_index('CREATE INDEX ON item (n)')");
    assertThat(once("SELECT count(*) FROM hypopg()")).isEqualTo("0");
  }

  @Test
  void aTemporarySlotPinsUntilItIsDroppedAndGoesWithItsClient() {
    given("");
    String create =
        "SELECT 1 FROM pg_create_physical_replication_slot('" + rig.database + "', false, true)";
    RawClient client = rig.connect();
    client.sql(create);
    assertThat(pins()).containsExactly(Pin.REPLICATION_SLOT.reason());
    client.sql("SELECT pg_drop_replication_slot('" + rig.database + "')");
    assertThat(once(create)).isEqualTo("1");
    Attempt.eventually(
        () ->
            assertThat(
                    rig.direct(
                        "SELECT count(*) FROM pg_replication_slots WHERE slot_name ="
                            + " current_database()"))
                .isEqualTo("0"));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT apply('SET app.tenant = acme')",
        "SELECT compute($$set_config('app.tenant', 'acme', false)$$)",
        "SELECT wrapper()",
        "SELECT put('app.tenant', 'acme')",
        "DO $$BEGIN PERFORM apply('SET app.tenant = acme'); END$$",
        "SELECT query_to_xml($$SELECT set_config('app.tenant', 'acme', false)$$, true, true, '')"
      })
  void aSettingThatATextSpellsOutFollowsWithoutAPin(String statement) {
    given(APPLY);
    RawClient client = rig.connect();
    client.sql(statement);
    assertThat(once(TENANT)).isEmpty();
    assertThat(client.value(TENANT)).isEqualTo("acme");
  }

  @Test
  void aBoundStatementIsReadLikeALiteral() {
    given(APPLY);
    RawClient client = rig.connect();
    client.ask(parse("", "SELECT apply($1)"), bindAndRun("", "SET app.tenant = acme"), SYNC);
    assertThat(once(TENANT)).isEmpty();
    assertThat(client.value(TENANT)).isEqualTo("acme");
  }

  @Test
  void aStatementFromATablePinsAndSaysSo() {
    given(APPLY);
    RawClient client = rig.connect();
    client.sql("SELECT apply('SELECT 1')");
    assertThat(pins()).isEmpty();
    client.sql("SELECT apply(body) FROM script");
    assertThat(pins()).containsExactly(Pin.COMPUTED_SQL.reason());
    assertThat(client.value(TENANT)).isEqualTo("acme");
  }

  @Test
  void aPidThatWasAskedForIsNeverAnotherClientsAndStillCancelsItsOwn() {
    given("");
    RawClient mine = rig.connect();
    String pid = mine.value("SELECT pg_backend_pid()");
    assertThat(mine.value("SELECT pg_backend_pid()")).isEqualTo(pid);
    assertThat(
            once(
                "SELECT "
                    + pid
                    + " IN (SELECT pid FROM pg_stat_activity WHERE query = current_query())"))
        .isEqualTo("f");
    Attempt.eventually(
        () ->
            assertThat(rig.direct("SELECT count(*) FROM pg_stat_activity WHERE pid = " + pid))
                .isEqualTo("0"));
    rig.pool(2, "");
    mine.send(query("SELECT pg_sleep(20)"));
    Postgres.awaitSleeper(Postgres.PORT, rig.database);
    assertThat(once("SELECT pg_cancel_backend(" + pid + ")")).isEqualTo("t");
    assertThat(mine.until('Z')).contains("E 57014");
  }
}
