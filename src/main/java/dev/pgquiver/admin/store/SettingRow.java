package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

/** One named value. */
@Entity
@Table(name = "setting")
final class SettingRow {
  interface Repository extends Rows<SettingRow, String> {}

  static final String VERSION = "version";
  static final String ADMIN = "admin";
  static final String AUTHORITY = "authority";
  static final String CONTROLS = "controls";
  static final String LAST_NUMBER = "last_number";

  /** The only one that is not encrypted. An earlier release has left it. */
  static final String SESSION_IDS = "session_ids";

  @Id String name = "";
  String content = "";
}
