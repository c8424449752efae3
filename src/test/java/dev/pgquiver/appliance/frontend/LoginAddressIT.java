package dev.pgquiver.appliance.frontend;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.UdpRelay;
import java.net.DatagramSocket;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The edge starts at 127.0.0.1. */
class LoginAddressIT {
  private static final String OTHER = "127.0.0.3";

  @AutoClose final Rig rig = new Rig();
  private final UdpRelay link = rig.own(new UdpRelay(rig.engine.quicPort()));
  private final int edge = rig.newEdge(rig.trust(), 0, link.port());
  private final DatagramSocket other = link.newAddress(OTHER);

  private void admitOnly(String host) {
    rig.pool(2, "'access':[{'addresses':['" + host + "/32']}]");
  }

  @Test
  void oneDatagramFromAnAdmittedAddressLetsNobodyInAndIsNotRecorded() {
    admitOnly(OTHER);
    assertThat(Attempt.refusal(() -> rig.connect(edge))).isEqualTo("28000");
    for (int round = 0; round < 3; round++) {
      link.stray.set(other);
      assertThat(Attempt.refusal(() -> rig.connect(edge))).isEqualTo("28000");
    }
    assertThat(rig.journal.events).isNotEmpty().noneMatch(event -> OTHER.equals(event.address()));
  }

  @Test
  void aWrongPasswordCountsAgainstTheAddressThatHasAnswered() {
    rig.pool(2, "").connect(edge);
    link.stray.set(other);
    assertThat(Attempt.refusal(() -> rig.own(RawClient.open(edge)).logIn("app", "wrong", "shop")))
        .isEqualTo("28P01");
    assertThat(rig.journal.events)
        .filteredOn(event -> event.action().equals("login"))
        .singleElement()
        .matches(event -> event.address().equals("127.0.0.1"));
  }

  @Test
  void anEdgeThatMovesToAnAdmittedAddressGetsIn() {
    admitOnly(OTHER);
    assertThat(Attempt.refusal(() -> rig.connect(edge))).isEqualTo("28000");
    link.moveTo(other);
    assertThat(rig.connect(edge).value("SELECT 1")).isEqualTo("1");
    assertThat(rig.engine.connections())
        .anyMatch(connection -> connection.toString().contains(OTHER + ":" + other.getLocalPort()));
  }

  @Test
  void anEdgeThatMovesToARefusedAddressGetsNoNewSession() {
    admitOnly("127.0.0.1");
    RawClient open = rig.connect(edge);
    link.moveTo(other);
    assertThat(rig.connect(edge).send(Messages.query("SELECT 1")).until('E'))
        .containsExactly("E 28000");
    assertThat(open.value("SELECT 1")).isEqualTo("1");
  }
}
