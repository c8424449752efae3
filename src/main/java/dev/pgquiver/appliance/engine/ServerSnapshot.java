package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.PooledServer;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.transport.tls.ServerTls;
import java.net.InetSocketAddress;
import java.util.stream.Stream;

/**
 * One pooled connection to PostgreSQL. Times are by {@link System#nanoTime}.
 *
 * @param stale whether it is closed as soon as it is free
 */
public record ServerSnapshot(
    long id,
    String pool,
    String user,
    InetSocketAddress remote,
    InetSocketAddress local,
    long openedAt,
    long freedAt,
    boolean stale,
    int pid,
    String tlsVersion,
    String applicationName,
    int preparedStatementCount) {

  static Stream<ServerSnapshot> allOf(Pool pool) {
    return pool.loginPools().stream()
        .flatMap(
            login ->
                login.serverPools().stream()
                    .flatMap(servers -> servers.servers().stream())
                    .flatMap(server -> of(pool.name(), login.credential().user(), server)));
  }

  /** Empty if it has closed meanwhile. */
  private static Stream<ServerSnapshot> of(String pool, String user, PooledServer pooled) {
    ServerConnection server = pooled.connection();
    if (server.channel.remoteAddress() instanceof InetSocketAddress remote
        && server.channel.localAddress() instanceof InetSocketAddress local) {
      return Stream.of(
          new ServerSnapshot(
              server.id,
              pool,
              user,
              remote,
              local,
              server.openedAt,
              pooled.freedAt(),
              pooled.isStale(),
              server.pid(),
              ServerTls.versionOf(server.socket),
              server.state.reported().values().getOrDefault(SettingNames.APPLICATION, ""),
              server.state.statements().size()));
    }
    return Stream.empty();
  }
}
