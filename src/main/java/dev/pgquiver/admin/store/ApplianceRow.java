package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

/** A member of the fleet. */
@Entity
@Table(name = "appliance")
final class ApplianceRow {
  interface Repository extends Rows<ApplianceRow, String> {}

  @Id String name = "";
  String document = "";
  long beats;
}
