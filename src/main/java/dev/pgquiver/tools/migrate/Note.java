package dev.pgquiver.tools.migrate;

import java.util.Locale;

/** What an import could not simply carry over. */
public record Note(Kind kind, String where, String setting, String message) {
  public enum Kind {
    NOT_NEEDED,
    UNSUPPORTED,
    ATTENTION
  }

  @Override
  public String toString() {
    return where
        + ": "
        + setting
        + ": "
        + kind.name().toLowerCase(Locale.ROOT).replace('_', ' ')
        + ": "
        + message;
  }
}
