package dev.pgquiver.core.sql;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * One of PgCat's commands, which the pooler answers itself.
 *
 * @param value what to set, in lower case; null for SHOW
 */
public record RoutingCommand(Subject subject, @Nullable String value) {
  public enum Subject {
    SERVER_ROLE,
    PRIMARY_READS,
    SHARD,
    SHARDING_KEY;

    private final String[] words = name().toLowerCase(Locale.ROOT).split("_");

    public String label() {
      return String.join(" ", words);
    }
  }

  private static final Subject[] SUBJECTS = Subject.values();
  private static final Pattern HINT =
      Pattern.compile("\\s*(shard_id|sharding_key)\\s*:\\s*(-?\\d{1,30})\\s*");

  static @Nullable RoutingCommand read(Tokens tokens, int from, int to) {
    for (Subject subject : SUBJECTS) {
      if (!tokens.are(from + 1, subject.words)) {
        continue;
      }
      int at = from + 1 + subject.words.length;
      if (tokens.is(from, "show") && at == to) {
        return new RoutingCommand(subject, null);
      }
      if (tokens.is(from, "set") && (tokens.is(at, "to") || tokens.is(at, '='))) {
        String sign = tokens.is(at + 1, '-') ? "-" : "";
        if (at + 2 + sign.length() == to) {
          return new RoutingCommand(subject, sign + tokens.value(to - 1).toLowerCase(Locale.ROOT));
        }
      }
    }
    return null;
  }

  /** The shard or key that a comment gives for one query. */
  static @Nullable RoutingCommand inComments(Tokens tokens) {
    for (String comment : tokens.comments()) {
      Matcher hint = HINT.matcher(comment);
      if (hint.matches()) {
        return new RoutingCommand(
            hint.group(1).equals("shard_id") ? Subject.SHARD : Subject.SHARDING_KEY, hint.group(2));
      }
    }
    return null;
  }
}
