package dev.pgquiver.transport.quic;

import io.netty.handler.codec.quic.QuicChannel;
import io.netty.handler.codec.quic.QuicConnectionPathStats;
import io.netty.handler.codec.quic.QuicConnectionStats;
import org.jspecify.annotations.Nullable;

/** Reads a connection's path statistics. Call it on the connection's loop. */
public final class QuicPaths {
  private QuicPaths() {}

  public static @Nullable QuicConnectionPathStats active(QuicChannel connection) {
    QuicConnectionStats totals = connection.collectStats().getNow();
    for (int index = totals == null ? -1 : (int) totals.pathsCount() - 1; index >= 0; index--) {
      QuicConnectionPathStats path = connection.collectPathStats(index).getNow();
      if (path != null && path.active()) {
        return path;
      }
    }
    return null;
  }
}
