package dev.pgquiver.admin.web;

import com.fasterxml.jackson.annotation.JsonIgnore;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Role;
import dev.pgquiver.core.config.Spelling;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.security.core.AuthenticatedPrincipal;

/**
 * Who has made a request.
 *
 * @param name as events give it; only an account's has no space
 * @param pools the only ones that it reaches; empty for the whole appliance
 * @param stamp of the password with which an account logged in, or of the settings that gave a
 *     single sign-on its role
 * @param until when the login ends by itself
 */
public record Actor(
    String name, Role role, List<String> pools, String stamp, @Nullable Instant until)
    implements AuthenticatedPrincipal {
  @Override
  public String getName() {
    return name;
  }

  @JsonIgnore
  public boolean isAccount() {
    return !name.contains(" ");
  }

  public boolean reaches(String pool) {
    return pools.isEmpty() || pools.contains(pool);
  }

  public void require(Role needed) {
    if (!role.covers(needed)) {
      throw new Refusal(
          Refusal.Kind.FORBIDDEN,
          "this needs the role %s, and %s has the role %s; ask an admin"
              .formatted(Spelling.of(needed), name, Spelling.of(role)));
    }
  }

  /** Null stands for what concerns no one pool. */
  public void requireReach(@Nullable String pool) {
    if (!pools.isEmpty() && (pool == null || !reaches(pool))) {
      throw new Refusal(
          Refusal.Kind.FORBIDDEN,
          "%s is limited to %s; use a token without that limit"
              .formatted(name, String.join(", ", pools)));
    }
  }
}
