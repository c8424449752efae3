package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.nio.charset.Charset;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** State that a statement's text does not show stays with its owner, and reaches no other. */
class HiddenStateIT extends Scenes {
  private static final String TENANT = "SELECT coalesce(current_setting('app.tenant', true), '')";
  private static final String SET = "set_config('app.tenant', 'acme', false)";
  private static final String MARKS =
      """
      CREATE FUNCTION mark() RETURNS int LANGUAGE plpgsql AS $$BEGIN PERFORM %s; RETURN 1; END$$;
      CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM mark(); RETURN NULL; END$$;
      """
          .formatted(SET);

  private static final String ON_DDL =
      "CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN PERFORM"
          + " public.mark(); END$$; CREATE EVENT TRIGGER e ON ddl_command_end WHEN TAG IN"
          + " ('COMMENT', 'GRANT', 'REVOKE') EXECUTE FUNCTION on_ddl()";

  private static String trigger(String event, String table) {
    return "CREATE TRIGGER t AFTER %s ON %s FOR EACH ROW EXECUTE FUNCTION on_row();"
        .formatted(event, table);
  }

  static Stream<Arguments> ways() {
    String insert = "INSERT INTO item VALUES (1)";
    return Stream.of(
        argumentSet("trigger", trigger("INSERT", "item"), insert),
        argumentSet(
            "deferred trigger",
            "CREATE CONSTRAINT TRIGGER t AFTER INSERT ON item INITIALLY DEFERRED FOR EACH ROW"
                + " EXECUTE FUNCTION on_row()",
            "BEGIN|" + insert + "|COMMIT"),
        argumentSet("view", "CREATE VIEW front AS SELECT " + SET, "TABLE front"),
        argumentSet(
            "view of a view",
            "CREATE VIEW back AS SELECT mark(); CREATE VIEW front AS TABLE back",
            "TABLE front"),
        argumentSet(
            "write through a view",
            trigger("INSERT", "item") + "CREATE VIEW front AS TABLE item",
            "INSERT INTO front VALUES (1)"),
        argumentSet("rule", "CREATE RULE r AS ON INSERT TO item DO ALSO SELECT mark()", insert),
        argumentSet("default", "ALTER TABLE item ADD t text DEFAULT " + SET, insert),
        argumentSet("check", "ALTER TABLE item ADD CHECK (mark() = 1)", insert),
        argumentSet(
            "domain",
            "CREATE DOMAIN marked AS int CHECK (mark() = 1); ALTER TABLE item ADD m marked",
            "INSERT INTO item VALUES (1, 1)"),
        argumentSet(
            "policy",
            insert
                + "; ALTER TABLE item ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON item USING"
                + " (mark() = 1); GRANT USAGE ON SCHEMA public TO PUBLIC; GRANT SELECT ON item TO"
                + " PUBLIC",
            "SET ROLE pg_monitor|TABLE item"),
        argumentSet(
            "cascade",
            insert
                + "; CREATE TABLE part (n int REFERENCES item ON DELETE CASCADE); INSERT INTO part"
                + " VALUES (1);"
                + trigger("DELETE", "part"),
            "DELETE FROM item"),
        argumentSet(
            "partition",
            "CREATE TABLE whole (n int) PARTITION BY LIST (n); CREATE TABLE one PARTITION OF whole"
                + " DEFAULT;"
                + trigger("INSERT", "one"),
            "INSERT INTO whole VALUES (1)"),
        argumentSet(
            "a write in a function",
            trigger("INSERT", "item")
                + "CREATE FUNCTION outer_one() RETURNS void LANGUAGE sql AS '"
                + insert
                + "'",
            "SELECT outer_one()"),
        argumentSet(
            "procedure",
            "CREATE PROCEDURE enter() LANGUAGE sql AS 'SELECT mark()'",
            "CALL enter()"),
        argumentSet(
            "operator",
            "CREATE FUNCTION sum_up(int, int) RETURNS int LANGUAGE sql AS 'SELECT mark()';"
                + " CREATE OPERATOR @+@ (FUNCTION = sum_up, LEFTARG = int, RIGHTARG = int)",
            "SELECT 1 @+@ 1"));
  }

