package dev.pgquiver.session;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Messages;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SequencesTest {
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
}
