package dev.pgquiver.admin.store;

import java.time.Duration;
import java.util.List;

/** The last day of the overview's charts, by the minute. */
public final class SampleStore {
  private static final long KEPT_SECONDS = Duration.ofDays(1).toSeconds();

  private final Store store;

  public SampleStore(Store store) {
    this.store = store;
  }

  public void add(Sample minute) {
    store.write(
        () -> {
          store.jdbc.update(
              "MERGE INTO sample (taken_at, document) VALUES (?, ?)",
              minute.time(),
              Store.json(minute));
          store.jdbc.update("DELETE FROM sample WHERE taken_at < ?", minute.time() - KEPT_SECONDS);
        });
  }

  /** Oldest first. */
  public List<Sample> between(long after, long before) {
    return store.read(
        () ->
            store.jdbc.query(
                "SELECT document FROM sample WHERE taken_at > ? AND taken_at < ? ORDER BY taken_at",
                (row, number) -> Store.parse(row.getString(1), Sample.class),
                after,
                before));
  }
}
