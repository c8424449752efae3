package dev.pgquiver.admin.monitoring;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.admin.store.LocalCopy;
import dev.pgquiver.appliance.usage.Figures;
import dev.pgquiver.appliance.usage.SlowQuery;
import dev.pgquiver.appliance.usage.UsageKey;
import dev.pgquiver.appliance.usage.UsageWindow;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * This appliance's usage and slow log. They are kept in its data directory too, a file for each
 * slice of time, so that a restart loses nothing and a crash only seconds. Any thread may use it.
 */
final class UsageRecord {
  private static final int SLOW_KEPT = 1_000;
  private static final String FILES = "usage-";
  private static final String SLOW_FILE = "slow";

  private final Map<String, UsageWindow> windows =
      Map.of(
          "5m", new UsageWindow(Duration.ofMinutes(5), 10),
          "1h", new UsageWindow(Duration.ofHours(1), 12),
          "24h", new UsageWindow(Duration.ofDays(1), 24));
  private final Deque<SlowQuery> slow = new ArrayDeque<>();
  private final LocalCopy copy;
  private final Object saving = new Object();
  private boolean slowChanged;

  UsageRecord(LocalCopy copy) {
    this.copy = copy;
    windows.forEach(
        (name, window) -> {
          for (long start : window.starts(seconds())) {
            copy.read(fileOf(name, start), UsageWindow.Stored.class).ifPresent(window::restore);
          }
        });
    copy.read(SLOW_FILE, SlowQuery[].class).map(List::of).ifPresent(slow::addAll);
  }

  private static String fileOf(String window, long start) {
    return FILES + window + "-" + start;
  }

  private static long seconds() {
    return Instant.now().getEpochSecond();
  }

  boolean hasWindow(String name) {
    return windows.containsKey(name);
  }

  synchronized void add(UsageKey key, Figures figures) {
    long now = seconds();
    windows.values().forEach(window -> window.add(key, figures, now));
  }

  synchronized void add(SlowQuery query) {
    slowChanged = true;
    slow.addFirst(query);
    if (slow.size() > SLOW_KEPT) {
      slow.removeLast();
    }
  }

  /** As {@link UsageWindow#sum}. */
  synchronized Map<UsageKey, Figures> sum(
      String window, UsageKey.By by, Function<UsageKey, @Nullable UsageKey> shown) {
    return requireNonNull(windows.get(window)).sum(by, shown, seconds());
  }

  /** Newest first. */
  synchronized List<SlowQuery> slow() {
    return List.copyOf(slow);
  }

  void save() {
    synchronized (saving) {
      Set<String> current = new HashSet<>();
      Map<String, Object> changed = takeChanged(current);
      changed.forEach(copy::write);
      if (!changed.isEmpty()) {
        copy.delete(name -> name.startsWith(FILES) && !current.contains(name));
      }
    }
  }

  /** By the names of their files. Those of all slices that still count go to {@code current}. */
  private synchronized Map<String, Object> takeChanged(Set<String> current) {
    Map<String, Object> changed = new HashMap<>();
    windows.forEach(
        (name, window) -> {
          window.takeChanged().forEach(slice -> changed.put(fileOf(name, slice.start()), slice));
          window.starts(seconds()).forEach(start -> current.add(fileOf(name, start)));
        });
    if (slowChanged) {
      changed.put(SLOW_FILE, List.copyOf(slow));
    }
    slowChanged = false;
    return changed;
  }
}
