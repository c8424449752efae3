package dev.pgquiver.admin.pools;

import dev.pgquiver.core.config.DatabaseUrl;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.UserConfig;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** A pool on its way to the pool form and back. Its stored passwords stay behind. */
final class PoolDocument {
  private static final List<String> NAMED_LISTS = List.of("backends", "users", "mirrors");
  private static final List<String> PASSWORDS = List.of("password", "previousPassword");

  private PoolDocument() {}

  /** The defaults of a new pool. */
  static ObjectNode blank() {
    ObjectNode document =
        (ObjectNode)
            Documents.tree(DatabaseUrl.parse("", "postgres://user@127.0.0.1/database").toPool());
    document.remove(List.of("database", "users"));
    document.withObject("/backends/0").remove("host");
    return document;
  }

  /**
   * Each named row also has its name as {@code was}, which outlasts a renaming. A user has {@code
   * stored}, the names of the passwords that were left out.
   */
  static ObjectNode of(PoolConfig pool) {
    ObjectNode document = (ObjectNode) Documents.tree(pool);
    for (String list : NAMED_LISTS) {
      document.path(list).forEach(row -> ((ObjectNode) row).set("was", row.get("name")));
    }
    for (JsonNode user : document.path("users")) {
      ArrayNode stored = ((ObjectNode) user).putArray("stored");
      PASSWORDS.stream().filter(user::has).forEach(stored::add);
      ((ObjectNode) user).remove(PASSWORDS);
    }
    return document;
  }

  /**
   * Gives a renamed user its own passwords, and none to a new user who takes another's name.
   *
   * @param formerNames one for each user; empty for a new one
   */
  static PoolConfig withPasswords(
      PoolConfig sent, List<String> formerNames, @Nullable PoolConfig stored) {
    return sent.with(
        sent.backends(),
        IntStream.range(0, formerNames.size())
            .mapToObj(at -> userAt(at, sent.users().get(at), formerNames.get(at), stored))
            .toList(),
        sent.size());
  }

  private static UserConfig userAt(
      int at, UserConfig user, String formerName, @Nullable PoolConfig stored) {
    if (user.name().equals(formerName)) {
      return user;
    }
    UserConfig former = stored == null ? null : stored.user(formerName);
    String place = "users[" + at + "].";
    return user.withPasswords(
        inherited(place + "password", user.password(), former == null ? null : former.password()),
        inherited(
            place + "previousPassword",
            user.previousPassword(),
            former == null ? null : former.previousPassword()));
  }

  /** An empty password is none, whereas one that is left out would be looked up by the name. */
  private static String inherited(String field, @Nullable String typed, @Nullable String stored) {
    if (typed != null) {
      return typed;
    }
    if (stored != null && stored.matches("md5[0-9a-f]{32}")) {
      throw new InvalidConfig(
          field, "is an MD5 verifier, which holds for the old name alone; give it again");
    }
    return stored == null ? "" : stored;
  }
}
