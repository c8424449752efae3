package dev.pgquiver.tools.migrate;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The users of a pool that is being converted, as the fields of their documents. */
final class UserList {
  static final String ONE_PASSWORD =
      "this user would have one password for clients and another for the server, and only one was"
          + " kept; give it a serverPasswordFile, or the server's login a name of its own";
  private final Map<String, Map<String, @Nullable Object>> users = new LinkedHashMap<>();

  /** Returns its fields, for more to be added. */
  Map<String, @Nullable Object> add(String name, @Nullable String password) {
    Map<String, @Nullable Object> fields = new HashMap<>();
    fields.put("name", name);
    fields.put("password", password);
    users.put(name, fields);
    return fields;
  }

  /**
   * Lists a user who logs in to servers. Returns false if the name has, or looks up, another
   * password for clients. The server's never comes to admit those.
   */
  boolean addServerLogin(String name, @Nullable String password) {
    Map<String, @Nullable Object> known = users.get(name);
    Object own = known == null ? null : known.get("password");
    if (known == null || (own == null && password != null)) {
      Map<String, @Nullable Object> fields = known == null ? add(name, password) : known;
      fields.put("password", password);
      fields.put("login", false);
    }
    return known == null || password == null || password.equals(own);
  }

  Map<String, @Nullable Object> fieldsOf(String name) {
    return requireNonNull(users.get(name));
  }

  Object document() {
    users.values().forEach(fields -> fields.values().removeIf(Objects::isNull));
    return List.copyOf(users.values());
  }
}
