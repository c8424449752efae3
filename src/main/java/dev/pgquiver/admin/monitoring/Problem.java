package dev.pgquiver.admin.monitoring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.appliance.engine.Suspect;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;
import org.springframework.web.util.UriUtils;

/**
 * Something that is wrong now.
 *
 * @param pool null if it concerns the whole appliance
 * @param link a page of the dashboard
 * @param appliance the one that has it, once that is said
 * @param suspects those of the pool's clients whom a rule could stop
 */
public record Problem(
    Kind kind,
    boolean critical,
    @Nullable String pool,
    String text,
    String link,
    @Nullable String appliance,
    List<Suspect> suspects) {
  Problem(Kind kind, boolean critical, @Nullable String pool, String text, String link) {
    this(kind, critical, pool, text, link, null, List.of());
  }

  Problem at(String name) {
    return new Problem(
        kind, critical, pool, text, link, requireNonNullElse(appliance, name), suspects);
  }

  Problem blaming(List<Suspect> clients) {
    return new Problem(kind, critical, pool, text, link, appliance, clients);
  }

  /** For a page: one that several appliances have is listed once, with all their names. */
  public static List<Problem> grouped(List<Problem> problems) {
    Map<Problem, StringJoiner> names = new LinkedHashMap<>();
    for (Problem each : problems) {
      names
          .computeIfAbsent(
              new Problem(each.kind, each.critical, each.pool, each.text, each.link)
                  .blaming(each.suspects),
              key -> new StringJoiner(", "))
          .add(each.appliance);
    }
    return names.entrySet().stream()
        .map(each -> each.getKey().at(each.getValue().toString()))
        .toList();
  }

  public enum Kind {
    BACKEND_DOWN,
    BACKEND_UNKNOWN,
    NO_PRIMARY,
    READ_ONLY,
    REPLICA_LAG,
    SERVER_LOGIN,
    AUTH_QUERY,
    ERROR_RATE,
    CACHE,
    DISABLED,
    PAUSED,
    WAITING,
    STUCK,
    LOCK_WAIT,
    IDLE_TRANSACTION,
    CONFIG_FILE,
    CONFIG_WARNING,
    STORE,
    CERTIFICATE,
    APPLIANCE_SILENT,
    APPLIANCE_BEHIND
  }

  /** One that the pool's page tells more of. */
  static Problem of(String pool, Kind kind, boolean critical, String text) {
    return of(pool, kind, critical, text, "/pools/" + UriUtils.encode(pool, UTF_8));
  }

  static Problem of(String pool, Kind kind, boolean critical, String text, String link) {
    return new Problem(kind, critical, pool, pool + ": " + text, link);
  }
}
