package dev.pgquiver.core.sql;

import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * What some code may leave in a session.
 *
 * @param bits one for each {@link Effect}
 * @param settings those that it may change, in lower case
 * @param references what it needs of the server that runs it
 */
public record Effects(long bits, Set<String> settings, Set<Reference> references) {
  public static final Effects NONE = new Effects(0, Set.of());

  /** All that can be found by asking the server. */
  public static final Effects OPAQUE =
      of(
          Effect.OPAQUE,
          Effect.ANY_SETTING,
          Effect.PARSING,
          Effect.LOCKS,
          Effect.TEMPORARY,
          Effect.CURSOR,
          Effect.PREPARES,
          Effect.LISTENS,
          Effect.NOTIFIES,
          Effect.COMMITS);

  /** What stays in a server process until it ends. */
  public static final Effects LASTING =
      of(
          Effect.SEEDS_RANDOM,
          Effect.LOADS_LIBRARY,
          Effect.BINDS_CONNECTION,
          Effect.SLOTS,
          Effect.INTERPRETER_MEMORY,
          Effect.EXTENSION_MEMORY,
          Effect.COMPUTED_SQL,
          Effect.SPOILS_PROCESS);

  public Effects(long bits, Set<String> settings) {
    this(bits, settings, Set.of());
  }

  public static Effects of(Effect... effects) {
    return new Effects(
        Arrays.stream(effects).mapToLong(Effect::bit).reduce(0, (all, bit) -> all | bit), Set.of());
  }

  public static Effects of(Reference reference) {
    return new Effects(0, Set.of(), Set.of(reference));
  }

  public Set<String> named(Reference.Kind kind) {
    return references.isEmpty()
        ? Set.of()
        : references.stream()
            .filter(reference -> reference.kind() == kind)
            .map(reference -> reference.needsValues() ? Reference.ANY : reference.name())
            .collect(Collectors.toSet());
  }

  /** Whether a Bind's values can say more about them. */
  public boolean needValues() {
    return has(Effect.RUNS_TEXT)
        || (!references.isEmpty() && references.stream().anyMatch(Reference::needsValues));
  }

  public Effects bind(List<String> values) {
    Effects bound =
        new Effects(
            bits,
            settings,
            references.stream()
                .map(reference -> reference.bind(values))
                .collect(Collectors.toUnmodifiableSet()));
    return bound.named(Reference.Kind.DEFINES_SETTING).contains("seed")
        ? bound.plus(of(Effect.SEEDS_RANDOM))
        : bound;
  }

  public boolean has(Effect effect) {
    return (bits & effect.bit()) != 0;
  }

  public boolean hasAnyOf(Effects others) {
    return (bits & others.bits) != 0;
  }

  /** Whether it leaves nothing. It may still have references. */
  public boolean isEmpty() {
    return bits == 0 && settings.isEmpty();
  }

  /** Returns this very object if it holds the others already. */
  public Effects plus(Effects others) {
    if (covers(others)) {
      return this;
    }
    if (others.covers(this)) {
      return others;
    }
    return new Effects(
        bits | others.bits, union(settings, others.settings), union(references, others.references));
  }

  private boolean covers(Effects others) {
    return others == NONE
        || ((bits | others.bits) == bits
            && settings.containsAll(others.settings)
            && references.containsAll(others.references));
  }

  private static <T> Set<T> union(Set<T> some, Set<T> more) {
    if (some.containsAll(more)) {
      return some;
    }
    Set<T> all = new HashSet<>(some);
    all.addAll(more);
    return Set.copyOf(all);
  }

  public Effects without(Effects others) {
    return hasAnyOf(others) ? new Effects(bits & ~others.bits, settings, references) : this;
  }

  public Effects without(Reference.Kind kind) {
    return new Effects(
        bits,
        settings,
        references.stream()
            .filter(reference -> reference.kind() != kind)
            .collect(Collectors.toUnmodifiableSet()));
  }

  /** Nothing but the custom settings that it may change. */
  public Effects onlyCustomSettings() {
    return new Effects(
        0,
        settings.stream().filter(SettingNames::isCustom).collect(Collectors.toUnmodifiableSet()));
  }
}
