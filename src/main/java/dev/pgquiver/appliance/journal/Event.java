package dev.pgquiver.appliance.journal;

import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Something that an operator did, or should know of. Its texts may be a stranger's, so they are cut
 * and kept to one line.
 *
 * @param actor an account, a token, a database user, or {@link #POOLER}
 * @param address the actor's IP address
 */
public record Event(
    String actor,
    @Nullable String address,
    String action,
    @Nullable String pool,
    String target,
    Outcome outcome,
    @Nullable String detail) {
  public static final String POOLER = "pgquiver";

  private static final int MAX_NAME = 200;
  private static final int MAX_DETAIL = 500;
  private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]");

  /** {@code REFUSED} is for a lack of rights, or a wrong password. */
  public enum Outcome {
    OK,
    REFUSED,
    FAILED
  }

  public Event {
    actor = line(actor, MAX_NAME);
    address = address == null ? null : line(address, MAX_NAME);
    action = line(action, MAX_NAME);
    pool = pool == null ? null : line(pool, MAX_NAME);
    target = line(target, MAX_NAME);
    detail = detail == null ? null : line(detail, MAX_DETAIL);
  }

  /** One that the pooler has noticed about a part of a pool, such as "backend main". */
  public static Event about(
      String pool, String part, String action, Outcome outcome, @Nullable String detail) {
    return new Event(POOLER, null, action, pool, part + " of pool " + pool, outcome, detail);
  }

  /** A text as a quoted value in a line of the log. */
  public static String quoted(String text) {
    return '"'
        + UNPRINTABLE.matcher(text).replaceAll(" ").replace("\\", "\\\\").replace("\"", "\\\"")
        + '"';
  }

  private static String line(String text, int limit) {
    return UNPRINTABLE
        .matcher(text.length() > limit ? text.substring(0, limit) + "…" : text)
        .replaceAll(" ");
  }
}
