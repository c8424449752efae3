package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.appliance.usage.Spread;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.springframework.data.domain.Sort;

/** The last day of the overview's charts, by appliance and minute. */
public final class SampleStore {
  private static final long KEPT_SECONDS = Duration.ofDays(1).toSeconds();

  private final Store store;

  public SampleStore(Store store) {
    this.store = store;
  }

  public void add(String appliance, Measured minute) {
    ChartMinuteRow row = new ChartMinuteRow();
    row.takenAt = minute.sample().time();
    row.id = row.takenAt + " " + appliance;
    row.appliance = appliance;
    row.document = Store.json(minute.sample());
    row.spread = Store.json(requireNonNull(minute.durations()));
    store.requireAvailable();
    store.write(
        () -> {
          ChartMinuteRow.Repository rows = store.rows(ChartMinuteRow.Repository.class);
          rows.save(row);
          rows.delete((old, is) -> is.lt(old.get("takenAt"), row.takenAt - KEPT_SECONDS));
        });
  }

  /** By appliance, oldest first. */
  public Map<String, List<Measured>> after(long time) {
    store.requireAvailable();
    return store.read(
        () ->
            store
                .rows(ChartMinuteRow.Repository.class)
                .findAll((row, query, is) -> is.gt(row.get("takenAt"), time), Sort.by("takenAt"))
                .stream()
                .collect(
                    Collectors.groupingBy(
                        row -> row.appliance,
                        Collectors.mapping(SampleStore::minuteOf, Collectors.toList()))));
  }

  private static Measured minuteOf(ChartMinuteRow row) {
    return new Measured(
        Store.parse(row.document, Sample.class),
        row.spread == null ? null : Store.parse(row.spread, Spread.Counts.class));
  }
}
