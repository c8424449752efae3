package dev.pgquiver.appliance.pool;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.config.UserConfig;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import java.util.Collection;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Who is logged in to a pool, and which server login serves each. */
final class ClientLogins {
  private final PoolContext pool;
  private final Users users;
  private final Map<String, PoolUser> present = new ConcurrentHashMap<>();
  private final Map<String, LoginPool> loginPools = new ConcurrentHashMap<>();
  private PoolConfig config;
  private int clients;
  private boolean closed;

  ClientLogins(PoolContext pool, Users users, PoolConfig config) {
    this.pool = pool;
    this.users = users;
    this.config = config;
  }

  Collection<LoginPool> loginPools() {
    return loginPools.values();
  }

  /** Null if it has been removed. */
  @Nullable PoolUser user(String name) {
    return present.get(name);
  }

  synchronized int clients() {
    return clients;
  }

  synchronized PoolUser admit(Credential client) {
    UserConfig listed = config.user(client.user());
    PoolUser user = present.get(client.user());
    if (listed != null && listed.turnedAway()) {
      throw new PgException(PgError.NOT_AUTHORIZED, removalOf(client.user()).message());
    }
    // The configuration may have changed since the password was checked.
    if (closed || (listed != null ? !listed.mayLogIn() : config.authQuery() == null)) {
      throw new PgException(removalOf(client.user()));
    }
    if (clients >= config.maxClients()) {
      throw tooMany(
          "pool \"" + pool.name() + "\" has " + Spelling.some(clients, "client"), "maxClients");
    }
    if (listed != null
        && listed.maxClients() != null
        && (user == null ? 0 : user.clients) >= listed.maxClients()) {
      throw tooMany(
          "user \"" + listed.name() + "\" has " + Spelling.some(listed.maxClients(), "client"),
          "the user's maxClients");
    }
    LoginPool loginPool = loginPoolOf(client);
    // Only a login brings news of a password that the auth query found.
    if (users.listed(client.user()) == null
        && loginPool.credential().user().equals(client.user())) {
      loginPool.login.credential = client;
    }
    if (user == null) {
      user = new PoolUser(client, loginPool);
      present.put(user.name, user);
    }
    user.credential = client;
    user.clients++;
    clients++;
    follow(user, listed);
    return user;
  }

  private static PgException tooMany(String who, String setting) {
    return new PgException(
        PgError.TOO_MANY_CONNECTIONS, who + ", its limit; close some or raise " + setting);
  }

  synchronized void dismiss(PoolUser user) {
    clients--;
    if (--user.clients == 0) {
      present.remove(user.name, user);
      if (config.minSizeNeedsClients()) {
        user.loginPool.login.keptWarm =
            present.values().stream().anyMatch(other -> other.loginPool == user.loginPool);
      }
    }
  }

  private LoginPool loginPoolOf(Credential client) {
    String name = config.serverUserOf(client.user());
    return loginPools.computeIfAbsent(
        name,
        key ->
            new LoginPool(
                pool, new ServerLogin(requireNonNullElse(users.listed(key), client), config)));
  }

  private void follow(PoolUser user, @Nullable UserConfig listed) {
    LoginPool loginPool = loginPoolOf(user.credential);
    loginPool.login.retired = false;
    loginPool.login.keptWarm = true;
    user.loginPool = loginPool;
    user.mode = listed != null && listed.mode() != null ? listed.mode() : config.mode();
    user.wasListed |= listed != null;
    UserConfig.OwnTimeouts own = listed == null ? null : listed.timeouts();
    Timeouts timeouts = config.timeouts().under(own);
    user.timeouts = timeouts.equals(user.timeouts) ? user.timeouts : timeouts;
    user.waitMs = own == null || own.waitMs() == null ? 0 : own.waitMs();
    // The connections of its own login are capped where they are opened.
    int cap =
        listed == null || config.serverUserOf(user.name).equals(user.name)
            ? Integer.MAX_VALUE
            : capOf(listed);
    user.turns.setLimit(cap);
    user.capped = cap != Integer.MAX_VALUE;
  }

  private static int capOf(UserConfig user) {
    return Math.min(
        requireNonNullElse(user.maxServerConnections(), Integer.MAX_VALUE),
        requireNonNullElse(user.size(), Integer.MAX_VALUE));
  }

  /** Call it after the users and backends have been configured. */
  synchronized void configure(PoolConfig next) {
    PoolConfig before = config;
    config = next;
    for (PoolUser user : present.values()) {
      UserConfig listed = next.user(user.name);
      if (listed != null
          ? !listed.mayLogIn() || listed.turnedAway()
          : user.wasListed && next.authQuery() == null) {
        remove(user);
      } else {
        follow(user, listed);
      }
    }
    Set<LoginPool> inUse =
        present.values().stream().map(PoolUser::loginPool).collect(Collectors.toSet());
    loginPools.forEach(
        (name, loginPool) -> {
          Credential listed = users.listed(name);
          if (listed != null) {
            loginPool.login.credential = listed;
          }
          boolean mayBeLookedUp = next.authQuery() != null && before.authQuery() != null;
          loginPool.login.retired = listed == null && !mayBeLookedUp && !inUse.contains(loginPool);
          UserConfig own = next.user(name);
          loginPool.login.keptWarm =
              inUse.contains(loginPool)
                  || (!next.minSizeNeedsClients() && (own == null || !own.turnedAway()));
          loginPool.login.configure(next);
          loginPool.serverPools().forEach(ServerPool::forgetFailures);
        });
    if (!next.minSizeNeedsClients() && !pool.name().equals(Config.WILDCARD)) {
      next.users().stream()
          .filter(user -> user.mayLogIn() && !user.turnedAway())
          .forEach(this::keepWarm);
    }
  }

  private void keepWarm(UserConfig user) {
    Credential credential = users.listed(user.name());
    UserConfig login = requireNonNullElse(config.user(config.serverUserOf(user.name())), user);
    if (credential != null && requireNonNullElse(login.minSize(), config.minSize()) > 0) {
      LoginPool loginPool = loginPoolOf(credential);
      loginPool.login.keptWarm = true;
      pool.backends().all().forEach(loginPool::on);
    }
  }

  synchronized void close() {
    closed = true;
    present.values().forEach(this::remove);
  }

  private void remove(PoolUser user) {
    user.removal = removalOf(user.name);
    present.remove(user.name);
  }

  synchronized PgError removalOf(String user) {
    UserConfig listed = config.user(user);
    return PgError.fatal(
        PgError.ADMIN_SHUTDOWN,
        closed
            ? "pool \"" + pool.name() + "\" was deleted"
            : "user \""
                + user
                + "\" "
                + (listed != null && listed.turnedAway()
                    ? "is disabled; ask the pool's operator"
                    : "was removed from the pool"));
  }
}
