package dev.pgquiver.appliance.engine;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.appliance.rules.RuleBook;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Rule;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The pauses, drains, disables and rules that are in force, and the latest that have been lifted.
 */
public record Controls(List<Control> all) {
  public static final Controls NONE = new Controls(List.of());
  private static final int MAX_LIFTED = 10_000;

  /** In the order of their keys, so that equal sets are equal. */
  public Controls {
    Map<String, Control> latest = new TreeMap<>();
    all.forEach(each -> latest.merge(each.key(), each, BinaryOperator.maxBy(Control.BY_AGE)));
    latest.values().stream()
        .filter(each -> !each.on())
        .sorted(Control.BY_AGE.reversed())
        .skip(MAX_LIFTED)
        .toList()
        .forEach(each -> latest.remove(each.key()));
    all = List.copyOf(latest.values());
  }

  public Controls merge(Controls other) {
    return new Controls(Stream.concat(all.stream(), other.all.stream()).toList());
  }

  long nextStamp() {
    return Math.max(
        System.currentTimeMillis(), all.stream().mapToLong(Control::stamp).max().orElse(0) + 1);
  }

  /** A pool that the wildcard has made follows the later of its own switch and the wildcard's. */
  public boolean isOn(String pool, boolean fromWildcard, Control.Kind kind, String backend) {
    return Stream.of(pool, fromWildcard ? Config.WILDCARD : pool)
        .flatMap(name -> Stream.ofNullable(find(name, kind, backend)))
        .max(Control.BY_AGE)
        .filter(Control::on)
        .isPresent();
  }

  private @Nullable Control find(String pool, Control.Kind kind, String backend) {
    int at =
        Collections.binarySearch(
            all, new Control(pool, kind, backend, false, 0), Comparator.comparing(Control::key));
    return at < 0 ? null : all.get(at);
  }

  public boolean hasPause() {
    return all.stream().anyMatch(each -> each.on() && each.kind() == Control.Kind.PAUSE);
  }

  public boolean mentions(String pool) {
    return all.stream().anyMatch(each -> each.on() && each.pool().equals(pool));
  }

  /**
   * Lifts those of the pools and backends that have been removed, in the same way everywhere. A
   * name that passes to or from the wildcard stays under the wildcard's pause.
   */
  Controls after(Config before, Config next) {
    List<Control> changed = new ArrayList<>(all);
    for (Control each : all) {
      if (each.on() && isGone(each, before, next)) {
        boolean stays =
            !next.pools().containsKey(each.pool())
                && hasTarget(each, next)
                && isOn(Config.WILDCARD, false, each.kind(), each.target());
        changed.add(each.successor(each.pool(), stays));
      }
      if (each.on() && each.pool().equals(Config.WILDCARD)) {
        takenFromWildcard(before, next)
            .filter(pool -> isOn(pool, true, each.kind(), each.target()))
            .map(pool -> each.successor(pool, true))
            .filter(control -> hasTarget(control, next))
            .forEach(changed::add);
      }
    }
    return new Controls(changed);
  }

  Map<RuleBook.Place, Rule> rules() {
    return all.stream()
        .filter(each -> each.rule() != null)
        .collect(
            Collectors.toMap(
                each -> new RuleBook.Place(each.pool(), each.target()),
                each -> requireNonNull(each.rule())));
  }

  /** The new pools on a server on which the wildcard has served their names until now. */
  private static Stream<String> takenFromWildcard(Config before, Config next) {
    Set<String> servers = serversOf(before.pools().get(Config.WILDCARD));
    return next.pools().keySet().stream()
        .filter(name -> !before.pools().containsKey(name))
        .filter(name -> !Collections.disjoint(servers, serversOf(next.pools().get(name))));
  }

  private static Set<String> serversOf(@Nullable PoolConfig pool) {
    return Stream.ofNullable(pool)
        .flatMap(each -> each.backends().stream())
        .map(backend -> backend.address().toLowerCase(Locale.ROOT))
        .collect(Collectors.toSet());
  }

  private static boolean isGone(Control control, Config before, Config next) {
    String pool = control.pool();
    return (before.pools().containsKey(pool) && !next.pools().containsKey(pool))
        || (hasTarget(control, before) && !hasTarget(control, next));
  }

  static boolean hasTarget(Control control, Config config) {
    PoolConfig pool = config.serving(control.pool());
    return pool != null
        && (control.kind() != Control.Kind.DRAIN
            || pool.backends().stream().anyMatch(each -> each.name().equals(control.target())));
  }
}
