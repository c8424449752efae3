package dev.pgquiver.admin.configuration;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.admin.store.Revision.Change;
import dev.pgquiver.admin.web.Page;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.PoolConfig;
import java.util.HashMap;
import java.util.LinkedHashMap;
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

  private Differences() {}

  /** The first 500, and how many there are. */
  static Page<Change> between(Config before, Config after) {
    List<String> pools = poolsThatDiffer(before, after);
    Map<String, String> old = flatten(only(pools, before));
    Map<String, String> now = flatten(only(pools, after));
    return new Page.Window(0, MAX_CHANGES)
        .of(
            Stream.concat(now.keySet().stream(), old.keySet().stream())
                .distinct()
                .filter(field -> !Objects.equals(old.get(field), now.get(field)))
                .map(
                    field ->
                        new Change(
                            field,
                            shown(field, old.get(field), "old"),
                            shown(field, now.get(field), "new")))
                .toList());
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

  private static @Nullable String shown(String field, @Nullable String value, String age) {
    if (value == null) {
      return null;
    }
    if (field.endsWith(".password")
        || field.endsWith(".previousPassword")
        || field.endsWith("].hash")) {
      return "(" + age + " " + field.substring(field.lastIndexOf('.') + 1) + ")";
    }
    return value.length() > MAX_VALUE ? value.substring(0, MAX_VALUE) + "…" : value;
  }

  private static Map<String, String> flatten(Config config) {
    Map<String, String> fields = new LinkedHashMap<>();
    flatten("", Documents.tree(config), fields);
    return fields;
  }

  private static void flatten(String path, JsonNode node, Map<String, String> fields) {
    if (node.isObject()) {
      node.properties().stream()
          .filter(field -> !field.getKey().equals("name") || field.getValue().isObject())
          .forEach(
              field ->
                  flatten(
                      (path.isEmpty() ? "" : path + ".") + field.getKey(),
                      field.getValue(),
                      fields));
    } else if (node.isArray()) {
      for (int i = 0; i < node.size(); i++) {
        flatten(
            path + "[" + node.get(i).path("name").asString(String.valueOf(i)) + "]",
            node.get(i),
            fields);
      }
    } else {
      fields.put(path, node.asString());
    }
  }
}
