package dev.pgquiver.admin.store;

import dev.pgquiver.appliance.journal.Event;
import jakarta.persistence.Entity;
import jakarta.persistence.EnumType;
import jakarta.persistence.Enumerated;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import jakarta.persistence.SequenceGenerator;
import jakarta.persistence.Table;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** An event, and how often it has been repeated. */
@Entity
@Table(name = "event")
final class EventRow {
  interface Repository extends Rows<EventRow, Long> {}

  @Id
  @GeneratedValue(generator = "event_ids")
  @SequenceGenerator(name = "event_ids", allocationSize = 1)
  @Nullable Long id;

  boolean byOperator;
  Instant firstAt = Instant.EPOCH;
  Instant lastAt = Instant.EPOCH;
  long repeats;
  String actor = "";
  @Nullable String address;
  String action = "";
  @Nullable String pool;
  String target = "";

  @Enumerated(EnumType.STRING)
  Event.Outcome outcome = Event.Outcome.OK;

  @Nullable String detail;
  @Nullable String appliance;
}
