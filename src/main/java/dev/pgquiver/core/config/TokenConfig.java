package dev.pgquiver.core.config;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An API token that the configuration declares.
 *
 * @param hash the SHA-256 of its secret, in hexadecimal
 * @param pools the only ones that it reaches; empty for the whole appliance
 */
@JsonInclude(JsonInclude.Include.NON_EMPTY)
public record TokenConfig(
    String name,
    Role role,
    @Nullable String hash,
    List<String> pools,
    @Nullable Instant expiresAt) {
  public TokenConfig {
    name = Defaults.or(name, "");
    role = Defaults.or(role, Role.VIEWER);
    pools = Defaults.list(pools);
  }

  @Override
  public String toString() {
    return name;
  }
}
