package dev.pgquiver.core.catalog;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Sql.Access;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CatalogTest {
  private final Catalog catalog = catalogOf("mine", "upper");

  private static Catalog catalogOf(String... functions) {
    CatalogBuilder builder =
        new CatalogBuilder()
            .builtIns(
                List.of(
                    List.of("reads", "lower"),
                    List.of("reads", "upper"),
                    List.of("writes", "nextval")));
    builder.functions(
        Set.of(),
        IntStream.range(0, functions.length)
            .mapToObj(
                at -> List.of("" + at, "1", functions[at], "sql", "volatile", "SELECT 1", "", ""))
            .toList());
    return builder.build();
  }

  @Test
  void onlyBuiltInFunctionsThatReadMakeARead() {
    assertThat(catalog.accessOf(Analyzer.analyze("SELECT lower(a) FROM t"))).isEqualTo(Access.READ);
    assertThat(
            Stream.of(
                "SELECT unheard_of()",
                "SELECT mine()",
                "SELECT other.upper(a)",
                "SELECT nextval('s')"))
        .noneMatch(text -> catalog.accessOf(Analyzer.analyze(text)) == Access.READ);
  }

  @Test
  void aStatementIsJudgedByItsOwnTextAndTheCatalogAtHand() {
    Sql first = Analyzer.analyze("SELECT set_config('a.b', 'c', false)");
    Sql sameOutline = Analyzer.analyze("SELECT set_config('x.y', 'c', false)");
    Sql call = Analyzer.analyze("SELECT mine()");
    assertThat(sameOutline.outline()).isEqualTo(first.outline());

    for (int time = 0; time < 2; time++) {
      assertThat(catalog.effectsOf(first).settings()).containsExactly("a.b");
      assertThat(catalog.effectsOf(sameOutline).settings()).containsExactly("x.y");
      assertThat(catalog.effectsOf(call).has(Effect.OPAQUE)).isFalse();
      assertThat(catalog.stale().effectsOf(call).has(Effect.OPAQUE)).isTrue();
    }
  }

  @Test
  void temporaryCodeDoesNotPutTheCatalogInDoubt() {
    String rest = "f() RETURNS text LANGUAGE sql AS $$SELECT set_config('a.b', 'c', false)$$";

    assertThat(
            catalog
                .effectsOf(Analyzer.analyze("CREATE FUNCTION " + rest))
                .has(Effect.CHANGES_EFFECTS))
        .isTrue();
    assertThat(
            catalog
                .effectsOf(Analyzer.analyze("CREATE FUNCTION pg_temp." + rest))
                .has(Effect.CHANGES_EFFECTS))
        .isFalse();
  }
}
