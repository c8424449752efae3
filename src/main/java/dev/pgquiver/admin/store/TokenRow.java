package dev.pgquiver.admin.store;

import dev.pgquiver.core.config.Role;
import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.EnumType;
import jakarta.persistence.Enumerated;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** A token that was made through the API, by the hash of its secret. */
@Entity
@Table(name = "token")
final class TokenRow {
  interface Repository extends Rows<TokenRow, String> {}

  @Id String hash = "";

  @Column(name = "id")
  String publicId = "";

  String name = "";

  @Enumerated(EnumType.STRING)
  Role role = Role.VIEWER;

  String pools = "";
  Instant madeAt = Instant.EPOCH;
  @Nullable String madeBy;
  @Nullable Instant expiresAt;
}
