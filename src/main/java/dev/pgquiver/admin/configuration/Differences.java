package dev.pgquiver.admin.configuration;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.admin.store.Revision.Change;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.PoolConfig;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** Compares two configurations field by field. Backends and users are matched by name. */
final class Differences {
  private static final int MAX_CHANGES = 500;
  private static final int MAX_VALUE = 200;

  /** A long value is shown from so many characters before its first difference. */
  private static final int CONTEXT = 40;

  private Differences() {}

  /** The first 500, and how many there are. */
  static Page<Change> between(Config before, Config after) {
    List<String> pools = poolsThatDiffer(before, after);
    Flat old = Flat.of(only(pools, before));
    Flat now = Flat.of(only(pools, after));
    Stream<Change> values =
        Stream.concat(now.values.keySet().stream(), old.values.keySet().stream())
            .distinct()
            .filter(field -> !Objects.equals(old.values.get(field), now.values.get(field)))
            .map(field -> change(field, old.values.get(field), now.values.get(field)));
    Stream<Change> orders =
        now.names.keySet().stream()
            .filter(list -> !old.sharedWith(now, list).equals(now.sharedWith(old, list)))
            .map(
                list ->
                    change(
                        list + " (order)", old.sharedWith(now, list), now.sharedWith(old, list)));
    return new Page.Window(0, MAX_CHANGES).of(Stream.concat(values, orders).toList());
  }

  /**
   * For each pool that differs, some of the fields that do. The empty name stands for the rest of
   * the document.
   */
  static Map<String, String> byPool(Config before, Config after) {
    Map<String, String> found = new TreeMap<>();
    Stream.concat(before.pools().keySet().stream(), after.pools().keySet().stream())
        .distinct()
        .forEach(
            name -> {
              PoolConfig old = before.pools().get(name);
              PoolConfig now = after.pools().get(name);
              if (!Objects.equals(old, now)) {
                found.put(
                    name,
                    old == null
                        ? "new"
                        : now == null
                            ? "deleted"
                            : fields(
                                    Config.EMPTY.withPool(name, old),
                                    Config.EMPTY.withPool(name, now))
                                .replace("pools." + name + ".", ""));
              }
            });
    String rest = fields(before.withPools(Map.of()), after.withPools(Map.of()));
    if (!rest.isEmpty()) {
      found.put("", rest);
    }
    return found;
  }

  static List<String> poolsThatDiffer(Config before, Config after) {
    return Stream.concat(before.pools().keySet().stream(), after.pools().keySet().stream())
        .distinct()
        .filter(name -> !Objects.equals(before.pools().get(name), after.pools().get(name)))
        .sorted()
        .toList();
  }

  private static Config only(List<String> names, Config config) {
    Map<String, PoolConfig> pools = new HashMap<>(config.pools());
    pools.keySet().retainAll(Set.copyOf(names));
    return config.withPools(pools);
  }

  private static String fields(Config before, Config after) {
    return between(before, after).items().stream().map(Change::field).collect(joining(", "));
  }

  private static Change change(String field, @Nullable String before, @Nullable String after) {
    if (field.endsWith(".password")
        || field.endsWith(".previousPassword")
        || field.endsWith("].hash")) {
      String kind = field.substring(field.lastIndexOf('.') + 1);
      return new Change(
          field,
          before == null ? null : "(old " + kind + ")",
          after == null ? null : "(new " + kind + ")");
    }
    int alike =
        before == null || after == null
            ? 0
            : Arrays.mismatch(before.codePoints().toArray(), after.codePoints().toArray());
    int from = alike < MAX_VALUE - CONTEXT ? 0 : alike - CONTEXT;
    return new Change(field, excerpt(before, from), excerpt(after, from));
  }

  private static @Nullable String excerpt(@Nullable String value, int from) {
    if (value == null) {
      return null;
    }
    int[] characters = value.codePoints().toArray();
    int count = Math.min(MAX_VALUE, characters.length - from);
    return (from > 0 ? "…" : "")
        + new String(characters, from, count)
        + (from + count < characters.length ? "…" : "");
  }

  /** A document's values by their paths, and the names in each of its lists, in their order. */
  private record Flat(Map<String, String> values, Map<String, Set<String>> names) {
    static Flat of(Config config) {
      Flat flat = new Flat(new LinkedHashMap<>(), new LinkedHashMap<>());
      flat.add("", Documents.tree(config));
      return flat;
    }

    private void add(String path, JsonNode node) {
      if (node.isObject()) {
        node.forEachEntry(
            (field, value) -> add(path.isEmpty() ? field : path + "." + field, value));
      } else if (node.isArray()) {
        for (int i = 0; i < node.size(); i++) {
          String name = node.get(i).path("name").asString(String.valueOf(i));
          names.computeIfAbsent(path, list -> new LinkedHashSet<>()).add(name);
          add(path + "[" + name + "]", node.get(i));
        }
      } else {
        values.put(path, node.asString());
      }
    }

    /** The names in a list that the other document has too. */
    String sharedWith(Flat other, String list) {
      return names.getOrDefault(list, Set.of()).stream()
          .filter(other.names.getOrDefault(list, Set.of())::contains)
          .collect(joining(", "));
    }
  }
}
