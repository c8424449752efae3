package dev.pgquiver.admin.configuration;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.Passwords;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import tools.jackson.databind.JsonNode;

/** Says in words what one configuration has and the next lacks. */
final class Removals {
  private static final int MAX_VALUE = 200;

  /** A field that is not here goes by its own name, so that nothing is left unsaid. */
  private static final Map<String, String> NOUNS =
      Map.of(
          "backends", "backend",
          "mirrors", "mirror",
          "users", "user",
          "access", "access rule",
          "consoleAccess", "access rule",
          "rules", "rule",
          "cache", "read cache",
          "authQuery", "auth query",
          "connectQuery", "connect query",
          "serverUser", "server user");

  private final List<String> found = new ArrayList<>();

  private Removals() {}

  /** One line each, such as "Pool shop loses the backend standby (replica at db2:5432)". */
  static List<String> between(Config before, Config after) {
    Removals removals = new Removals();
    Config next = Passwords.hidden(after);
    new TreeMap<>(Passwords.hidden(before).pools())
        .forEach(
            (name, pool) -> {
              if (next.pools().containsKey(name)) {
                removals.fields(
                    "Pool " + name, Documents.tree(pool), Documents.tree(next.pools().get(name)));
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
          } else if (!after.has(field)) {
            add(owner, field, inWords(value));
          }
        });
  }

  private void entries(String owner, String list, JsonNode before, JsonNode after) {
    // Counted, since two backends may have one address.
    Map<String, Integer> kept = new HashMap<>();
    after.forEach(entry -> kept.merge(identityOf(entry), 1, Integer::sum));
    for (JsonNode entry : before) {
      if (kept.merge(identityOf(entry), -1, Integer::sum) < 0) {
        add(owner, list, labelOf(entry));
      }
    }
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
                NOUNS.getOrDefault(field, field),
                label.length() > MAX_VALUE ? label.substring(0, MAX_VALUE) + "…" : label));
  }
}
