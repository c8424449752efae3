package dev.pgquiver.appliance.usage;

/** What figures are grouped by. */
public record UsageKey(String pool, By by, String name) {
  /** Stands for all names that there was no room for. */
  public static final String OTHERS = "(others)";

  public enum By {
    STATEMENT,
    APPLICATION,
    USER
  }

  public UsageKey named(String other) {
    return new UsageKey(pool, by, other);
  }
}
