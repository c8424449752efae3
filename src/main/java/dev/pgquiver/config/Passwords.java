package dev.pgquiver.config;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Walks over every password of a configuration, to hide, keep, seal or resolve them. */
public final class Passwords {
  /** Gives the new value of one password. The pool is empty for a console user. */
  public interface Change {
    @Nullable String apply(String pool, String user, @Nullable String password);
  }

  private Passwords() {}

  public static Config map(Config config, Change change) {
    Map<String, PoolConfig> pools = new HashMap<>();
    config
        .pools()
        .forEach(
            (name, pool) ->
                pools.put(
                    name,
                    pool.with(
                        pool.backends(),
                        pool.users().stream()
                            .map(
                                user ->
                                    user.withPassword(
                                        change.apply(name, user.name(), user.password())))
                            .toList(),
                        pool.size())));
    return new Config(
        pools,
        config.consoleUsers().stream()
            .map(
                user ->
                    new Config.ConsoleUser(
                        user.name(), change.apply("", user.name(), user.password()), user.admin()))
            .toList());
  }

  public static Config hidden(Config config) {
    return map(config, (pool, user, password) -> null);
  }

  /** Gives each user who came without a password the one that it has now. */
  public static Config keptFrom(Config current, Config next) {
    Map<List<String>, String> known = all(current);
    return map(
        next,
        (pool, user, password) -> password != null ? password : known.get(List.of(pool, user)));
  }

  /** The passwords, by pool and user. */
  public static Map<List<String>, String> all(Config config) {
    Map<List<String>, String> found = new HashMap<>();
    map(
        config,
        (pool, user, password) ->
            password == null ? null : found.put(List.of(pool, user), password));
    return found;
  }
}
