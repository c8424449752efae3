package dev.pgquiver.edge;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.UdpRelay;
import java.net.DatagramSocket;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Replies that were on their way to an address when the edge left it still arrive. */
class LostRepliesIT {
  /** More than the two packets that quiche sends again unaided. */
  private static final int MANY_PACKETS_BYTES = 4_000;

  @AutoClose final Rig rig = new Rig().pool(3, "");
  private final UdpRelay link = rig.own(new UdpRelay(rig.engine.quicPort()));
  private final RawClient client = rig.connect(rig.newEdge(rig.trust(), 0, link.port()));

  private void loseReplyOf(int bytes, String padding) {
    link.dropsDown = true;
    client.send(query("SELECT repeat('x', " + bytes + ") /*" + padding + "*/"));
    awaitDropped(MANY_PACKETS_BYTES);
  }

  private void awaitDropped(int bytes) {
    Attempt.eventually(() -> assertThat(link.bytesDroppedDown()).isGreaterThan(bytes));
  }

  private void moveOnAndReadReply() {
    link.rebind();
    link.dropsDown = false;
    assertThat(client.until('Z')).endsWith("C SELECT 1", "Z I");
  }

  @ParameterizedTest
  @ValueSource(ints = {5_000, 2_000_000})
  void aReplyOutlivesEachChangeOfAddress(int bytes) {
    client.sql("SELECT 1");
    for (int change = 0; change < 2; change++) {
      loseReplyOf(bytes, "");
      moveOnAndReadReply();
    }
  }

  @Test
  void aLargeResultOutlivesChangesWhileItFlows() {
    link.delayMs = 5;
    client.send(query("SELECT repeat('x', 1000) FROM generate_series(1, 8000)"));
    int rows = 0;
    for (char type = client.read().type(); type != 'Z'; type = client.read().type()) {
      if (type == 'D' && ++rows % 2_000 == 1_000) {
        link.rebind();
      }
    }
    assertThat(rows).isEqualTo(8_000);
  }

  @Test
  void aReplyOutlivesAnAddressThatNeverAnswered() {
    loseReplyAt(link.newAddress());
    moveOnAndReadReply();
  }

  @Test
  void recoveryDoesNotVouchForAnAddressThatNeverAnswered() throws Exception {
    DatagramSocket deaf = link.newAddress();
    loseReplyAt(deaf);
    moveOnAndReadReply();
    link.dropsDown = true;
    link.moveTo(deaf);
    int before = link.bytesDroppedDown();
    client.send(query("SELECT repeat('x', 200000)"));
    awaitDropped(before);
    Thread.sleep(500);
    assertThat(link.bytesDroppedDown() - before).isLessThan(20_000);
    moveOnAndReadReply();
  }

  /** An unvalidated address is sent three times what came from it, so the query must be long. */
  private void loseReplyAt(DatagramSocket address) {
    client.sql("SELECT 1");
    link.dropsDown = true;
    link.moveTo(address);
    loseReplyOf(20_000, " ".repeat(3_000));
    awaitDropped(2 * MANY_PACKETS_BYTES);
  }
}
