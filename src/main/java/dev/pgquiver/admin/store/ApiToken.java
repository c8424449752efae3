package dev.pgquiver.admin.store;

import dev.pgquiver.core.config.Role;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An API token, less its secret.
 *
 * @param pools the only ones that it reaches; empty for the whole appliance
 * @param madeAt null for one that the configuration declares
 * @param madeBy as events name the actor; null for those too, and if an earlier release made it
 */
public record ApiToken(
    String id,
    String name,
    Role role,
    List<String> pools,
    @Nullable Instant madeAt,
    @Nullable String madeBy,
    @Nullable Instant expiresAt) {
  public boolean hasExpired() {
    return expiresAt != null && !expiresAt.isAfter(Instant.now());
  }
}
