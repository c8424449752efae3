package dev.pgquiver.core.readcache;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.sql.Names;
import dev.pgquiver.core.sql.Quoting;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A database's tables, and which of their changes one publication reports. It is only read once it
 * is made.
 */
public final class Publication {
  private static final int MAX_NAMED = 5;

  /** A table, or another relation that has rows of its own. */
  public static final class Table {
    public final long name;

    /** As SQL writes it, with its schema. */
    public final String quoted;

    private final Set<String> traits;
    private final List<Table> parents = new ArrayList<>(0);
    private final List<Table> children = new ArrayList<>(0);

    private Table(List<String> row) {
      name = Names.hash(row.get(1));
      quoted = row.get(3);
      traits = Set.of(row.get(4).split(" "));
    }

    private Stream<Table> andAbove() {
      return Stream.concat(Stream.of(this), parents.stream().flatMap(Table::andAbove));
    }

    private Stream<Table> andBelow() {
      return Stream.concat(Stream.of(this), children.stream().flatMap(Table::andBelow));
    }

    /** Whether no publication could report its changes. */
    boolean isUnfit() {
      return andBelow().anyMatch(table -> table.traits.contains("unfit"));
    }

    /** Once it is published, PostgreSQL refuses to update or delete the rows of these. */
    public List<String> withoutReplicaIdentity() {
      return andBelow()
          .filter(table -> table.traits.contains("keyless"))
          .map(table -> table.quoted)
          .toList();
    }
  }

  private final String name;
  private final Map<Integer, Table> byOid = new HashMap<>();
  private final Map<Long, List<Table>> byName = new HashMap<>();
  private final Set<Table> complete = new HashSet<>();

  /** The kinds of write that it leaves out; null if it does not exist. */
  private @Nullable String leftOut;

  /** Takes the rows of {@link ReadQueries#map}. */
  Publication(String name, List<List<String>> rows) {
    this.name = name;
    for (List<String> row : rows) {
      if (row.get(0).equals("publication")) {
        leftOut = row.get(2);
      } else if (row.get(0).equals("table")) {
        Table table = new Table(row);
        byOid.put(Integer.parseUnsignedInt(row.get(2)), table);
        byName.computeIfAbsent(table.name, key -> new ArrayList<>(1)).add(table);
      }
    }
    rows.stream().filter(row -> row.get(0).equals("child")).forEach(this::link);
    byOid.values().stream()
        .filter(
            table -> "".equals(leftOut) && table.andBelow().allMatch(Publication::reportsOwnRows))
        .forEach(complete::add);
  }

  private void link(List<String> row) {
    Table parent = byOid.get(Integer.parseUnsignedInt(row.get(2)));
    Table child = byOid.get(Integer.parseUnsignedInt(row.get(3)));
    if (parent != null && child != null) {
      parent.children.add(child);
      child.parents.add(parent);
    }
  }

  private static boolean reportsOwnRows(Table table) {
    return table.traits.contains("partitioned")
        || (table.traits.contains("listed")
            && !table.traits.contains("via_root")
            && table.andAbove().noneMatch(each -> each.traits.contains("filtered")));
  }

  public boolean exists() {
    return leftOut != null;
  }

  List<Table> named(long table) {
    return byName.getOrDefault(table, List.of());
  }

  /** Whether every change of its rows is reported, those of its partitions and heirs too. */
  boolean reports(Table table) {
    return complete.contains(table);
  }

  /** The names of the tables that it reports and the earlier one did not. */
  Set<Long> addedSince(@Nullable Publication earlier) {
    Set<Long> names = new HashSet<>();
    byOid.forEach(
        (oid, table) -> {
          if (reports(table)
              && (earlier == null || !earlier.complete.contains(earlier.byOid.get(oid)))) {
            table.andAbove().forEach(each -> names.add(each.name));
          }
        });
    return names;
  }

  /** The names under which this relation's rows can be read. Empty if it is unknown. */
  List<Long> namesOf(int oid) {
    Table table = byOid.get(oid);
    return table == null ? List.of() : table.andAbove().map(each -> each.name).toList();
  }

  /** What an operator should change, in words. */
  public List<String> faults() {
    String quoted = Quoting.identifier(name);
    if (leftOut == null) {
      return List.of(missing(name));
    }
    return Stream.of(
            Optional.of(leftOut)
                .filter(kinds -> !kinds.isEmpty())
                .map(
                    kinds ->
                        "publication "
                            + quoted
                            + " does not publish "
                            + kinds
                            + ", so nothing is cached; run ALTER PUBLICATION "
                            + quoted
                            + " SET (publish = 'insert, update, delete, truncate')"),
            Optional.of(
                    "publication "
                        + quoted
                        + " has no table; run ALTER PUBLICATION "
                        + quoted
                        + " ADD TABLE …")
                .filter(text -> listed("listed").isEmpty()),
            listed("filtered")
                .map(
                    tables ->
                        "publication "
                            + quoted
                            + " has a row filter or a column list, so these are not cached: "
                            + tables
                            + "; publish them whole"),
            listed("via_root")
                .map(
                    tables ->
                        "publish_via_partition_root hides a TRUNCATE of a partition, so these are"
                            + " not cached: "
                            + tables
                            + "; switch it off"),
            listed("keyless")
                .map(
                    tables ->
                        "published tables without a replica identity refuse UPDATE and DELETE: "
                            + tables
                            + "; add a primary key, or run ALTER TABLE … REPLICA IDENTITY FULL"))
        .flatMap(Optional::stream)
        .toList();
  }

  public static String missing(String name) {
    return "publication "
        + Quoting.identifier(name)
        + " does not exist in this database; run CREATE PUBLICATION "
        + Quoting.identifier(name)
        + " FOR TABLE …";
  }

  private Optional<String> listed(String trait) {
    List<String> tables =
        byOid.values().stream()
            .filter(table -> table.traits.containsAll(List.of("listed", trait)))
            .map(table -> table.quoted)
            .sorted()
            .toList();
    return tables.isEmpty()
        ? Optional.empty()
        : Optional.of(
            tables.stream().limit(MAX_NAMED).collect(joining(", "))
                + (tables.size() > MAX_NAMED
                    ? " and " + (tables.size() - MAX_NAMED) + " more"
                    : ""));
  }
}
