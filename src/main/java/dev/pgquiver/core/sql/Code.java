package dev.pgquiver.core.sql;

import java.util.Arrays;
import java.util.Set;

/**
 * What a text does by its own words, and the names through which it may do more. Names are numbers,
 * as {@link Names} makes them.
 *
 * @param mentions every name and operator
 * @param calls the names that are called, and so must be functions
 * @param likeCalls the names that stand before a parenthesis where a table, type or alias can
 * @param relations the names that stand where only a table or view can
 * @param writes whether it may change the relations that it mentions
 */
public record Code(
    Effects effects,
    long[] mentions,
    long[] calls,
    long[] likeCalls,
    long[] relations,
    boolean writes) {
  public static final Code NONE =
      new Code(Effects.NONE, new long[0], new long[0], new long[0], new long[0], false);

  public Code with(Effects others) {
    return new Code(others, mentions, calls, likeCalls, relations, writes);
  }

  /** Whether it mentions any of these names, which must be sorted. */
  public boolean mentionsAny(long[] names) {
    for (long name : mentions) {
      if (Arrays.binarySearch(names, name) >= 0) {
        return true;
      }
    }
    return false;
  }

  /** The built-in functions that can leave something in a session. */
  public static Set<String> statefulBuiltIns() {
    return BuiltIns.names();
  }

  int weight() {
    return Long.BYTES * (mentions.length + calls.length + likeCalls.length + relations.length)
        + 128 * (effects.settings().size() + effects.references().size());
  }
}
