package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.time.Instant;

@Entity
@Table(name = "api_token")
class TokenRow {
  @Id String id = "";
  String name = "";
  String hash = "";
  boolean readOnly;
  Instant madeAt = Instant.EPOCH;
}
