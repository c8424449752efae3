package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.time.Instant;

/** When a token, stored or declared, was last used. */
@Entity
@Table(name = "token_use")
final class TokenUseRow {
  interface Repository extends Rows<TokenUseRow, String> {}

  @Id String hash = "";
  Instant usedAt = Instant.EPOCH;
}
