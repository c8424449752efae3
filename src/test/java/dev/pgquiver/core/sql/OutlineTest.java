package dev.pgquiver.core.sql;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class OutlineTest {
  private static final String TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
  private static final List<String> VALUES =
      List.of(
          "7",
          "-7",
          "7.5",
          ".5",
          "7e3",
          "7.1E-3",
          "0x7f",
          "7_000",
          "'se''ven'",
          "E'\\'7'",
          "$a$7$a$",
          "$7",
          "U&'7'",
          "B'01'",
          "true");

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          select  a /* 'x' */ FROM t1 WHERE b='x';|select a FROM t1 WHERE b=?
          SELECT a-1, a - 1, a*-1, (a)-1|SELECT a-?, a - ?, a*?, (a)-?
          SELECT 1 WHERE a IN (1, 2, $3) AND b = ANY(ARRAY['x','y'])|SELECT ? WHERE a IN (?) AND b = ANY(ARRAY[?])
          SELECT a IN (1, b), c IS TRUE, "d 5"|SELECT a IN (?, b), c IS TRUE, "d 5"
          INSERT INTO t VALUES (1, now()), (2, f('x')) RETURNING id|INSERT INTO t VALUES (?, now()) RETURNING id
          SET LOCAL app.key TO hunter2; UPDATE t SET a = b|SET LOCAL app.key TO ?; UPDATE t SET a = b
          ALTER ROLE a SET app.key = hunter2|ALTER ROLE a SET app.key = ?
          SELECT a IN ('1'::int, '2'::int)|SELECT a IN (?)
          RELEASE SAVEPOINT s140_x1|RELEASE SAVEPOINT ?
          SELECT 'never closed|SELECT ?
          """)
  void valuesGo(String text, String outline) {
    assertThat(Outline.of(Analyzer.analyze(text))).isEqualTo(outline);
  }

  @Property(tries = 300, seed = "1")
  void statementsThatDifferOnlyInValuesAreOne(@ForAll long seed) {
    Random random = new Random(seed);
    Supplier<String> value = () -> VALUES.get(random.nextInt(VALUES.size()));
    String list = Stream.generate(value).limit(1 + random.nextInt(5)).collect(joining(" , "));
    Sql sql =
        Analyzer.analyze(
            "%s a /* %d */ FROM t WHERE b = %s AND c IN (%s)"
                .formatted(random.nextBoolean() ? "SELECT" : "select", seed, value.get(), list));
    assertThat(Outline.of(sql)).isEqualToIgnoringCase("SELECT a FROM t WHERE b = ? AND c IN (?)");
    assertThat(sql.outline())
        .isEqualTo(Analyzer.analyze("SELECT a FROM t WHERE b=1 AND c IN (1)").outline())
        .isNotEqualTo(Analyzer.analyze("SELECT a FROM t WHERE d=1 AND c IN (1)").outline());
  }

  @Property(tries = 2000, seed = "1")
  void noJumbleOfTokensShowsAString(@ForAll long seed) {
    Random random = new Random(seed);
    List<String> parts =
        List.of(
            "'secret'",
            "in",
            "values",
            "array",
            "set",
            "to",
            "savepoint",
            "(",
            ")",
            "[",
            "]",
            ",",
            ";",
            "-",
            ".",
            "=",
            "1",
            "1e",
            "a");
    String text =
        Stream.generate(
                () -> parts.get(random.nextInt(parts.size())) + (random.nextBoolean() ? " " : ""))
            .limit(random.nextInt(12))
            .collect(joining());
    assertThat(Outline.of(Analyzer.analyze(text))).doesNotContain("secret");
  }

  @Test
  void aLongTextKeepsBothEnds() {
    assertThat(
            Outline.of(Analyzer.analyze("SELECT " + "a, ".repeat(5000) + "z FROM t WHERE b = 1")))
        .startsWith("SELECT a, ")
        .endsWith("WHERE b = ?")
        .hasSizeLessThan(1_024);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "/*traceparent='00-%s-00f067aa0ba902b7-01'*/ %s",
        "%2$s; /*route='a-b',traceparent='00-%1$s-00f067aa0ba902b7-01'*/;",
        "-- traceparent: 00-%s-00f067aa0ba902b7-01\n%s"
      })
  void aTraceIdIsFoundAtEitherEnd(String form) {
    assertThat(
            Analyzer.analyze(form.formatted(TRACE, "SELECT " + "a, ".repeat(5000) + "z")).traceId())
        .isEqualTo(TRACE);
  }

  @Test
  void aValueIsNoTraceId() {
    assertThat(
            Analyzer.analyze(
                    "INSERT INTO log VALUES ('traceparent=00-" + TRACE + "-00f067aa0ba902b7-01')")
                .traceId())
        .isNull();
  }
}
