package dev.pgquiver.admin;

import dev.pgquiver.admin.monitoring.PoolStatus;
import dev.pgquiver.admin.monitoring.Problem;
import dev.pgquiver.admin.rules.Rules;
import dev.pgquiver.core.config.Spelling;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How templates write figures. */
public final class Formats {
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss 'UTC'").withZone(ZoneOffset.UTC);

  public String count(Number value) {
    return String.format(Locale.ROOT, "%,d", Math.round(value.doubleValue()));
  }

  /** A count with its noun, such as "1 client" or "3 clients". */
  public String some(Number value, String noun) {
    return Spelling.some(value.longValue(), noun);
  }

  public String duration(@Nullable Number millis) {
    if (millis == null) {
      return "–";
    }
    double ms = millis.doubleValue();
    long seconds = (long) ms / 1000;
    if (ms < 1000) {
      return String.format(Locale.ROOT, ms < 10 && ms != Math.rint(ms) ? "%.2f ms" : "%.0f ms", ms);
    }
    if (seconds < 60) {
      return String.format(Locale.ROOT, "%.1f s", ms / 1000);
    }
    return seconds < 3600
        ? seconds / 60 + " min " + seconds % 60 + " s"
        : seconds / 3600 + " h " + seconds / 60 % 60 + " min";
  }

  public String bytes(long bytes) {
    int power = bytes < 1000 ? 0 : Math.min(4, (int) Math.log10(bytes) / 3);
    return power == 0
        ? bytes + " B"
        : String.format(
            Locale.ROOT, "%.1f %sB", bytes / Math.pow(1000, power), " kMGT".charAt(power));
  }

  public String share(long part, long whole) {
    return String.format(Locale.ROOT, "%.2f%%", 100.0 * part / Math.max(1, whole));
  }

  public String time(Instant instant) {
    return TIME.format(instant);
  }

  public String key(Enum<?> value) {
    return Spelling.of(value);
  }

  public String words(Enum<?> value) {
    return key(value).replace('_', ' ');
  }

  public String error(String sqlState) {
    return SqlStates.explain(sqlState);
  }

  /** The time from now until then. */
  public String left(Instant then) {
    return duration(Math.max(0, Duration.between(Instant.now(), then).toSeconds()) * 1_000);
  }

  public boolean takesRule(String key) {
    return Rules.canMatch(key);
  }

  /** A few words for each kind of trouble that a pool has. */
  public List<String> troubles(List<Problem> faults, PoolStatus pool) {
    String shortage = pool.stuck() ? "stuck" : pool.keepsClientsWaiting() ? "clients wait" : null;
    return Stream.concat(
            faults.stream().filter(fault -> pool.name().equals(fault.pool())).map(this::trouble),
            Stream.ofNullable(shortage))
        .distinct()
        .toList();
  }

  private String trouble(Problem fault) {
    return switch (fault.kind()) {
      case BACKEND_DOWN -> "backend down";
      case SERVER_LOGIN, AUTH_QUERY -> "logins fail";
      case READ_ONLY -> "writes fail";
      case ERROR_RATE -> "most queries fail";
      case BACKEND_UNKNOWN -> "state unknown";
      default -> words(fault.kind());
    };
  }
}
