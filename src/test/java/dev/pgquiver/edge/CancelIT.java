package dev.pgquiver.edge;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class CancelIT {
  @AutoClose final Rig rig = new Rig().pool(2, "");

  private RawClient sleeper(int port, String seconds) {
    RawClient client = rig.connect(port).send(query("SELECT pg_sleep(" + seconds + ")"));
    rig.awaitRunning("pg_sleep");
    return client;
  }

  @Test
  void aCancelFindsItsSessionByAnyWay() {
    Engine other = rig.newEngine(rig.tls(null), Limits.DEFAULT, List.of());
    int edgeOfTwo = rig.newEdge(rig.trust(), 0, other.quicPort(), rig.engine.quicPort());
    List<Integer> ways = List.of(rig.port(Rig.Way.EDGE), rig.port(Rig.Way.TCP), edgeOfTwo);
    for (int login : ways.subList(0, 2)) {
      for (int cancel : ways) {
        RawClient client = sleeper(login, "60");
        client.cancelAt(cancel);
        assertThat(client.until('Z')).endsWith("E 57014", "Z I");
      }
    }
  }

  @Test
  void aCancelWithTheWrongSecretStrikesNothing() {
    RawClient client = sleeper(rig.port(Rig.Way.EDGE), "1");
    client.key = new CancelKey(client.key.pid(), client.key.secret() + 1);
    client.cancelAt(rig.port(Rig.Way.EDGE));
    client.cancelAt(rig.port(Rig.Way.TCP));
    assertThat(client.until('Z')).endsWith("C SELECT 1", "Z I");
  }
}
