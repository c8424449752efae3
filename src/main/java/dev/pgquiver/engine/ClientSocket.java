package dev.pgquiver.engine;

import dev.pgquiver.server.Activity;
import java.time.Instant;

/** A session with what the console shows of its connection. */
public record ClientSocket(
    SessionSnapshot session,
    boolean replication,
    Instant connectedAt,
    String tlsVersion,
    int preparedStatementCount) {

  static ClientSocket of(Activity session) {
    return new ClientSocket(
        SessionSnapshot.of(session),
        session.isReplication(),
        session.connectedAt(),
        session.tlsVersion(),
        session.facts().preparedStatementCount());
  }
}
