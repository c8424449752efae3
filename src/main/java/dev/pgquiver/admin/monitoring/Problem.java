package dev.pgquiver.admin.monitoring;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.jspecify.annotations.Nullable;
import org.springframework.web.util.UriUtils;

/**
 * Something that is wrong now.
 *
 * @param pool null if it concerns the whole appliance
 * @param link a page of the dashboard
 */
public record Problem(
    Kind kind, boolean critical, @Nullable String pool, String text, String link) {
  public enum Kind {
    BACKEND_DOWN,
    BACKEND_UNKNOWN,
    NO_PRIMARY,
    READ_ONLY,
    REPLICA_LAG,
    SERVER_LOGIN,
    AUTH_QUERY,
    ERROR_RATE,
    DISABLED,
    PAUSED,
    WAITING,
    LOCK_WAIT,
    IDLE_TRANSACTION,
    CONFIG_FILE,
    CONFIG_WARNING,
    STORE,
    CERTIFICATE
  }

  /** One that the pool's page tells more of. */
  static Problem of(String pool, Kind kind, boolean critical, String text) {
    return of(pool, kind, critical, text, "/pools/" + UriUtils.encode(pool, UTF_8));
  }

  static Problem of(String pool, Kind kind, boolean critical, String text, String link) {
    return new Problem(kind, critical, pool, pool + ": " + text, link);
  }
}
