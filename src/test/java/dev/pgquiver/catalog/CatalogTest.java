package dev.pgquiver.catalog;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.sql.Effect;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Sql.Access;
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
    assertThat(catalog.accessOf(Sql.of("SELECT lower(a) FROM t"))).isEqualTo(Access.READ);
    assertThat(
            Stream.of(
                "SELECT unheard_of()",
                "SELECT mine()",
                "SELECT other.upper(a)",
                "SELECT nextval('s')"))
        .noneMatch(text -> catalog.accessOf(Sql.of(text)) == Access.READ);
  }

  @Test
  void temporaryCodeDoesNotPutTheCatalogInDoubt() {
    String rest = "f() RETURNS text LANGUAGE sql AS $$SELECT set_config('a.b', 'c', false)$$";

    assertThat(catalog.effectsOf(Sql.of("CREATE FUNCTION " + rest)).has(Effect.CHANGES_EFFECTS))
        .isTrue();
    assertThat(
            catalog
                .effectsOf(Sql.of("CREATE FUNCTION pg_temp." + rest))
                .has(Effect.CHANGES_EFFECTS))
        .isFalse();
  }
}
