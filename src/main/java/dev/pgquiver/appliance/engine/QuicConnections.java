package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.frontend.QuicConnection;
import dev.pgquiver.core.protocol.EdgeInfo;
import io.netty.handler.codec.quic.QuicConnectionPathStats;
import io.netty.handler.codec.quic.QuicConnectionStats;
import io.netty.util.NetUtil;
import java.time.Instant;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Reads the QUIC connections, each on its own loop. */
public final class QuicConnections {
  /** What {@code GET /connections} shows. */
  public record Snapshot(
      long id,
      String address,
      String protocol,
      int streams,
      double rttMs,
      long lostPackets,
      long sentPackets,
      long congestionWindow,
      long bytesSent,
      long bytesReceived,
      boolean earlyData,
      int addressChanges,
      Instant connectedAt,
      @Nullable String edgeName,
      @Nullable String edgeVersion,
      String appliance) {}

  private QuicConnections() {}

  static List<Snapshot> read(Collection<QuicConnection> connections, String appliance) {
    List<CompletableFuture<Optional<Snapshot>>> pending =
        connections.stream()
            .map(
                connection ->
                    connection.readStats((path, totals) -> of(connection, path, totals, appliance)))
            .toList();
    return pending.stream()
        .flatMap(snapshot -> snapshot.join().stream())
        .sorted(Comparator.comparingLong(Snapshot::id))
        .toList();
  }

  private static Snapshot of(
      QuicConnection connection,
      QuicConnectionPathStats path,
      QuicConnectionStats totals,
      String appliance) {
    EdgeInfo edge = connection.edgeInfo();
    return new Snapshot(
        connection.id(),
        NetUtil.toSocketAddressString(connection.address()),
        connection.protocol(),
        connection.sessionCount(),
        path.rtt() / 1_000 / 1e3,
        totals.lost(),
        totals.sent(),
        path.cwnd(),
        totals.sentBytes(),
        totals.recvBytes(),
        connection.usedEarlyData(),
        connection.addressChanges(),
        connection.connectedAt(),
        edge == null ? null : edge.name(),
        edge == null ? null : edge.version(),
        appliance);
  }
}
