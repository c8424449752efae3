package dev.pgquiver.admin.store;

import dev.pgquiver.core.config.Role;
import jakarta.persistence.Entity;
import jakarta.persistence.EnumType;
import jakarta.persistence.Enumerated;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

/** An account that was made through the API. */
@Entity
@Table(name = "account")
final class AccountRow {
  interface Repository extends Rows<AccountRow, String> {}

  @Id String name = "";

  @Enumerated(EnumType.STRING)
  Role role = Role.VIEWER;

  String verifier = "";
}
