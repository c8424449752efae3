package dev.pgquiver.appliance.fleet;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What the appliances have said to one call.
 *
 * @param byName in the order of their names
 * @param silent those that did not answer
 */
public record Answers<A>(Map<String, A> byName, List<String> silent) {
  public Stream<A> stream() {
    return byName.values().stream();
  }
}
