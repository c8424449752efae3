package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.message;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Messages;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SequencesIT {
  @AutoClose final Rig rig = new Rig();

  @Test
  void forgettingAnothersValuesLeavesNoTransactionOpen() {
    RawClient one = rig.pool(1, "").connect();
    RawClient two = rig.connect();
    one.sql("CREATE TABLE post (id serial)");
    for (int id = 1; id <= 4; id++) {
      RawClient client = id % 2 == 0 ? two : one;
      assertThat(client.sql("INSERT INTO post DEFAULT VALUES")).endsWith("Z I");
      assertThat(client.sql("SELECT lastval()")).contains("D " + id).endsWith("Z I");
    }
    assertThat(one.sql("SELECT lastval()")).containsSubsequence("E 55000", "Z I");
  }

  @Test
  void forgettingAheadOfAFunctionCallLeavesNoTransactionOpen() {
    RawClient writer = rig.pool(1, "").connect();
    RawClient caller = rig.connect();
    writer.sql("CREATE TABLE post (id serial)");
    // 89 is version().
    byte[] call = message('F', "\0\0\0" + (char) 89 + "\0\0\0\0\0\0");
    writer.sql("INSERT INTO post DEFAULT VALUES");
    assertThat(caller.ask(call)).endsWith("Z I");

    writer.sql("INSERT INTO post DEFAULT VALUES");
    assertThat(caller.send(query("SELECT 1"), call).until('Z')).endsWith("Z I");
    assertThat(caller.until('Z')).endsWith("Z I");
  }

  @Test
  void aWriteToAnotherTableDoesNotMakeAnothersValueOnesOwn() {
    RawClient one = rig.pool(1, "").connect();
    RawClient two = rig.connect();
    one.sql("CREATE TABLE post (id serial); CREATE TABLE tag (n int)");
    one.sql("INSERT INTO post DEFAULT VALUES");
    assertThat(one.value("SELECT lastval()")).isEqualTo("1");

    two.sql("INSERT INTO tag VALUES (1)");
    assertThat(two.value("SELECT currval('post_id_seq')")).isEqualTo("E 55000");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "UPDATE tag SET n = 1",
        "EXECUTE adding",
        "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; INSERT INTO post DEFAULT VALUES; SELECT"
            + " lastval()"
      })
  void aTransactionKeepsTheValueThatItHasMade(String write) {
    RawClient one = rig.pool(1, "").connect();
    one.sql(
        "CREATE TABLE post (id serial); CREATE TABLE tag AS SELECT 0 AS n; INSERT INTO post DEFAULT"
            + " VALUES; CREATE RULE r AS ON UPDATE TO tag DO ALSO INSERT INTO post VALUES"
            + " (DEFAULT)");
    RawClient two = rig.connect();
    two.ask(Messages.parse("adding", "INSERT INTO post DEFAULT VALUES"), Messages.SYNC);

    two.sql("BEGIN");
    two.sql(write);
    assertThat(two.value("SELECT lastval()")).isEqualTo("2");
  }

  private RawClient afterAnothersInserts(int cache) {
    RawClient other = rig.pool(1, "").connect();
    assertThat(
            other.value(
                "CREATE TABLE post (id int GENERATED ALWAYS AS IDENTITY (CACHE "
                    + cache
                    + ")); CREATE TABLE note (id serial); CREATE TABLE tag (n int);CREATE FUNCTION"
                    + " hidden(name text, out id int) LANGUAGE plpgsql AS $$BEGIN EXECUTE"
                    + " format('SELECT %I($1)', 'currval') INTO id USING name; END$$"))
        .isEmpty();
    other.sql("INSERT INTO post DEFAULT VALUES; INSERT INTO note DEFAULT VALUES");
    return rig.connect();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "INSERT INTO tag VALUES (1)|SELECT lastval()|E 55000",
        "INSERT INTO post DEFAULT VALUES|SELECT currval('note_id_seq')|E 55000",
        "INSERT INTO post DEFAULT VALUES|SELECT hidden('note_id_seq')|E 55000",
        "SELECT 1/0|ROLLBACK; SELECT lastval()|E 55000",
        "SELECT setval('note_id_seq', 5)|SELECT lastval()|E 55000",
        "INSERT INTO note DEFAULT VALUES|SELECT lastval()|2",
        "UPDATE tag SET n = 1; SELECT count(last_value) FROM pg_sequences|SELECT"
            + " currval('note_id_seq')|E 55000",
        "INSERT INTO note DEFAULT VALUES; DO $$BEGIN EXECUTE 'SELECT 1'; END$$|SELECT lastval()|2",
        "INSERT INTO note DEFAULT VALUES|SELECT currval(pg_get_serial_sequence('note', 'id'))|2",
        "INSERT INTO tag VALUES (1)|INSERT INTO note DEFAULT VALUES RETURNING"
            + " currval('note_id_seq'::regclass)|2"
      })
  void insideATransactionTheValuesAreExact(String first, String asking, String expected) {
    for (int cache : List.of(1, 50)) {
      rig.direct("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
      try (RawClient client = afterAnothersInserts(cache)) {
        client.sql("BEGIN");
        client.sql(first);
        assertThat(client.value(asking)).as("with CACHE %d", cache).isEqualTo(expected);
      }
    }
  }

  @Test
  void aBoundNameOfASequenceIsReadLikeALiteral() {
    RawClient client = afterAnothersInserts(50);
    client.sql("BEGIN; INSERT INTO note DEFAULT VALUES");
    byte[] asking = parse("", "SELECT currval(pg_get_serial_sequence($1, $2))");
    assertThat(client.ask(asking, bindAndRun("", "note", "id"), SYNC)).contains("D 2");
    assertThat(client.ask(asking, bindAndRun("", "post", "id"), SYNC)).contains("E 55000");
  }

  @Test
  void clientsThatNeverAskBurnNoCachedValues() {
    List<RawClient> clients = List.of(afterAnothersInserts(50), rig.connect());
    clients
        .get(0)
        .sql(
            "CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN EXECUTE"
                + " format('INSERT INTO %I VALUES (1)', 'tag'); RETURN NULL; END$$; CREATE TRIGGER"
                + " t AFTER INSERT ON post EXECUTE FUNCTION audit()");
    List<String> ids =
        IntStream.range(0, 6)
            .mapToObj(
                turn -> clients.get(turn % 2).value("INSERT INTO post DEFAULT VALUES RETURNING id"))
            .toList();
    assertThat(Integer.parseInt(ids.get(5)) - Integer.parseInt(ids.get(0))).isEqualTo(5);
  }

  @Test
  void forgettingWorksUnderAnyDefaultIsolationLevel() {
    RawClient client = afterAnothersInserts(1);
    client.sql("SET default_transaction_isolation = serializable");
    assertThat(client.value("INSERT INTO note DEFAULT VALUES RETURNING id")).isEqualTo("2");
  }
}
