package dev.pgquiver.engine;

import dev.pgquiver.shortcut.Rule;
import java.util.Arrays;
import java.util.List;
import java.util.function.ToLongFunction;

/**
 * How often clients have waited for one kind of reply.
 *
 * @param made waits for the appliance
 * @param saved waits that an edge ended by itself
 */
public record RoundTrips(String kind, long made, long saved) {
  /** One for each kind, always in the same order. */
  static List<RoundTrips> of(ToLongFunction<Rule> made, ToLongFunction<Rule> saved) {
    return Arrays.stream(Rule.values())
        .map(rule -> new RoundTrips(rule.label(), made.applyAsLong(rule), saved.applyAsLong(rule)))
        .toList();
  }
}