  static Stream<Arguments> rarerWays() {
    String insert = "INSERT INTO item VALUES (1)";
    return Stream.of(
        argumentSet(
            "computed SQL",
            "CREATE FUNCTION run(what text) RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE"
                + " 'SELECT ' || what; END$$",
            "SELECT run('mark()')"),
        argumentSet(
            "a table that a procedure swaps in",
            "CREATE TABLE next (n int);"
                + trigger("INSERT", "next")
                + "CREATE PROCEDURE swap() LANGUAGE plpgsql AS $$BEGIN DROP TABLE item; ALTER TABLE"
                + " next RENAME TO item; END$$",
            "CALL swap()|" + insert),
        argumentSet(
            "a temporary table's trigger",
            "",
            "CREATE TEMP TABLE mine (n int);"
                + trigger("INSERT", "mine")
                + "|INSERT INTO mine VALUES (1)|DROP TABLE mine"),
        argumentSet(
            "a temporary function",
            "",
            "CREATE FUNCTION pg_temp.lower() RETURNS int LANGUAGE sql AS 'SELECT mark()'|SELECT"
                + " pg_temp.lower()|DROP FUNCTION pg_temp.lower"),
        argumentSet(
            "a polymorphic function as a field",
            "CREATE FUNCTION seen(anyelement) RETURNS int LANGUAGE sql AS 'SELECT mark()'",
            "SELECT v.seen FROM (VALUES (1)) v"),
        argumentSet(
            "a function with defaults as a field",
            "CREATE FUNCTION seen(int, int = 0) RETURNS int LANGUAGE sql AS 'SELECT mark()'",
            "SELECT (1).seen"),
        argumentSet(
            "a default argument",
            "CREATE FUNCTION outer_one(int = mark()) RETURNS int LANGUAGE sql AS 'SELECT $1'",
            "SELECT outer_one()"),
        argumentSet(
            "a body in standard SQL",
            trigger("INSERT", "item")
                + "CREATE FUNCTION outer_one() RETURNS void BEGIN ATOMIC "
                + insert
                + "; END",
            "SELECT outer_one()"),
        argumentSet(
            "C code that runs a query",
            "CREATE EXTENSION tablefunc",
            "SELECT * FROM crosstab($$SELECT 1, 1, length(" + SET + ")$$) t (a int, b int)"),
        argumentSet("an event trigger on COMMENT", ON_DDL, "COMMENT ON TABLE item IS 'x'"),
        argumentSet("an event trigger on GRANT", ON_DDL, "GRANT SELECT ON item TO PUBLIC"),
        argumentSet(
            "an event trigger behind a function",
            "CREATE FUNCTION outer_one() RETURNS void LANGUAGE sql AS 'REVOKE ALL ON item FROM"
                + " PUBLIC';"
                + ON_DDL,
            "SELECT outer_one()"),
        argumentSet("after DISTINCT ON", "", "SELECT DISTINCT ON (1) mark()"),
        argumentSet("an escaped name", "", "SELECT U&\"m\\0061rk\"()"),
        argumentSet("after a continued literal", "", "SELECT E'a' -- c\n'\\'', mark()"));
  }

