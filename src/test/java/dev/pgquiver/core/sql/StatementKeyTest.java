package dev.pgquiver.core.sql;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class StatementKeyTest {
  private static final List<String> PARTS =
      List.of(
          "SELECT",
          "a",
          "b",
          "t.c",
          "\"Mixed  Name\"",
          "FROM",
          "WHERE",
          "IN (1, 2)",
          "=",
          "-",
          "-1",
          "*",
          "/",
          "$1",
          "'x;y'",
          "1.5e3",
          "::int",
          "(",
          ")",
          ",",
          "VALUES (1, 'a'), (2, 'b')",
          "ARRAY[1]",
          "true",
          "IS NOT",
          "?",
          ";",
          "größe",
          "/* note */");

  private static boolean matches(String key, String text) {
    return StatementKey.matches(key, Analyzer.analyze(text));
  }

  @Test
  void aKeyMatchesItsStatementWhetherItIsGivenAsKeyOrAsText() {
    Random random = new Random(28);
    for (int run = 0; run < 3_000; run++) {
      String text =
          random
              .ints(1 + random.nextInt(run % 50 == 0 ? 600 : 12), 0, PARTS.size())
              .mapToObj(PARTS::get)
              .collect(Collectors.joining(" "));
      String key = Outline.of(Analyzer.analyze(text));
      assertThat(StatementKey.of(text)).as(text).isEqualTo(key);
      assertThat(matches(StatementKey.of(key), text)).as(text).isTrue();
      assertThat(matches(key, text.replace("SELECT", "select\n") + " -- more")).as(text).isTrue();
      assertThat(matches(key, "other " + text)).as(text).isFalse();
    }
  }

  @Test
  void spacingAndCaseCountOnlyWhereTheyChangeTheStatement() {
    assertThat(matches("SELECT a FROM t WHERE id = ?", "select A from T where id=7;")).isTrue();
    assertThat(matches("SELECT a b", "SELECT ab")).isFalse();
    assertThat(matches("TABLE \"T\"", "TABLE \"t\"")).isFalse();
  }

  @Test
  void housekeepingIsToldFromWork() {
    assertThat(
            List.of(
                "BEGIN", "rollback to x", "SET a = ?; COMMIT", "", "SELECT set_config(?, ?, ?)"))
        .allMatch(StatementKey::isHousekeeping);
    assertThat(List.of("BEGIN; DELETE FROM t", "SELECT ?", "settle()", "(others)"))
        .noneMatch(StatementKey::isHousekeeping);
  }

  @Test
  void anOversizedTextMatchesWhereverItsKnownPartEnds() {
    String rows = "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')";
    for (int end = rows.indexOf("),") + 1; end <= rows.length(); end++) {
      ByteBuf start = Unpooled.copiedBuffer(rows.substring(0, end), UTF_8);
      Sql sql = new SqlCache().read(start, Sql.MAX_TEXT + 1, Dialect.STANDARD);
      assertThat(Outline.of(sql)).isEqualTo("INSERT INTO t VALUES (?, ?)");
      assertThat(StatementKey.matches("INSERT INTO t VALUES (?, ?) RETURNING id", sql)).isTrue();
      assertThat(StatementKey.matches("INSERT INTO u VALUES (?, ?)", sql)).isFalse();
    }
  }
}
