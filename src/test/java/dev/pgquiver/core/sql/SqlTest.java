package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.sql.Sql.Access;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SqlTest {
  @Provide
  Arbitrary<String> hostileText() {
    return Arbitraries.of(
            "SET work_mem = 1",
            ";",
            "'",
            "\"",
            "$$",
            "$a$",
            "\\",
            "--",
            "/*",
            "*/",
            "\n",
            " ",
            "é",
            "(",
            "LISTEN x",
            "pg_advisory_lock(1)",
            "COMMIT")
        .list()
        .ofMaxSize(12)
        .map(parts -> String.join("", parts));
  }

  @Property(seed = "1", tries = 2000)
  void quotedTextHidesNothingAndDoesNothing(@ForAll("hostileText") String text) {
    String comment = text.replace("/*", "/ *").replace("*/", "* /").replace("/*", "/ *");
    for (String hidden :
        List.of(
            "'" + text.replace("'", "''") + "'",
            "E'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'",
            "$q$" + text + " $q$",
            "1 AS " + Quoting.identifier("x" + text),
            "1 /* /* */ " + comment + " */",
            "1 -- " + text.replace("\n", " ") + "\n")) {
      assertThat(Analyzer.analyze("SELECT " + hidden).runs().effects().isEmpty())
          .as(hidden)
          .isTrue();
      assertThat(Analyzer.analyze("SELECT " + hidden + "; SET a.b = 1").runs().effects().settings())
          .as(hidden)
          .containsExactly("a.b");
    }
  }

  @Property(seed = "2")
  void caseAndSpacingMakeNoDifference(@ForAll long seed) {
    Random random = new Random(seed);
    Function<String, Sql> respelt =
        text ->
            Analyzer.analyze(
                text.chars()
                    .mapToObj(
                        c ->
                            c == ' '
                                ? List.of(" ", "\n\t", "/**/", " --x\n").get(random.nextInt(4))
                                : Character.toString(
                                    random.nextBoolean() ? Character.toUpperCase(c) : c))
                    .collect(joining()));
    assertThat(
            respelt.apply("set session time zone 1 ; set app . x to 2").runs().effects().settings())
        .containsExactlyInAnyOrder("timezone", "app.x");
    assertThat(respelt.apply("begin work isolation level read committed , read only ;").begin())
        .isEqualTo(new Begin("BEGIN", true, false, false, false));
    assertThat(respelt.apply("declare c cursor with hold for select 1").has(Effect.CURSOR))
        .isTrue();
    assertThat(respelt.apply("copy t ( a ) from stdin").has(Effect.COPY_IN)).isTrue();
  }

  @Property(seed = "3")
  void anEscapedNameIsTheNameThatItSpells(@ForAll long seed) {
    Random random = new Random(seed);
    char escape = "\\!*".charAt(random.nextInt(3));
    String spelt =
        "pg_advisory_lock"
            .chars()
            .mapToObj(
                c ->
                    List.of("%2$c", "%c%04x", "%c+%06X")
                        .get(random.nextInt(3))
                        .formatted(escape, c))
            .collect(joining());
    String clause = escape == '\\' ? "" : " /**/ uescape '" + escape + "'";

    assertThat(Analyzer.analyze("SELECT u&\"" + spelt + "\"" + clause + " (1)").has(Effect.LOCKS))
        .isTrue();
  }

  @Property(seed = "4")
  void aContinuedLiteralIsReadLikeItsFirstPart(@ForAll("hostileText") String text) {
    String rest = text.replace("\\", "\\\\").replace("'", "\\'");

    assertThat(Analyzer.analyze("SELECT E'a' -- b\n '" + rest + "'; SET a.b = 1").runs().effects())
        .isEqualTo(new Effects(0, Set.of("a.b")));
  }

  @Property(seed = "5")
  void whatCannotBeReadToItsEndIsOpaque(@ForAll("hostileText") String text) {
    assertThat(Analyzer.analyze("SELECT $never$" + text).has(Effect.OPAQUE)).isTrue();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "EXECUTE format('SET ROLE %I', r)",
        "EXECUTE 'SET SCHEMA ' || quote_literal(s)",
        "EXECUTE '-- why\nSELECT ' || what",
        "PERFORM p.execute FROM perms p",
        "EXECUTE argument",
        "q := 'DROP TABLE ' || t; r := q || ' CASCADE'; EXECUTE r",
        "FOR r IN SELECT format('DROP TABLE %I', t) AS q FROM old LOOP EXECUTE r.q; END LOOP"
      })
  void codeThatNamesAllItSetsDoesNotPin(String statement) {
    assertThat(pins(statement)).isFalse();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "EXECUTE format('SET app.%I = 1', r)",
        "EXECUTE 'SET app.x' || n || ' = 1'",
        "IF TG_OP = 'INSERT' THEN EXECUTE q; END IF",
        "EXECUTE 'SELECT 1'; SELECT body INTO q FROM script; EXECUTE q",
        "argument := decode(argument); EXECUTE argument"
      })
  void codeThatMaySetAnyNamePins(String statement) {
    assertThat(pins(statement)).isTrue();
  }

  private static boolean pins(String statement) {
    return CodeReader.readBody("BEGIN " + statement + "; END", List.of("argument"))
        .effects()
        .hasAnyOf(Effects.of(Effect.UNNAMED_SETTING, Effect.COMPUTED_SQL));
  }

  @Test
  void backslashesFollowTheSessionsSetting() {
    byte[] text = "SELECT 'a\\'; SET a.b = 1; --'".getBytes(UTF_8);
    assertThat(Analyzer.analyze(text, Dialect.STANDARD).runs().effects().settings())
        .containsExactly("a.b");
    assertThat(Analyzer.analyze(text, Dialect.of("off", "UTF8")).runs().effects().settings())
        .isEmpty();
  }

  /** In quadratic time this would take minutes. */
  @Test
  @Timeout(120)
  void nestedCallsAreReadInOnePass() {
    assertThat(
            Analyzer.analyze("SELECT " + "set_config(".repeat(90_000)).has(Effect.UNNAMED_SETTING))
        .isTrue();
    assertThat(
            Analyzer.analyze(
                    "SELECT " + "set_config('a.b',".repeat(30_000) + "''" + ",true)".repeat(30_000))
                .runs()
                .effects()
                .isEmpty())
        .isTrue();
  }

  @Test
  void aShardCommentIsFoundAmongAnyNumberOfOthers() {
    assertThat(
            Analyzer.analyze("/* a */ ".repeat(50) + "SELECT 1 /* shard_id: 1 */").hint().value())
        .isEqualTo("1");
  }

  @Test
  void onlyAWellFormedBeginIsAnswered() {
    assertThat(
            Stream.of(
                    "BEGIN WRONGLY",
                    "BEGIN; SELECT 1",
                    "BEGIN , READ ONLY",
                    "BEGIN READ ONLY,",
                    "START",
                    "BEGIN ISOLATION LEVEL")
                .map(Analyzer::analyze))
        .allMatch(sql -> sql.begin() == null);
  }

  @Test
  void inDoubtItIsAWrite() {
    assertThat(
            Stream.of(
                    "SELECT count(*) FROM t WHERE a IN (1)",
                    "(TABLE t)",
                    "WITH w (a) AS (VALUES (1)) SELECT 'update' FROM w",
                    "SHOW all")
                .map(Analyzer::analyze))
        .allMatch(sql -> sql.access() == Access.READ);
    assertThat(
            Stream.of(
                    "SELECT 1 FOR KEY SHARE",
                    "SELECT 1 INTO t",
                    "WITH d AS (DELETE FROM t) SELECT 1",
                    "SELECT 1; TRUNCATE t",
                    "EXPLAIN ANALYZE SELECT 1")
                .map(Analyzer::analyze))
        .noneMatch(sql -> sql.access() == Access.READ);
  }

  @Test
  void semicolonsInAFunctionBodyEndNoStatement() {
    assertThat(
            Analyzer.analyze(
                    "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END;"
                        + " SELECT 2; END; RESET x")
                .steps())
        .singleElement()
        .matches(step -> step.index() == 1);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "ALTER ROLE a PASSWORD 'hunter2'",
        "create user a with encrypted password $x$hunter2$x$",
        "ALTER ROLE a PASSWORD 'x\\'hunter2'",
        "CREATE SUBSCRIPTION s CONNECTION 'host=h password=hunter2'",
        "SELECT dblink('postgres://a:hunter2@h/d')",
        "ALTER ROLE a PASSWORD 'hunter2"
      })
  void passwordsAreMasked(String text) {
    assertThat(Redaction.show(text.getBytes(UTF_8))).doesNotContain("hunter2").contains("'***'");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          drop database if exists "A b" with (force)|A b ahead
          CREATE DATABASE a|template1
          CREATE DATABASE template OWNER x TEMPLATE = 'Base'|Base
          ALTER DATABASE a SET TABLESPACE t|a
          ALTER DATABASE a SET work_mem = 1|``
          BEGIN; ALTER DATABASE a RENAME TO old; ALTER DATABASE b RENAME TO a; COMMIT|a,b ahead
          SELECT pg_sleep(9); DROP DATABASE a|a ahead
          """)
  void aStatementNamesTheDatabasesThatItNeedsToItself(String text, String databases) {
    assertThat(
            Analyzer.analyze(text).steps().stream()
                .map(step -> step.name() + (step.kind() == Step.Kind.VACATE_AHEAD ? " ahead" : ""))
                .collect(Collectors.joining(",")))
        .isEqualTo(databases);
  }
}
