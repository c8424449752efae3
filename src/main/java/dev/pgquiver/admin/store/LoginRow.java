package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** A browser's session, by the hash of its cookie. */
@Entity
@Table(name = "login")
final class LoginRow {
  interface Repository extends Rows<LoginRow, String> {}

  @Id String hash = "";
  String actor = "";
  Instant seenAt = Instant.EPOCH;
  @Nullable String attributes;
}
