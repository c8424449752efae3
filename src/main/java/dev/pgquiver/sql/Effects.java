package dev.pgquiver.sql;

import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;

/**
 * What some code may leave in a session.
 *
 * @param bits one for each {@link Effect}
 * @param settings those that it may change, in lower case
 */
public record Effects(int bits, Set<String> settings) {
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

  public static Effects of(Effect... effects) {
    return new Effects(
        Arrays.stream(effects).mapToInt(Effect::bit).reduce(0, (all, bit) -> all | bit), Set.of());
  }

  public boolean has(Effect effect) {
    return (bits & effect.bit()) != 0;
  }

  public boolean hasAnyOf(Effects others) {
    return (bits & others.bits) != 0;
  }

  public boolean isEmpty() {
    return bits == 0 && settings.isEmpty();
  }

  /** Returns this very object if it holds the others already. */
  public Effects plus(Effects others) {
    if (others == NONE || ((bits | others.bits) == bits && settings.containsAll(others.settings))) {
      return this;
    }
    if (isEmpty()) {
      return others;
    }
    Set<String> all = new HashSet<>(settings);
    all.addAll(others.settings);
    return new Effects(bits | others.bits, Set.copyOf(all));
  }

  public Effects without(Effects others) {
    return new Effects(bits & ~others.bits, settings);
  }
}
