package dev.pgquiver.catalog;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** An immutable map from names' numbers, in which a look-up allocates nothing. */
final class NameMap<V> {
  private final long[] names;
  private final List<V> values;

  NameMap(Map<Long, V> map) {
    names = map.keySet().stream().mapToLong(Long::longValue).sorted().toArray();
    values = Arrays.stream(names).mapToObj(name -> requireNonNull(map.get(name))).toList();
  }

  @Nullable V get(long name) {
    int at = Arrays.binarySearch(names, name);
    return at < 0 ? null : values.get(at);
  }

  boolean hasAny(long[] wanted) {
    for (long name : wanted) {
      if (get(name) != null) {
        return true;
      }
    }
    return false;
  }

  boolean isEmpty() {
    return names.length == 0;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof NameMap<?> map
        && Arrays.equals(names, map.names)
        && values.equals(map.values);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(names);
  }
}
