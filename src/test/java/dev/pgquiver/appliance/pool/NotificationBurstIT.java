package dev.pgquiver.appliance.pool;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class NotificationBurstIT {
  private static final int COUNT = 100_000;

  /** About 50 MB in one transaction, which is far more than a session may have waiting. */
  private static final String BURST =
      "SELECT count(pg_notify('news', rpad('' || n, 500))) FROM generate_series(1, "
          + COUNT
          + ") n";

  @AutoClose final Rig rig = new Rig().pool(2, "");

  private RawClient listener(Rig.Way way) {
    RawClient client = rig.connect(rig.port(way));
    client.sql("LISTEN news");
    return client;
  }

  private static CompletableFuture<String> readBurst(RawClient listener) {
    return Attempt.inBackground(() -> listener.skipNotifications(COUNT).strip());
  }

  @ParameterizedTest
  @EnumSource
  void aPromptReaderOutlastsABurst(Rig.Way way) {
    RawClient listener = listener(way);
    CompletableFuture<String> last = readBurst(listener);
    assertThat(rig.connect().value(BURST)).isEqualTo("" + COUNT);
    assertThat(last.join()).isEqualTo("" + COUNT);
    assertThat(listener.value("SELECT 1")).isEqualTo("1");
    assertThat(listener.notifications).isEmpty();
  }

  @ParameterizedTest
  @EnumSource
  void aListenerGetsItsOwnBurstWithItsCommit(Rig.Way way) {
    RawClient listener = listener(way);
    listener.sql("BEGIN");
    listener.sql(BURST);
    assertThat(listener.ask(Messages.query("COMMIT"))).containsExactly("C COMMIT", "Z I");
    assertThat(listener.notifications).hasSize(COUNT);
  }

  @Test
  void aStuckReaderEndsAndTheOthersGetEverything() {
    RawClient stuck = listener(Rig.Way.TCP);
    stuck.sql("BEGIN");
    CompletableFuture<String> last = readBurst(listener(Rig.Way.TCP));
    rig.direct(BURST);
    assertThat(last.join()).isEqualTo("" + COUNT);
    assertThat(stuck.until('E')).containsExactly("E 54000");
    Attempt.eventually(() -> assertThat(rig.pool().backends.monitorConnections()).isOne());
  }
}
