package dev.pgquiver.core.readcache;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.SqlCache;
import io.netty.buffer.Unpooled;
import java.util.List;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ReadMapTest {
  private static final ReadMap MAP =
      new ReadMap(
          "cached",
          List.of(
              List.of("publication", "", ""),
              List.of("table", "item", "1", "item", "listed"),
              List.of("table", "basket", "2", "basket", ""),
              List.of("relation", "cheap", "SELECT * FROM item"),
              List.of("relation", "mine", "SELECT * FROM cheap JOIN basket USING (id)"),
              List.of("varying", "random", ""),
              List.of("acting", "nextval", "")));

  private static boolean isCacheable(String statement) {
    byte[] text = statement.getBytes(UTF_8);
    return MAP.verdictOn(
            new SqlCache().get(Unpooled.wrappedBuffer(text), 0, text.length, Dialect.STANDARD))
        .isCacheable();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          true  | SELECT basket FROM item WHERE name = 'snow'
          true  | TABLE public."item"
          true  | WITH c AS (SELECT * FROM cheap) SELECT count(*) FROM c
                    true  | SELECT i.random FROM item i JOIN cheap ON (true)
          false | SELECT x.nextval FROM item, unnest(ARRAY[id]) x
          false | SELECT (TABLE item), n AS as FROM basket
          false | SELECT (TABLE item), basket.as FROM basket
          false | SELECT (TABLE item), 1. FROM basket
          false | SELECT 1
          false | SELECT * FROM mine
          false | SELECT * FROM item, basket
          false | SELECT (SELECT 1 FROM basket) FROM item
          false | SELECT * FROM item FOR UPDATE
          false | SELECT * FROM item FOR KEY SHARE
          false | SELECT * INTO copy FROM item
          false | SELECT random() FROM item
          false | SELECT nextval('s') FROM item
          false | SELECT * FROM item WHERE day = 'Today'
          false | SELECT name::timestamptz FROM item
          false | SELECT current_date FROM item
          false | SELECT ctid FROM item
          false | SELECT * FROM item TABLESAMPLE system (1)
          false | SELECT /* no-cache */ * FROM item
          false | WITH d AS (DELETE FROM item RETURNING *) TABLE d
          false | TABLE item; TABLE item
          """)
  void onlyAReadOfPublishedTablesIsCacheable(boolean cacheable, String statement) {
    assertThat(isCacheable(statement)).isEqualTo(cacheable);
  }

  @Property(seed = "1", tries = 300)
  void anUnpublishedTableCountsHoweverItIsNestedAndSpaced(@ForAll long seed) {
    Random random = new Random(seed);
    List<String> shapes =
        List.of(
            "SELECT * FROM item WHERE id IN ( %s )",
            "SELECT ( %s ) FROM item",
            "SELECT * FROM item JOIN ( %s ) s ON true",
            "WITH w AS ( %s ) SELECT * FROM item , w",
            "SELECT 1 FROM item UNION ( %s )",
            "SELECT * FROM ( SELECT 1 FROM item WHERE true ) i , LATERAL ( %s ) s ORDER BY 1");
    String statement = "SELECT 1 FROM ( SELECT 1 WHERE true ) s , TARGET";
    for (int depth = random.nextInt(4); depth > 0; depth--) {
      statement = shapes.get(random.nextInt(shapes.size())).formatted(statement);
    }
    String spaced =
        statement.replace(" ", List.of(" ", "\n", "/* ) */", " -- (\n").get(random.nextInt(4)));
    assertThat(isCacheable(spaced.replace("TARGET", "item"))).isTrue();
    assertThat(isCacheable(spaced.replace("TARGET", "Basket"))).isFalse();
  }
}