  @ParameterizedTest
  @MethodSource({"ways", "rarerWays"})
  void aSettingThatCodeMakesStaysWithItsOwner(String definitions, String statements) {
    List<Object> seen =
        compare(
            stage -> {
              RawClient client = stage.connect();
              assertThat(client.value(MARKS + definitions)).isEmpty();
              client = stage.connect();
              stage.play(client, statements.split("\\|"));
              stage.othersSee(TENANT);
              RawClient owner = client;
              stage.moved(() -> owner.value(TENANT));
              stage.poolIsFree();
            });
    assertThat(seen).contains("acme");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT set_config('app.user', 'u', false), set_config(key, value, false) FROM"
            + " jsonb_each_text('{\"app.tenant\":\"acme\"}')",
        "SELECT set_config('app.' || k, v, false) FROM (VALUES ('tenant', 'acme'), ('host',"
            + " 'shop.example')) t (k, v)"
      })
  void aComputedNameIsNotTakenForAnotherInTheText(String statement) {
    compare(
        stage -> {
          RawClient client = stage.connect();
          stage.play(client, statement);
          stage.othersSee(TENANT);
          stage.moved(() -> client.value(TENANT));
        });
  }

  @Test
  void aFunctionThatSetsOnlyNowAndThenIsWatchedEveryTime() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          client.sql(
              MARKS
                  + "CREATE FUNCTION maybe(does bool) RETURNS int LANGUAGE sql AS 'SELECT mark()"
                  + " WHERE does'");
          client.ask(parse("s", "SELECT maybe($1)"), SYNC);
          for (int call = 0; call <= 20; call++) {
            stage.see(client.ask(bindAndRun("s", String.valueOf(call == 20)), SYNC));
          }
          stage.othersSee(TENANT);
          stage.moved(() -> client.sql(TENANT));
        });
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "PERFORM pg_advisory_lock(7)",
        "CREATE TEMP TABLE mine (n int)",
        "PERFORM set_config(TG_TABLE_NAME || '.' || TG_OP, 'x', false)"
      })
  void whatATriggerLeavesAndCannotMoveKeepsItsServer(String statement) {
    String holdings =
        "SELECT (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid ="
            + " pg_backend_pid()), to_regclass('pg_temp.mine') IS NULL,"
            + " coalesce(current_setting('item.insert', true), '')";
    compare(
        stage -> {
          RawClient client = stage.connect();
          stage.play(
              client,
              "CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN %s; RETURN NULL; END$$;"
                      .formatted(statement)
                  + trigger("INSERT", "item"),
              "INSERT INTO item VALUES (1)");
          stage.othersSee(holdings);
          stage.moved(() -> client.sql(holdings));
          stage.play(client, "DISCARD ALL");
          stage.poolIsFree();
        });
  }

  @ParameterizedTest
  @ValueSource(strings = {"SJIS Shift_JIS 表", "BIG5 Big5 功", "GBK GBK 乗"})
  void aCharacterThatEndsInABackslashHidesNothing(String encoding) {
    String[] words = encoding.split(" ");
    byte[] text =
        ("SELECT length(E'" + words[2] + "'); SET app.tenant = acme\0")
            .getBytes(Charset.forName(words[1]));
    List<Object> seen =
        compare(
            stage -> {
              RawClient client = stage.connect("client_encoding", words[0]);
              stage.see(client.ask(Messages.of(out -> Wire.message(out, 'Q', text))));
              stage.othersSee(TENANT);
              stage.moved(() -> client.value(TENANT));
            });
    assertThat(seen).contains("acme");
  }

  @Test
  void aTriggerThatWasMadeElsewhereIsNoticed() {
    assertThat(rig.direct(Stage.FIXTURE)).isEmpty();
    try (Stage stage = new Stage(rig.engine.tcpPort(), "shop")) {
      RawClient client = stage.connect();
      client.sql("TABLE item");
      assertThat(rig.direct(MARKS + trigger("INSERT", "item"))).isEmpty();
      Sql insert = Analyzer.analyze("INSERT INTO item VALUES (1)");
      Attempt.eventually(
          () ->
              assertThat(rig.pool().backends.watcher(0).catalog().effectsOf(insert).settings())
                  .containsExactly("app.tenant"));

      client.sql("INSERT INTO item VALUES (1)");
      stage.whileBusy(
          Stage.POOL_SIZE - 1,
          others -> {
            assertThat(others).allMatch(other -> other.value(TENANT).isEmpty());
            assertThat(client.value(TENANT)).isEqualTo("acme");
          });
    }
  }

  @Test
  void codeThatLeavesNothingIsAskedOnlyWhetherItHasChanged() {
    try (Rig own = new Rig()) {
      own.direct(
          "CREATE TABLE item (n int);"
              + MARKS
              + "CREATE FUNCTION add_one() RETURNS void LANGUAGE plpgsql AS $$BEGIN INSERT INTO"
              + " item VALUES (1); END$$");
      RawClient client = own.pool(1, "").connect();
      String asked =
          "SELECT string_agg(name, ' ' ORDER BY name) FROM pg_prepared_statements WHERE name ~"
              + " 'read|find|check_f'";
      client.sql("SELECT to_hex(n) FROM item");
      assertThat(client.value(asked)).isEmpty();
      client.sql("SELECT add_one()");
      assertThat(client.value(asked)).isEqualTo(OwnStatement.CHECK_FUNCTION.serverName());
    }
  }
}
