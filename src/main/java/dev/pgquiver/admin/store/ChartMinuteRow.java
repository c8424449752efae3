package dev.pgquiver.admin.store;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import org.jspecify.annotations.Nullable;

/** One minute of one appliance's charts. */
@Entity
@Table(name = "chart_minute")
final class ChartMinuteRow {
  interface Repository extends Rows<ChartMinuteRow, String> {}

  @Id String id = "";
  String appliance = "";
  long takenAt;
  String document = "";
  @Nullable String spread;
}
