package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.SessionOrigin;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.protocol.PgError;
import java.net.InetSocketAddress;

/** The events that clients give rise to. */
final class ClientEvents {
  /** Leaves room in an event's detail for whose session it was. */
  private static final int MAX_REASON = 250;

  private ClientEvents() {}

  static Event ended(SessionActivity session, PgError error) {
    String reason = reason(error);
    return new Event(
        Event.POOLER,
        null,
        "session.end",
        session.database(),
        "user %s of pool %s".formatted(session.user(), session.database()),
        Event.Outcome.OK,
        "%s (session %d of %s)"
            .formatted(
                reason.length() > MAX_REASON ? reason.substring(0, MAX_REASON) + "…" : reason,
                session.id,
                SessionOrigin.of(
                        session.user(),
                        session.applicationName(),
                        session.address(),
                        session.addressAtEdge())
                    .inWords()));
  }

  static Event previousPassword(SessionActivity session) {
    return new Event(
        session.user(),
        session.address().getAddress().getHostAddress(),
        "login.previous_password",
        session.database(),
        "pool " + session.database(),
        Event.Outcome.OK,
        "application " + Event.quoted(session.applicationName()));
  }

  static Event loginFailed(String user, InetSocketAddress from, String database, PgError error) {
    boolean console = Config.CONSOLE_DATABASES.contains(database);
    return new Event(
        user,
        from.getAddress().getHostAddress(),
        "login",
        console ? null : database,
        console ? "the console" : "pool " + database,
        error.code().startsWith("28") ? Event.Outcome.REFUSED : Event.Outcome.FAILED,
        reason(error));
  }

  /** PostgreSQL's error for a bad value quotes it, and it may be a secret. */
  private static String reason(PgError error) {
    return error.code()
        + " "
        + (error.code().startsWith("22")
            ? error.message().replaceFirst("(?s): \".*", "")
            : error.message());
  }
}
