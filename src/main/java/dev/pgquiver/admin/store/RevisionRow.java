package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.time.Instant;

@Entity
@Table(name = "revision")
class RevisionRow {
  @Id long id;
  String author = "";
  Instant madeAt = Instant.EPOCH;
  String summary = "";
  String changes = "";
  String document = "";
}
