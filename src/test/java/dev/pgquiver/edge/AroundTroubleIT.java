package dev.pgquiver.edge;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.UdpRelay;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** An edge with two appliances, of which one cannot serve. */
class AroundTroubleIT {
  @AutoClose final Rig rig = new Rig().pool(2, "");
  final Engine second = rig.newEngine(rig.tls(null), Limits.DEFAULT, List.of());
  final UdpRelay toFirst = rig.own(new UdpRelay(rig.engine.quicPort()));
  final UdpRelay toSecond = rig.own(new UdpRelay(second.quicPort()));

  private int edge() {
    int port = rig.newEdge(rig.trust(), 0, toSecond.port(), toFirst.port());
    rig.connect(port).close();
    Attempt.eventually(
        () ->
            assertThat(List.of(rig.engine, second))
                .noneMatch(each -> each.connections().isEmpty()));
    return port;
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aLoginThatOneCannotServeIsTriedOnTheOther(boolean hasOtherPools) {
    if (hasOtherPools) {
      second.apply(Config.EMPTY.withPool("other", Postgres.pool(rig.database, 1, "")));
    }
    int edge = edge();
    for (int login = 0; login < 10; login++) {
      assertThat(rig.connect(edge).value("SELECT 1")).isEqualTo("1");
    }
    assertThat(Attempt.refusal(() -> Postgres.connect(edge, "nowhere"))).isEqualTo("3D000");
    assertThat(
            Attempt.refusal(
                () -> rig.own(RawClient.open(edge)).logIn(Postgres.USER, "wrong", "shop")))
        .isEqualTo("28P01");
  }

  @Test
  void aWriteIsSentOnceThoughItsLoginIsTriedAgain() {
    rig.direct("CREATE TABLE paid (n int)");
    second.apply(rig.engine.config());
    int edge = edge();
    IntStream.range(0, 6).forEach(login -> rig.connect(edge).sql("SELECT 1"));
    second.apply(Config.EMPTY.withPool("other", Postgres.pool(rig.database, 1, "")));
    IntStream.range(0, 10)
        .forEach(
            login ->
                assertThat(rig.connect(edge).sql("INSERT INTO paid VALUES (1)"))
                    .contains("C INSERT 0 1"));
    assertThat(rig.direct("SELECT count(*) FROM paid")).isEqualTo("10");
  }

  @Test
  void sessionsEndWhenTheirApplianceAloneIsSilentAndOutliveAnOutageOfTheLink()
      throws InterruptedException {
    second.apply(rig.engine.config());
    int edge = edge();
    List<RawClient> clients = Stream.generate(() -> rig.connect(edge)).limit(8).toList();
    clients.forEach(client -> client.sql("SELECT 1"));
    List.of(toFirst, toSecond).forEach(relay -> relay.block(true));
    clients.forEach(client -> client.send(query("SELECT 1")));
    Thread.sleep(5_000);
    List.of(toFirst, toSecond).forEach(relay -> relay.block(false));
    clients.forEach(client -> assertThat(client.until('Z')).contains("D 1"));

    int onSecond = second.sessionCount();
    toSecond.block(true);
    clients.forEach(client -> client.send(query("SELECT 1")));
    assertThat(clients)
        .filteredOn(client -> client.read().type() == 'E')
        .isNotEmpty()
        .hasSize(onSecond);
    assertThat(rig.notices)
        .anyMatch(notice -> notice.contains("stopped answering while others do"));
    assertThat(rig.connect(edge).value("SELECT 1")).isEqualTo("1");
  }
}
