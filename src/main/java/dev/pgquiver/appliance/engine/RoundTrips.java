package dev.pgquiver.appliance.engine;

import dev.pgquiver.core.earlyreply.RequestKind;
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
  static List<RoundTrips> of(ToLongFunction<RequestKind> made, ToLongFunction<RequestKind> saved) {
    return Arrays.stream(RequestKind.values())
        .map(rule -> new RoundTrips(rule.label(), made.applyAsLong(rule), saved.applyAsLong(rule)))
        .toList();
  }
}
