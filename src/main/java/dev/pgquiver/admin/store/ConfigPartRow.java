package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import org.jspecify.annotations.Nullable;

/**
 * One of the {@link ConfigParts}, for the revisions from {@code addedIn} to before {@code
 * removedIn}.
 */
@Entity
@Table(name = "config_part")
final class ConfigPartRow {
  interface Repository extends Rows<ConfigPartRow, String> {}

  @Id String id = "";
  String pool = "";
  String part = "";
  long addedIn;
  @Nullable Long removedIn;
  String document = "";
}
