package dev.pgquiver.appliance.journal;

import dev.pgquiver.core.protocol.PgError;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.Collectors;

/** Counts the clients that did not get in. */
public final class LoginFailures {
  public enum Reason {
    PASSWORD,
    ACCESS,
    DATABASE,
    AUTH_QUERY,
    LIMIT,
    UNAVAILABLE,
    SERVER,
    OTHER;

    /** That of an error which the pooler has raised. */
    public static Reason of(PgError error) {
      return switch (error.code()) {
        case PgError.WRONG_PASSWORD -> PASSWORD;
        case PgError.NOT_AUTHORIZED -> ACCESS;
        case PgError.UNKNOWN_DATABASE -> DATABASE;
        case PgError.TOO_MANY_CONNECTIONS, PgError.OUT_OF_MEMORY -> LIMIT;
        case PgError.CANNOT_CONNECT_NOW, PgError.CANNOT_CONNECT, PgError.ADMIN_SHUTDOWN ->
            UNAVAILABLE;
        default -> OTHER;
      };
    }
  }

  private final AtomicLongArray counts = new AtomicLongArray(Reason.values().length);

  public void count(Reason reason) {
    counts.incrementAndGet(reason.ordinal());
  }

  public Map<Reason, Long> counts() {
    return Arrays.stream(Reason.values())
        .collect(
            Collectors.toUnmodifiableMap(reason -> reason, reason -> counts.get(reason.ordinal())));
  }
}
