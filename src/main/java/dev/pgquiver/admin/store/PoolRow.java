package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

@Entity
@Table(name = "pool")
class PoolRow {
  @Id String name = "";
  String document = "";

  static PoolRow of(String name, String document) {
    PoolRow row = new PoolRow();
    row.name = name;
    row.document = document;
    return row;
  }
}
