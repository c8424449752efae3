package dev.pgquiver.core.session;

import org.jspecify.annotations.Nullable;

/** The answer to a {@link PoolCommand} that asks something. */
public sealed interface PoolAnswer {
  /** Whether the session's login owns the database. */
  record Owner(String database, boolean owns) implements PoolAnswer {}

  /** The server login of another appliance's session; null if none has this pid. */
  record Session(int pid, @Nullable String login) implements PoolAnswer {}
}
