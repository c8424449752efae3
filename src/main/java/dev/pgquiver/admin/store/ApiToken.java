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
 */
public record ApiToken(
    String id,
    String name,
    Role role,
    List<String> pools,
    @Nullable Instant madeAt,
    @Nullable Instant expiresAt) {
  public boolean hasExpired() {
    return expiresAt != null && !expiresAt.isAfter(Instant.now());
  }
}
