package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.state.Pin;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Code that was changed elsewhere a moment ago leaks nothing, and loses nothing. */
class ChangedCodeIT extends PoolOfOne {
  private static final String SET = "set_config('app.tenant', 'acme', false)";

  static Stream<Arguments> changes() {
    String replace =
        "CREATE OR REPLACE FUNCTION plain() RETURNS int LANGUAGE sql AS $$SELECT length("
            + SET
            + ")$$";
    String insert = "INSERT INTO item VALUES (1)";
    return Stream.of(
        argumentSet("function", replace, "SELECT plain()"),
        argumentSet("function behind a view", replace, "TABLE front"),
        argumentSet("overload", replace.replace("plain()", "plain(int)"), "SELECT plain(1)"),
        argumentSet("new function", replace.replace("plain", "fresh"), "SELECT fresh()"),
        argumentSet(
            "view",
            "CREATE OR REPLACE VIEW front AS SELECT length(" + SET + ") AS plain",
            "TABLE front"),
        argumentSet(
            "new view",
            "CREATE VIEW fresh AS SELECT " + SET,
            "SELECT * FROM item i RIGHT JOIN public.fresh ON true"),
        argumentSet(
            "event trigger",
            "CREATE FUNCTION mark() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN PERFORM "
                + SET
                + "; END$$; CREATE EVENT TRIGGER e ON ddl_command_end EXECUTE FUNCTION mark()",
            "GRANT SELECT ON item TO PUBLIC"),
        argumentSet("domain", "ALTER DOMAIN amount ADD CHECK (" + SET + " <> '')", insert),
        argumentSet("default", "ALTER TABLE item ADD t text DEFAULT " + SET, insert),
        argumentSet("rule", "CREATE RULE r AS ON INSERT TO item DO ALSO SELECT " + SET, insert),
        argumentSet(
            "trigger",
            "CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM "
                + SET
                + "; RETURN NULL; END$$; CREATE TRIGGER t AFTER INSERT ON item EXECUTE FUNCTION"
                + " mark()",
            insert));
  }

  private RawClient clientOfAReadCatalog() {
    given(
        "CREATE DOMAIN amount AS int; CREATE TABLE item (n amount); CREATE FUNCTION plain() RETURNS"
            + " int LANGUAGE sql AS 'SELECT 1'; CREATE VIEW front AS SELECT plain()");
    RawClient client = rig.connect();
    client.sql("TABLE front");
    return client;
  }

  @ParameterizedTest
  @MethodSource("changes")
  void aSettingThatNewCodeMakesStaysWithItsOwner(String change, String statement) {
    RawClient client = clientOfAReadCatalog();
    RawClient other = rig.connect();
    assertThat(rig.direct(change)).isEmpty();
    assertThat(
            change.length() % 2 == 0
                ? client.sql(statement)
                : client.ask(parse("", statement), bindAndRun(""), SYNC))
        .noneMatch(reply -> reply.startsWith("E"));
    assertThat(other.value(TENANT)).isEmpty();
    assertThat(client.value(TENANT)).isEqualTo("acme");
  }

  @Test
  void aLockThatNewCodeTakesBeforeItFailsPins() {
    RawClient client = clientOfAReadCatalog();
    rig.direct(
        "CREATE OR REPLACE FUNCTION plain() RETURNS int LANGUAGE sql AS 'SELECT"
            + " pg_advisory_lock(1); SELECT 1 / (random() * 0)::int'");
    assertThat(client.ask(parse("", "SELECT plain()"), bindAndRun(""), SYNC)).contains("E 22012");
    assertThat(pins()).containsExactly(Pin.ADVISORY_LOCK.reason());
  }

  @Test
  void aLockedTableDoesNotHideTheOtherFunctions() {
    given(
        "CREATE TABLE item (n int); CREATE VIEW front AS SELECT pg_try_advisory_lock(n) FROM item;"
            + " CREATE FUNCTION total() RETURNS bigint RETURN (SELECT sum(n) + lastval() FROM"
            + " item); CREATE FUNCTION enter() RETURNS text LANGUAGE sql AS $$SELECT "
            + SET
            + "$$");
    rig.own(Postgres.connect(Postgres.PORT, rig.database)).sql("BEGIN; LOCK item");
    Attempt.eventually(
        () -> {
          once("SELECT 1");
          assertThat(rig.pool().backends.watcher(0).catalog().isCurrent()).isTrue();
        });
    RawClient client = rig.connect();
    client.sql("SELECT enter()");
    assertThat(once(TENANT)).isEmpty();
    assertThat(client.value(TENANT)).isEqualTo("acme");
  }

  @Test
  void refusedDdlLeavesTheCatalogAsItWas() {
    RawClient client = clientOfAReadCatalog();
    Catalog before = rig.pool().backends.watcher(0).catalog();
    assertThat(client.value("CREATE FUNCTION nowhere.f() RETURNS int LANGUAGE sql AS 'SELECT 1'"))
        .isEqualTo("E 3F000");
    assertThat(rig.pool().backends.watcher(0).catalog().generation()).isSameAs(before.generation());
  }
}
