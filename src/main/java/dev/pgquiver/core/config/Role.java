package dev.pgquiver.core.config;

/** What an account or a token may do. Each may do all that those before it may. */
public enum Role {
  /** Reads. */
  VIEWER,
  /** Cancels, ends, pauses, drains and reconnects. */
  OPERATOR,
  /** Changes the configuration, accounts and tokens, and takes backups. */
  ADMIN;

  public boolean covers(Role needed) {
    return compareTo(needed) >= 0;
  }
}
