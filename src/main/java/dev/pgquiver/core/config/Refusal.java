package dev.pgquiver.core.config;

/** A command that cannot be carried out. The message says why, and what to do. */
public final class Refusal extends RuntimeException {
  private static final long serialVersionUID = 1;

  public enum Kind {
    NOT_FOUND,
    FORBIDDEN,
    CONFLICT,
    STALE,
    TOO_LARGE,
    UNAVAILABLE
  }

  private final Kind kind;

  public Refusal(Kind kind, String message) {
    super(message);
    this.kind = kind;
  }

  public static Refusal noSuch(String thing, Object name) {
    return new Refusal(Kind.NOT_FOUND, "there is no " + thing + " \"" + name + "\"");
  }

  public Kind kind() {
    return kind;
  }
}
