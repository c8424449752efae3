package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.frontend.SessionActivity;
import java.time.Instant;

/** A session with what the console shows of its connection. */
public record ClientSocket(
    SessionSnapshot session,
    boolean replication,
    Instant connectedAt,
    String tlsVersion,
    int preparedStatementCount) {

  static ClientSocket of(SessionActivity session) {
    return new ClientSocket(
        SessionSnapshot.of(session),
        session.isReplication(),
        session.connectedAt(),
        session.tlsVersion(),
        session.details().preparedStatementCount());
  }
}
