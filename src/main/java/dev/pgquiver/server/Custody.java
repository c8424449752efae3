package dev.pgquiver.server;

import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.pool.Notifications;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.ServerConnection;
import dev.pgquiver.sql.Effect;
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
            Stream.of(Notifications.statements("LISTEN", session.listening.channels())))
        .toList();
  }

  /**
   * Takes the server of a session that has ended. One that is known to be quiet is rolled back and,
   * if need be, wiped. Any other is closed.
   */
  static void abandon(ServerConnection server, @Nullable Exchange open, Session session) {
    server.lendTo(null);
    server.onNotification(null);
    server.in.discardRemainder();
    boolean leftNothing =
        session.carried.pins.isEmpty()
            && !session.pool.config().strict()
            && session.mode() != PoolConfig.Mode.SESSION;
    if (open == null) {
      Pool.wipeAndRelease(server, List.of());
    } else if (server.doomed
        || !open.isQuiet()
        || session.client.in.isMidMessage()
        || session.isCancelling()) {
      Pool.abort(server, open.isBusy());
    } else if (open.footprint == null && leftNothing) {
      server.tainted |= server.reported != open.reportedAtStart;
      server.run(List.of("ROLLBACK"), answer -> Pool.releaseAfter(server, answer));
    } else {
      Pool.wipeAndRelease(server, List.of("ROLLBACK"));
    }
  }
}
