package dev.pgquiver.admin.console;

import dev.pgquiver.engine.Engine;
import dev.pgquiver.pool.LoginPool;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.server.Activity;
import dev.pgquiver.transport.ServerTls;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** SHOW CLIENTS and SHOW SERVERS. {@code ptr} and {@code link} tie the two together. */
final class SocketViews {
  private static final String COLUMNS =
      "type user database replication state addr port:i local_addr local_port:i connect_time"
          + " request_time wait:i wait_us:i close_needed:i ptr link remote_pid:i tls"
          + " application_name prepared_statements:i id:i";
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss 'UTC'").withZone(ZoneOffset.UTC);

  private final Engine engine;

  SocketViews(Engine engine) {
    this.engine = engine;
  }

  Table clients() {
    Table table = new Table(COLUMNS);
    for (Activity session : engine.sessions()) {
      ServerConnection server = session.server();
      boolean waiting = session.state() == Activity.State.WAITING;
      long waited = waiting ? Math.max(0, System.nanoTime() - session.stateSince()) / 1_000 : 0;
      InetSocketAddress address = session.address();
      table.add(
          "C",
          session.user(),
          session.database(),
          session.isReplication() ? "yes" : "none",
          waiting
              ? "waiting"
              : session.state() == Activity.State.IDLE && server == null ? "idle" : "active",
          address.getAddress().getHostAddress(),
          address.getPort(),
          engine.settings().host(),
          session.transport().equals("quic") ? engine.quicPort() : engine.tcpPort(),
          TIME.format(session.connectedAt()),
          time(session.stateSince()),
          waited / 1_000_000,
          waited % 1_000_000,
          0,
          pointer('c', session.id()),
          server == null ? "" : pointer('5', server.id),
          0,
          session.tlsVersion(),
          session.applicationName(),
          session.preparedStatementCount(),
          session.id());
    }
    return table;
  }

  Table servers() {
    Table table = new Table(COLUMNS);
    Map<ServerConnection, Activity> borrowers = new HashMap<>();
    engine
        .sessions()
        .forEach(
            session ->
                Optional.ofNullable(session.server())
                    .ifPresent(server -> borrowers.put(server, session)));
    for (Pool pool : engine.pools()) {
      for (LoginPool account : pool.loginPools()) {
        account.serverPools().stream()
            .flatMap(servers -> servers.servers().stream())
            .forEach(
                pooled -> {
                  ServerConnection server = pooled.connection();
                  Activity client = borrowers.get(server);
                  if (server.channel.remoteAddress() instanceof InetSocketAddress remote
                      && server.channel.localAddress() instanceof InetSocketAddress local) {
                    table.add(
                        "S",
                        account.credential().user(),
                        pool.name(),
                        "none",
                        client == null ? "idle" : "active",
                        remote.getAddress().getHostAddress(),
                        remote.getPort(),
                        local.getAddress().getHostAddress(),
                        local.getPort(),
                        time(server.openedAt),
                        time(client == null ? pooled.freedAt() : client.stateSince()),
                        0,
                        0,
                        pooled.isStale() ? 1 : 0,
                        pointer('5', server.id),
                        client == null ? "" : pointer('c', client.id()),
                        server.pid(),
                        ServerTls.versionOf(server.channel),
                        server.reported.values().getOrDefault("application_name", ""),
                        server.statements.size(),
                        server.id);
                  }
                });
      }
    }
    return table;
  }

  private static String pointer(char kind, long id) {
    return "0x" + kind + "%011x".formatted(id);
  }

  private static String time(long nanoTime) {
    return TIME.format(Instant.now().minusNanos(System.nanoTime() - nanoTime));
  }
}
