package dev.pgquiver.core.catalog;

import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The objects whose definitions a statement was judged by. Its server is asked afterwards whether
 * they are still those that the catalog knows.
 *
 * @param relations looked for in every schema
 * @param visibleRelations those that so many schemas have that only the search path is looked at
 */
public record Watch(Set<String> functions, Set<String> relations, Set<String> visibleRelations) {
  public static final Watch NONE = new Watch(Set.of(), Set.of(), Set.of());

  /** These stand among the functions for the code of all event triggers, and of all domains. */
  public static final String EVENT_TRIGGERS = "\1";

  public static final String DOMAINS = "\2";

  /** How many names of each kind one transaction watches. */
  private static final int MAX_NAMES = 1_024;

  public int size() {
    return functions.size() + relations.size() + visibleRelations.size();
  }

  public boolean isEmpty() {
    return size() == 0;
  }

  public Watch plus(Watch other) {
    if (other == this || other.isEmpty()) {
      return this;
    }
    return isEmpty()
        ? other
        : new Watch(
            union(functions, other.functions),
            union(relations, other.relations),
            union(visibleRelations, other.visibleRelations));
  }

  private static Set<String> union(Set<String> some, Set<String> more) {
    return some.containsAll(more)
        ? some
        : Stream.concat(some.stream(), more.stream())
            .distinct()
            .limit(MAX_NAMES)
            .collect(Collectors.toUnmodifiableSet());
  }
}
