package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.fleet.FleetCalls;
import dev.pgquiver.admin.store.Measured;
import dev.pgquiver.admin.store.Sample;
import dev.pgquiver.admin.store.SampleStore;
import dev.pgquiver.admin.store.Store;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.fleet.Call;
import dev.pgquiver.core.config.InvalidConfig;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** The overview's charts, for all appliances or for one. */
@Service
class Charts {
  /**
   * Appliances store a minute at different times, and a sum must not be shown before it is whole.
   */
  private static final int SETTLING_SECONDS = 8;

  private static final Call<Long, Measured[]> RECENT =
      Call.of("samples", Long.class, Measured[].class);

  private final FleetCalls calls;
  private final Store store;
  private final SampleStore minutes;
  private final String ownName;

  Charts(Engine engine, History history, Store store) {
    this.calls = new FleetCalls(engine.fleet());
    this.store = store;
    this.minutes = new SampleStore(store);
    this.ownName = engine.settings().name();
    engine.fleet().serve(RECENT, history::after);
  }

  Optional<Sample> latest(@Nullable String appliance) {
    List<List<Measured>> series =
        calls.ask(RECENT, Instant.now().getEpochSecond() - 10, appliance).stream()
            .map(List::of)
            .toList();
    return SampleSum.of(series).stream().reduce((earlier, later) -> later);
  }

  /** Oldest first, over 1h or 24h. */
  List<Sample> over(String window, long after, @Nullable String appliance) {
    if (!window.equals("1h") && !window.equals("24h")) {
      throw new InvalidConfig("window", "must be 1h or 24h");
    }
    boolean day = window.equals("24h");
    long now = Instant.now().getEpochSecond();
    long from = Math.max(after - 60, now - Duration.ofHours(day ? 24 : 1).toSeconds());
    Map<String, List<Measured>> series =
        day || store.isAvailable() ? stored(from, now) : new HashMap<>();
    series
        .keySet()
        .removeIf(name -> appliance != null && !appliance.isEmpty() && !appliance.equals(name));
    if (!day) {
      calls
          .ask(RECENT, from, appliance)
          .byName()
          .forEach((name, recent) -> series.merge(name, List.of(recent), Charts::joined));
    }
    List<Sample> samples =
        store.isShared()
            ? SampleSum.of(series.values())
            : series.values().stream().flatMap(List::stream).map(Measured::sample).toList();
    return samples.stream().filter(sample -> sample.time() > after).toList();
  }

  private Map<String, List<Measured>> stored(long from, long now) {
    Map<String, List<Measured>> series = new HashMap<>();
    minutes
        .after(from)
        .forEach(
            (name, all) ->
                // One that is alone may have had other names, as a container does.
                series
                    .computeIfAbsent(store.isShared() ? name : ownName, key -> new ArrayList<>())
                    .addAll(all));
    for (List<Measured> one : series.values()) {
      one.removeIf(minute -> store.isShared() && minute.sample().time() > now - SETTLING_SECONDS);
      one.sort(Comparator.comparingLong(minute -> minute.sample().time()));
    }
    return series;
  }

  /** What came before an appliance's start is known by the minute. */
  private static List<Measured> joined(List<Measured> byMinute, List<Measured> recent) {
    long start = recent.isEmpty() ? Long.MAX_VALUE : recent.get(0).sample().time();
    return Stream.concat(
            byMinute.stream().filter(minute -> minute.sample().time() < start), recent.stream())
        .toList();
  }
}
