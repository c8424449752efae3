package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.time.Instant;

/** One change of the configuration. Its content is in {@link ConfigPartRow}s. */
@Entity
@Table(name = "revision")
final class RevisionRow {
  interface Repository extends Rows<RevisionRow, Long> {}

  @Id long id;
  String author = "";
  Instant madeAt = Instant.EPOCH;
  String summary = "";
  String changes = "";
}
