package dev.pgquiver.admin.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Served;
import dev.pgquiver.support.TcpRelay;
import dev.pgquiver.tools.demo.LocalPostgres;
import dev.pgquiver.transport.tls.ClientTls;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A fleet from the packaged jar. Its store is on the server that its pools use, which has a
 * standby, and its appliances reach each other through relays that can be cut.
 */
final class TwoAppliances implements AutoCloseable {
  static final String KEY = "one key for the whole fleet";

  final Rig rig = new Rig();
  private final List<TcpRelay> relays = new ArrayList<>();
  final LocalPostgres standby;
  final Served a;
  final Served b;
  LocalPostgres primary;

  TwoAppliances() throws IOException {
    primary = rig.own(LocalPostgres.create(Postgres.PASSWORD));
    standby = rig.own(primary.createReplica(Postgres.PASSWORD));
    String store = Postgres.url("postgres", standby.port(), primary.port());
    a = member("a", store);
    b = member("b", store);
    // Both find the store empty.
    both().forEach(Served::launch);
    both().forEach(Served::awaitReady);
    awaitStates("up", "up");
  }

  Served member(String name, String store) {
    Served served = rig.own(new Served(rig.directory.resolve(name)));
    served.environment.putAll(
        Map.of(
            "PGQUIVER_STORE_URL",
            store,
            "PGQUIVER_SECRET_KEY",
            KEY,
            "PGQUIVER_NAME",
            name,
            "PGQUIVER_ADVERTISED_HOST",
            "127.0.0.2"));
    relays.add(rig.own(new TcpRelay("127.0.0.2", served.tcpPort)));
    return served;
  }

  List<Served> both() {
    return List.of(a, b);
  }

  void cut(boolean cut) {
    relays.forEach(relay -> relay.cut = cut);
  }

  /** As {@code a} sees them. */
  void awaitStates(String... states) {
    Attempt.eventually(
        () -> assertThat(a.get("/appliances").findValuesAsString("state")).containsExactly(states));
  }

  PoolConfig pool(int size) {
    return pool(size, "");
  }

  PoolConfig pool(int size, String more) {
    return Postgres.pool(
        "postgres",
        size,
        "'backends':[" + Postgres.backend("main", primary.port(), "primary") + "]" + more);
  }

  String direct(String sql) {
    return Postgres.value(primary.port(), "postgres", sql);
  }

  /** An edge that trusts the authority as {@code a} has written it. */
  int edgeTo(Served... served) {
    return rig.newEdge(
        new ClientTls(a.data.resolve("tls/ca.crt"), null, null),
        0,
        Stream.of(served).mapToInt(each -> each.quicPort).toArray());
  }

  @Override
  public void close() {
    rig.close();
  }
}
