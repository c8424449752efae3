package dev.pgquiver.session;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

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
}
