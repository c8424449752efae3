package dev.pgquiver.admin.console;

import dev.pgquiver.appliance.engine.ClientSocket;
import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.ServerSnapshot;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HashMap;
import java.util.Map;

/** SHOW CLIENTS and SHOW SERVERS. {@code ptr} and {@code link} tie the two together. */
final class SocketViews {
  private static final String COLUMNS =
      "type user database replication state addr port:i local_addr local_port:i connect_time"
          + " request_time wait:i wait_us:i close_needed:i ptr link remote_pid:i tls"
          + " application_name prepared_statements:i id:l";
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss 'UTC'").withZone(ZoneOffset.UTC);

  private final Engine engine;

  SocketViews(Engine engine) {
    this.engine = engine;
  }

  Table clients() {
    Table table = new Table(COLUMNS);
    for (ClientSocket socket : engine.clientSockets().toList()) {
      SessionSnapshot session = socket.session();
      Long server = session.serverId();
      boolean waiting = session.state() == ClientState.WAITING;
      long waited = waiting ? Math.max(0, System.nanoTime() - session.stateSince()) / 1_000 : 0;
      InetSocketAddress address = session.address();
      table.add(
          "C",
          session.user(),
          session.database(),
          socket.replication() ? "yes" : "none",
          waiting
              ? "waiting"
              : session.state() == ClientState.IDLE && server == null ? "idle" : "active",
          address.getAddress().getHostAddress(),
          address.getPort(),
          engine.settings().host(),
          session.transport().equals("quic") ? engine.quicPort() : engine.tcpPort(),
          TIME.format(socket.connectedAt()),
          time(session.stateSince()),
          waited / 1_000_000,
          waited % 1_000_000,
          0,
          pointer('c', session.id()),
          server == null ? "" : pointer('5', server),
          0,
          socket.tlsVersion(),
          session.applicationName(),
          socket.preparedStatementCount(),
          session.id());
    }
    return table;
  }

  Table servers() {
    Table table = new Table(COLUMNS);
    Map<Long, SessionSnapshot> borrowers = new HashMap<>();
    engine
        .sessions()
        .filter(session -> session.serverId() != null)
        .forEach(session -> borrowers.put(session.serverId(), session));
    for (ServerSnapshot server : engine.servers()) {
      SessionSnapshot client = borrowers.get(server.id());
      table.add(
          "S",
          server.user(),
          server.pool(),
          "none",
          client == null ? "idle" : "active",
          server.remote().getAddress().getHostAddress(),
          server.remote().getPort(),
          server.local().getAddress().getHostAddress(),
          server.local().getPort(),
          time(server.openedAt()),
          time(client == null ? server.freedAt() : client.stateSince()),
          0,
          0,
          server.stale() ? 1 : 0,
          pointer('5', server.id()),
          client == null ? "" : pointer('c', client.id()),
          server.pid(),
          server.tlsVersion(),
          server.applicationName(),
          server.preparedStatementCount(),
          server.id());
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
