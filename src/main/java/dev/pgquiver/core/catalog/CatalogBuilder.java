package dev.pgquiver.core.catalog;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Keeps what has been read of a database, and makes a {@link Catalog} of it after each change. Use
 * it from one thread at a time, and never on an event loop.
 */
public final class CatalogBuilder {
  private final Map<Long, Routine> routines = new HashMap<>();
  private BuiltInNames builtIns = BuiltInNames.NONE;
  private Schema schema = new Schema();

  /** Takes the rows of {@link CatalogQueries#BUILT_INS}. */
  public CatalogBuilder builtIns(List<List<String>> rows) {
    builtIns = new BuiltInNames(rows);
    return this;
  }

  /**
   * Replaces the functions of these buckets with the rows of {@link CatalogQueries#functions}.
   * Returns whether the schema's links are out of date: one has been renamed, or has a new body in
   * standard SQL.
   */
  public boolean functions(Set<Integer> buckets, List<List<String>> rows) {
    Map<Long, Routine> read = new HashMap<>();
    boolean renamed = false;
    for (List<String> row : rows) {
      Routine routine = Routine.of(row);
      Routine before = routines.get(routine.oid());
      renamed |= before != null && !before.name().equals(routine.name());
      renamed |=
          row.get(4).contains("standard") && (before == null || before.mark() != routine.mark());
      read.put(routine.oid(), routine);
    }
    boolean[] replaced = new boolean[CatalogQueries.BUCKETS];
    buckets.forEach(bucket -> replaced[bucket] = true);
    routines.keySet().removeIf(oid -> replaced[(int) (oid % replaced.length)]);
    routines.putAll(read);
    return renamed;
  }

  public CatalogBuilder schema(Schema read) {
    schema = read;
    return this;
  }

  public Catalog build() {
    return new Catalog(new CallGraph(builtIns, routines.values(), schema));
  }
}
