package dev.pgquiver.admin.store;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.UserConfig;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * A configuration cut into parts, so that an edit stores only those that it has changed: one for
 * each pool, one for each group of its users, and one for all that is in no pool.
 */
final class ConfigParts {
  /** Groups start at names that say so, and so stay as they are when a user is added elsewhere. */
  private static final int USUAL_GROUP = 64;

  private static final int MAX_GROUP = 4 * USUAL_GROUP;
  private static final Key REST = new Key("", "");

  /** {@code part} is the name of a group's first user, or empty for the pool itself. */
  record Key(String pool, String part) {}

  /** A pool without its users, and the names of their groups in order. */
  record PoolPart(PoolConfig pool, List<String> groups) {}

  record UserGroup(List<UserConfig> users) {}

  /** What an edit does to the parts. A part that changes is in both. */
  record Edit(Set<Key> removed, Map<Key, String> added) {}

  private ConfigParts() {}

  static Edit between(Config before, Config after) {
    Map<Key, Object> old = split(before, after);
    Map<Key, Object> now = split(after, before);
    Map<Key, String> added = new HashMap<>();
    now.forEach(
        (key, part) -> {
          if (!old.remove(key, part)) {
            added.put(key, Store.json(part));
          }
        });
    return new Edit(old.keySet(), added);
  }

  /** Leaves out the pools that are the same in {@code other}. */
  private static Map<Key, Object> split(Config config, Config other) {
    Map<Key, Object> parts = new HashMap<>(Map.of(REST, config.withPools(Map.of())));
    config
        .pools()
        .forEach(
            (name, pool) -> {
              if (!pool.equals(other.pools().get(name))) {
                Map<String, List<UserConfig>> groups = groupsOf(pool.users());
                groups.forEach(
                    (first, users) -> parts.put(new Key(name, first), new UserGroup(users)));
                parts.put(
                    new Key(name, ""),
                    new PoolPart(
                        pool.with(pool.backends(), List.of(), pool.size()),
                        List.copyOf(groups.keySet())));
              }
            });
    return parts;
  }

  private static Map<String, List<UserConfig>> groupsOf(List<UserConfig> users) {
    Map<String, List<UserConfig>> groups = new LinkedHashMap<>();
    List<UserConfig> group = null;
    for (UserConfig user : users) {
      if (group == null || group.size() == MAX_GROUP || user.name().hashCode() % USUAL_GROUP == 0) {
        group = new ArrayList<>();
        groups.put(user.name(), group);
      }
      group.add(user);
    }
    return groups;
  }

  static Config join(Map<Key, String> parts) {
    Map<String, PoolConfig> pools = new HashMap<>();
    parts.forEach(
        (key, json) -> {
          if (key.part.isEmpty() && !key.equals(REST)) {
            PoolPart stored = Store.parse(json, PoolPart.class);
            List<UserConfig> users =
                stored.groups.stream()
                    .map(first -> requireNonNull(parts.get(new Key(key.pool, first))))
                    .flatMap(group -> Store.parse(group, UserGroup.class).users.stream())
                    .toList();
            pools.put(
                key.pool, stored.pool.with(stored.pool.backends(), users, stored.pool.size()));
          }
        });
    String rest = parts.get(REST);
    return (rest == null ? Config.EMPTY : Store.parse(rest, Config.class)).withPools(pools);
  }
}
