package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.pool.LoginPool;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What an operator can see of a pooled session's state. The defaults are those of a client that has
 * none, such as the console's.
 */
public interface SessionDetails {
  SessionDetails NONE = new SessionDetails() {};

  // Any thread may call these, for every session and often, and may be a moment behind.

  default @Nullable LoginPool loginPool() {
    return null;
  }

  /** A token that is replaced whenever {@link #applicationName} may have changed. */
  default @Nullable Object reported() {
    return null;
  }

  /** As a server last reported it. */
  default @Nullable String applicationName() {
    return null;
  }

  /** The last pid of a server that its client was told, or 0. */
  default int toldPid() {
    return 0;
  }

  default boolean isCancelling() {
    return false;
  }

  default boolean isPinned() {
    return false;
  }

  default List<String> pinnedBecause() {
    return List.of();
  }

  default int preparedStatementCount() {
    return 0;
  }

  // The rest is called on the session's loop.

  default Map<String, String> settings() {
    return Map.of();
  }

  /** Whether a setting's value may have come as a bound parameter. */
  default boolean wasBound(String setting) {
    return false;
  }

  /** The texts of at most so many named statements. */
  default Map<String, byte[]> statements(int limit) {
    return Map.of();
  }

  default Collection<String> channels() {
    return List.of();
  }

  default Map<String, String> routing() {
    return Map.of();
  }

  /** Whether it waits because of a rule's limit. */
  default boolean isLimited() {
    return false;
  }
}
