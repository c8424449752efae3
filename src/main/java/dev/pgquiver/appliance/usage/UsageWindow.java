package dev.pgquiver.appliance.usage;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.appliance.usage.UsageKey.By;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The figures of a span of time that ends now, in slices. The oldest slice goes as a whole, so the
 * span is up to one slice longer than its name. Not thread-safe.
 */
public final class UsageWindow {
  /** Of each kind in one slice. The costliest keep their names, and the rest are added up. */
  static final int KEPT = 500;

  private record Slice(long number, Map<By, Map<UsageKey, Figures>> figures) {}

  /** A slice as it is stored. It begins at a Unix time. */
  public record Stored(long start, List<Figures.Totals> lines) {}

  private final Set<Long> changed = new HashSet<>();
  private final long sliceSeconds;
  private final int length;
  private final Deque<Slice> slices = new ArrayDeque<>();

  public UsageWindow(Duration span, int length) {
    this.sliceSeconds = span.toSeconds() / length;
    this.length = length;
  }

  public void add(UsageKey key, Figures figures, long nowSeconds) {
    Slice slice = slice(nowSeconds);
    changed.add(slice.number);
    Map<UsageKey, Figures> group = slice.figures.computeIfAbsent(key.by(), by -> new HashMap<>());
    addTo(group, key, figures);
    if (group.size() > 4 * KEPT) {
      trim(group);
    }
  }

  /** The slices that have had figures added since the last call. */
  public List<Stored> takeChanged() {
    List<Stored> taken = new ArrayList<>();
    for (Slice slice : slices) {
      if (changed.contains(slice.number)) {
        List<Figures.Totals> lines = new ArrayList<>();
        slice
            .figures
            .values()
            .forEach(group -> group.forEach((key, figures) -> lines.add(figures.totals(key))));
        taken.add(new Stored(slice.number * sliceSeconds, lines));
      }
    }
    changed.clear();
    return taken;
  }

  /** The starts of the slices that the span has now, oldest first. */
  public List<Long> starts(long nowSeconds) {
    long last = nowSeconds / sliceSeconds;
    return LongStream.rangeClosed(last - length, last).mapToObj(at -> at * sliceSeconds).toList();
  }

  /** Call it oldest first, and before anything is added. */
  public void restore(Stored slice) {
    slice.lines.forEach(line -> add(line.key(), line.figures(), slice.start));
    changed.clear();
  }

  private static void addTo(Map<UsageKey, Figures> group, UsageKey key, Figures figures) {
    group.computeIfAbsent(key, absent -> new Figures()).add(figures);
  }

  private Slice slice(long nowSeconds) {
    long number = nowSeconds / sliceSeconds;
    Slice last = slices.peekLast();
    if (last != null && last.number >= number) {
      return last;
    }
    if (last != null) {
      last.figures.values().forEach(UsageWindow::trim);
    }
    slices.removeIf(slice -> slice.number < number - length);
    slices.add(new Slice(number, new EnumMap<>(By.class)));
    return slices.getLast();
  }

  private static void trim(Map<UsageKey, Figures> group) {
    fold(group, KEPT, key -> key.named(UsageKey.OTHERS));
    // Under a wildcard, clients choose the names of pools too.
    fold(group, 2 * KEPT, key -> new UsageKey(UsageKey.OTHERS, key.by(), UsageKey.OTHERS));
  }

  private static void fold(Map<UsageKey, Figures> group, int kept, UnaryOperator<UsageKey> into) {
    List<UsageKey> cheapest =
        group.entrySet().stream()
            .sorted(
                Comparator.comparingLong(
                    entry ->
                        -entry.getValue().serverNanos
                            - entry.getValue().linkNanos
                            - 1_000_000 * entry.getValue().hits))
            .skip(kept)
            .map(Map.Entry::getKey)
            .toList();
    cheapest.forEach(key -> addTo(group, into.apply(key), requireNonNull(group.remove(key))));
  }

  /**
   * Adds up by what {@code shown} makes of each key, and leaves out those for which that is null.
   */
  public Map<UsageKey, Figures> sum(
      By by, Function<UsageKey, @Nullable UsageKey> shown, long nowSeconds) {
    slice(nowSeconds);
    Map<UsageKey, Figures> sums = new HashMap<>();
    for (Slice slice : slices) {
      slice
          .figures
          .getOrDefault(by, Map.of())
          .forEach(
              (key, figures) -> {
                UsageKey as = shown.apply(key);
                if (as != null) {
                  addTo(sums, as, figures);
                }
              });
    }
    return sums;
  }
}
