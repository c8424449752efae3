package dev.pgquiver.server;

import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.pool.Lease;
import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.pool.backend.SharedListener;
import dev.pgquiver.sql.Effect;
import dev.pgquiver.state.Disposal;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a server needs when it passes into a session's hands, or is left in them. */
final class Custody {
  private Custody() {}

  /** The queries to run before the session's own; none in the common case. */
  static List<String> toAdopt(ServerConnection server, Session session) {
    server.tainted |= session.pool.readsSequences || session.next.has(Effect.READS_SEQUENCES);
    // A pinned server is as the session left it, whatever we know of it.
    List<String> queries =
        session.carried.pins.isEmpty()
            ? server.adopt(session.id, session.carried.settings)
            : List.of();
    if (!session.next.has(Effect.READS_CHANNELS)) {
      return queries;
    }
    return Stream.concat(
            queries.stream(),
            Stream.of(SharedListener.statements("LISTEN", session.listening.channels())))
        .toList();
  }

  /**
   * Takes the server of a session that has ended. One that is known to be quiet is rolled back and,
   * if need be, wiped. Any other is closed.
   */
  static void abandon(Lease lease, @Nullable Exchange open, Session session) {
    ServerConnection server = lease.server();

    server.in.discardRemainder();
    boolean leftNothing =
        session.carried.pins.isEmpty()
            && !session.pool.config().strict()
            && session.mode() != PoolConfig.Mode.SESSION;
    if (open == null) {
      lease.end(session.mustClose ? Disposal.CLOSE : Disposal.DISCARD, session.now);
    } else if (session.mustClose
        || !open.isQuiet()
        || session.client.in.isMidMessage()
        || session.isCancelling()) {
      if (open.isBusy() && server.channel.isActive()) {
        server.cancel();
      }
      lease.end(Disposal.CLOSE, session.now);
    } else if (open.footprint == null && leftNothing) {
      lease.end(
          server.reported != open.reportedAtStart ? Disposal.RESET : Disposal.CLEAN,
          true,
          session.now);
    } else {
      lease.end(Disposal.DISCARD, true, session.now);
    }
  }
}
