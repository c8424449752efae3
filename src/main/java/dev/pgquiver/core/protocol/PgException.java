package dev.pgquiver.core.protocol;

import static java.util.Objects.requireNonNullElse;

import java.util.regex.Pattern;

/** Ends a connection with an error that its peer can read. */
public final class PgException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** Netty puts this before what the system has said. */
  private static final Pattern SYSTEM_CALL = Pattern.compile("^[\\w:]+\\(\\.\\.\\) failed[^:]*: ");

  private final transient PgError error;

  public PgException(PgError error) {
    super(error.message(), null, false, false);
    this.error = error;
  }

  public PgException(String code, String message) {
    this(PgError.fatal(code, message));
  }

  public static PgException protocol(String message) {
    return new PgException(PgError.PROTOCOL_VIOLATION, message);
  }

  /** The Postgres error behind a failure, or a connection failure that quotes its root cause. */
  public static PgError errorOf(Throwable failure) {
    Throwable cause = failure;
    while (!(cause instanceof PgException) && cause.getCause() != null) {
      cause = cause.getCause();
    }
    return cause instanceof PgException known
        ? known.error
        : PgError.fatal(
            PgError.CONNECTION_FAILURE,
            SYSTEM_CALL
                .matcher(requireNonNullElse(cause.getMessage(), cause.getClass().getSimpleName()))
                .replaceFirst("")
                .replace(": /", ": "));
  }

  public PgError error() {
    return error;
  }
}
