package dev.pgquiver.core.config;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * All that an operator can change while the appliance runs.
 *
 * @param pools by the database name that clients use; {@code *} serves any other name
 * @param consoleUsers who may use the console besides the accounts
 * @param consoleAccess the access rules of the console
 */
@JsonIgnoreProperties({"notes", "silent"}) // So that a reply can be sent back as it is.
public record Config(
    Map<String, PoolConfig> pools,
    List<ConsoleUser> consoleUsers,
    @JsonInclude(JsonInclude.Include.NON_EMPTY) List<AccountConfig> accounts,
    @JsonInclude(JsonInclude.Include.NON_EMPTY) List<TokenConfig> tokens,
    @JsonInclude(JsonInclude.Include.NON_EMPTY) List<AccessRule> consoleAccess,
    @JsonInclude(JsonInclude.Include.NON_EMPTY) List<ServerConfig> servers) {
  public static final Config EMPTY = new Config(Map.of(), List.of());
  public static final String WILDCARD = "*";
  public static final Set<String> CONSOLE_DATABASES = Set.of("pgbouncer", "pgcat", "pgquiver");

  public Config {
    Map<String, PoolConfig> sorted = new TreeMap<>();
    Defaults.or(pools, Map.<String, PoolConfig>of())
        .forEach((name, pool) -> sorted.put(name, requireNonNull(pool)));
    pools = Collections.unmodifiableMap(sorted);
    consoleUsers = Defaults.list(consoleUsers);
    accounts = Defaults.list(accounts);
    tokens = Defaults.list(tokens);
    consoleAccess = Defaults.list(consoleAccess);
    servers = Defaults.list(servers);
  }

  public Config(Map<String, PoolConfig> pools, List<ConsoleUser> consoleUsers) {
    this(pools, consoleUsers, List.of(), List.of(), List.of(), List.of());
  }

  /** A user of the console, who can only look unless {@code admin} is set. */
  @JsonInclude(JsonInclude.Include.NON_NULL)
  public record ConsoleUser(String name, @Nullable String password, Boolean admin) {
    public ConsoleUser {
      name = Defaults.or(name, "");
      admin = Defaults.or(admin, false);
    }

    @Override
    public String toString() {
      return name;
    }
  }

  /** This configuration with one pool replaced, or removed if it is null. */
  public Config withPool(String name, @Nullable PoolConfig pool) {
    Map<String, PoolConfig> changed = new HashMap<>(pools);
    if (pool == null) {
      changed.remove(name);
    } else {
      changed.put(name, pool);
    }
    return withPools(changed);
  }

  public Config withPools(Map<String, PoolConfig> others) {
    return new Config(others, consoleUsers, accounts, tokens, consoleAccess, servers);
  }

  public Config withConsole(List<ConsoleUser> users, List<AccessRule> access) {
    return new Config(pools, users, accounts, tokens, access, servers);
  }

  /** The backends and mirrors of all pools. */
  public Stream<BackendConfig> allBackends() {
    return pools.values().stream()
        .flatMap(pool -> Stream.concat(pool.backends().stream(), pool.mirrors().stream()));
  }

  /** That of the pool which serves a database: its own, or the wildcard. */
  public @Nullable PoolConfig serving(String database) {
    return pools.getOrDefault(database, pools.get(WILDCARD));
  }
}
