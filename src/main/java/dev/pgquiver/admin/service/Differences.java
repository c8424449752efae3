package dev.pgquiver.admin.service;

import dev.pgquiver.admin.store.Revision.Change;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.Documents;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** Compares two configurations field by field. Backends and users are matched by name. */
final class Differences {
  private static final int MAX_CHANGES = 500;
  private static final int MAX_VALUE = 200;

  private Differences() {}

  static List<Change> between(Config before, Config after) {
    Map<String, String> old = flatten(before);
    Map<String, String> now = flatten(after);
    return Stream.concat(now.keySet().stream(), old.keySet().stream())
        .distinct()
        .filter(field -> !Objects.equals(old.get(field), now.get(field)))
        .limit(MAX_CHANGES)
        .map(
            field ->
                new Change(
                    field,
                    shown(field, old.get(field), "(old password)"),
                    shown(field, now.get(field), "(new password)")))
        .toList();
  }

  private static @Nullable String shown(String field, @Nullable String value, String mask) {
    if (value == null) {
      return null;
    }
    return field.endsWith(".password")
        ? mask
        : value.length() > MAX_VALUE ? value.substring(0, MAX_VALUE) + "…" : value;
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
