package dev.pgquiver.core.catalog;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.sql.Effect;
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
