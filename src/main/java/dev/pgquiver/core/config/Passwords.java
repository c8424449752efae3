package dev.pgquiver.core.config;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Walks over every password of a configuration, to hide, keep, seal or resolve them. */
public final class Passwords {
  /**
   * Gives the new value of one password. The pool is no pool's name for a console user, an account
   * or a token's hash, and has "/previous" added for a previous password.
   */
  public interface Change {
    @Nullable String apply(String pool, String user, @Nullable String password);
  }

  private static final String PREVIOUS = "/previous";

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
                                    user.withPasswords(
                                        change.apply(name, user.name(), user.password()),
                                        change.apply(
                                            name + PREVIOUS, user.name(), user.previousPassword())))
                            .toList(),
                        pool.size())));
    return new Config(
        pools,
        config.consoleUsers().stream()
            .map(
                user ->
                    new Config.ConsoleUser(
                        user.name(), change.apply("", user.name(), user.password()), user.admin()))
            .toList(),
        config.accounts().stream()
            .map(
                account ->
                    new AccountConfig(
                        account.name(),
                        account.role(),
                        change.apply("/accounts", account.name(), account.password())))
            .toList(),
        config.tokens().stream()
            .map(
                token ->
                    new TokenConfig(
                        token.name(),
                        token.role(),
                        change.apply("/tokens", token.name(), token.hash()),
                        token.pools(),
                        token.expiresAt()))
            .toList(),
        config.consoleAccess(),
        config.servers());
  }

  public static Config hidden(Config config) {
    return map(config, (pool, user, password) -> null);
  }

  /** Gives each user who came without a password the one that it has now. An empty one is none. */
  public static Config keptFrom(Config current, Config next) {
    Map<List<String>, String> known = all(current);
    return map(
        next,
        (pool, user, password) ->
            password == null
                ? known.get(List.of(pool, user))
                : password.isEmpty() ? null : password);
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

  /** Whether a {@link Change} is being asked about a previous password. */
  public static boolean isPrevious(String pool) {
    return pool.endsWith(PREVIOUS);
  }
}
