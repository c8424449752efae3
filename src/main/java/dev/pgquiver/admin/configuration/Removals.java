package dev.pgquiver.admin.configuration;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import tools.jackson.databind.JsonNode;

/** Says in words what one configuration has and the next lacks. */
final class Removals {
  private static final int MAX_VALUE = 200;
  private static final Set<String> SECRET = Set.of("password", "previousPassword");

  /** A field that is not here goes by its own name, so that nothing is left unsaid. */
  private static final Map<String, String> NOUNS =
      Map.of(
          "backends",
          "backend",
          "mirrors",
          "mirror",
          "users",
          "user",
          "access",
          "access rule",
          "consoleAccess",
          "access rule",
          "sslMode",
          "TLS mode",
          "cache",
          "read cache",
          "authQuery",
          "auth query",
          "connectQuery",
          "connect query",
          "serverUser",
          "server user");

  private final List<String> found = new ArrayList<>();

  private Removals() {}

  /** One line each, such as "Pool shop loses the backend standby (replica at db2:5432)". */
  static List<String> between(Config before, Config after) {
    Removals removals = new Removals();
    new TreeMap<>(before.pools())
        .forEach(
            (name, pool) -> {
              if (after.pools().containsKey(name)) {
                removals.fields(
                    "Pool " + name, Documents.tree(pool), Documents.tree(after.pools().get(name)));
              } else {
                removals.found.add("Pool " + name + " goes");
              }
            });
    removals.entries(
        "The console",
        "consoleAccess",
        Documents.tree(before.consoleAccess()),
        Documents.tree(after.consoleAccess()));
    return removals.found;
  }

  private void fields(String owner, JsonNode before, JsonNode after) {
    before.forEachEntry(
        (field, value) -> {
          if (value.isArray()) {
            entries(owner, field, value, after.path(field));
          } else if (!after.has(field)
              || (field.equals("sslMode") && !value.equals(after.get(field)))) {
            add(owner, field, SECRET.contains(field) ? "" : inWords(value));
          }
        });
  }

  private void entries(String owner, String list, JsonNode before, JsonNode after) {
    // Two backends may have one address.
    Map<String, Deque<JsonNode>> kept = new HashMap<>();
    after.forEach(
        entry -> kept.computeIfAbsent(identityOf(entry), key -> new ArrayDeque<>()).add(entry));
    for (JsonNode entry : before) {
      JsonNode successor = kept.getOrDefault(identityOf(entry), new ArrayDeque<>()).poll();
      if (successor == null) {
        add(owner, list, labelOf(entry));
      } else if (entry.has("name")) {
        fields(
            "%s's %s %s".formatted(owner, nounOf(list), entry.get("name").asString()),
            entry,
            successor);
      }
    }
  }

  private static String nounOf(String field) {
    return NOUNS.getOrDefault(field, "field " + field + ":");
  }

  /** An import names its servers anew, so a server is known by its address. */
  private static String identityOf(JsonNode entry) {
    if (entry.has("host")) {
      return addressOf(entry) + " " + entry.path("shard").asString();
    }
    return entry.has("name") ? entry.get("name").asString() : entry.toString();
  }

  private static String labelOf(JsonNode entry) {
    if (entry.has("host")) {
      return "%s (%s at %s)"
          .formatted(
              entry.path("name").asString(), entry.path("role").asString(), addressOf(entry));
    }
    return entry.has("name") ? entry.get("name").asString() : inWords(entry);
  }

  private static String addressOf(JsonNode server) {
    return server.path("host").asString() + ":" + server.path("port").asString();
  }

  private static String inWords(JsonNode value) {
    if (value.isArray()) {
      return value.valueStream().map(Removals::inWords).collect(joining(", "));
    }
    return value.isObject()
        ? value
            .propertyStream()
            .filter(field -> !inWords(field.getValue()).isEmpty())
            .map(field -> field.getKey() + ": " + inWords(field.getValue()))
            .collect(joining("; ", "(", ")"))
        : value.asString();
  }

  private void add(String owner, String field, String label) {
    found.add(
        "%s loses the %s %s"
            .formatted(
                owner,
                nounOf(field),
                label.length() > MAX_VALUE ? label.substring(0, MAX_VALUE) + "…" : label)
            .replaceFirst(":? $", ""));
  }
}
