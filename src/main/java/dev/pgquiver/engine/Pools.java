package dev.pgquiver.engine;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.auth.LoginSecret;
import dev.pgquiver.config.BackendConfig;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.Passwords;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.pool.Pool;
import dev.pgquiver.pool.backend.Threads;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.server.Directory;
import io.netty.buffer.ByteBuf;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The live pools: one for each in the configuration, and one for each database under a wildcard.
 */
final class Pools implements Directory {
  private static final int MAX_FROM_WILDCARD = 1_000;
  private static final long UNUSED_NANOS = Duration.ofMinutes(1).toNanos();

  private final Threads threads;
  private final LoginSecret secret;
  private final Map<String, Pool> live = new ConcurrentHashMap<>();

  /** The pools that the wildcard made, and when each last had a client. */
  private final Map<String, Long> fromWildcard = new ConcurrentHashMap<>();

  private final List<Pool> closing = new CopyOnWriteArrayList<>();
  private volatile Config config = Config.EMPTY;
  private volatile Map<String, Credential> consoleUsers = Map.of();
  private volatile @Nullable Credential admin;
  volatile BiFunction<String, String, ConsoleResult> console =
      (user, command) -> {
        throw new PgException(
            PgError.CANNOT_CONNECT_NOW,
            "the console is still starting; try again in a few seconds");
      };

  Pools(Threads threads, LoginSecret secret) {
    this.threads = threads;
    this.secret = secret;
  }

  Config config() {
    return config;
  }

  /** Returns the pools that changed or closed. */
  synchronized Set<Pool> apply(Config next) {
    Set<Pool> changed = new HashSet<>();
    config = next;
    fromWildcard.keySet().removeAll(next.pools().keySet());
    // The wildcard comes before the pools that it made, which take their credentials from it.
    List<Pool> pools = new ArrayList<>(live.values());
    pools.sort(Comparator.comparing(pool -> fromWildcard.containsKey(pool.name())));
    for (Pool pool : pools) {
      boolean derived = fromWildcard.containsKey(pool.name());
      PoolConfig wanted = derived ? forWildcard(pool.name()) : next.pools().get(pool.name());
      if (pool.config().equals(wanted)) {
        continue;
      }
      changed.add(pool);
      if (wanted == null) {
        close(pool);
      } else {
        pool.configure(wanted, derived ? live.get(Config.WILDCARD) : null);
      }
    }
    next.pools().forEach((name, pool) -> startIfAbsent(name, pool, null));
    Map<String, Credential> users = new HashMap<>();
    for (Config.ConsoleUser user : next.consoleUsers()) {
      String name = user.name();
      users.put(
          name, secret.credential(name, requireNonNull(user.password()), consoleUsers.get(name)));
    }
    consoleUsers = users;
    return changed;
  }

  private Pool startIfAbsent(String name, PoolConfig wanted, @Nullable Pool wildcard) {
    Pool pool = live.get(name);
    if (pool == null) {
      pool = new Pool(name, wanted, wildcard, threads, secret);
      live.put(name, pool);
      pool.start();
    }
    return pool;
  }

  private @Nullable PoolConfig forWildcard(String database) {
    PoolConfig wildcard = config.pools().get(Config.WILDCARD);
    if (wildcard == null) {
      return null;
    }
    List<BackendConfig> backends =
        wildcard.backends().stream()
            .map(
                b ->
                    new BackendConfig(
                        b.name(),
                        b.host(),
                        b.port(),
                        b.role(),
                        b.shard(),
                        database,
                        b.sslMode(),
                        b.sslRootCert()))
            .toList();
    return wildcard.with(backends, wildcard.users(), wildcard.size());
  }

  private void close(Pool pool) {
    live.remove(pool.name());
    fromWildcard.remove(pool.name());
    closing.add(pool);
    pool.close();
  }

  void setAdmin(String verifier) {
    admin = secret.credential("admin", verifier, null);
  }

  Pool named(String name) {
    Pool pool = live.get(name);
    if (pool == null) {
      throw Refusal.noSuch("pool", name);
    }
    return pool;
  }

  /** A pool and, for the wildcard, those that it made. */
  List<Pool> family(String name) {
    Pool pool = named(name);
    return name.equals(Config.WILDCARD)
        ? live.values().stream()
            .filter(other -> other == pool || fromWildcard.containsKey(other.name()))
            .toList()
        : List.of(pool);
  }

  /** Under the lock, so that a pool which the wildcard makes meanwhile inherits the change. */
  synchronized void changeFamily(String name, Consumer<Pool> change) {
    family(name).forEach(change);
  }

  @Override
  public @Nullable Pool guardOf(String database) {
    return live.get(config.pools().containsKey(database) ? database : Config.WILDCARD);
  }

  @Override
  public @Nullable Pool poolOf(String database) {
    return config.pools().containsKey(database) ? live.get(database) : underWildcard(database);
  }

  private synchronized @Nullable Pool underWildcard(String database) {
    // It may have been given a pool of its own while this waited for the lock.
    if (config.pools().containsKey(database)) {
      return live.get(database);
    }
    PoolConfig derived = forWildcard(database);
    Pool wildcard = live.get(Config.WILDCARD);
    if (derived == null || wildcard == null) {
      return null;
    }
    if (!live.containsKey(database) && fromWildcard.size() >= MAX_FROM_WILDCARD) {
      throw new PgException(
          PgError.TOO_MANY_CONNECTIONS,
          "the wildcard pool serves "
              + MAX_FROM_WILDCARD
              + " databases, its limit; give this one a pool of its own");
    }
    fromWildcard.put(database, System.nanoTime());
    return startIfAbsent(database, derived, wildcard);
  }

  @Override
  public Collection<Pool> pools() {
    return live.values();
  }

  @Override
  public @Nullable Credential consoleUser(String name) {
    return name.equals("admin") ? admin : consoleUsers.get(name);
  }

  @Override
  public void console(String user, String command, ByteBuf out) {
    console.apply(user, command).write(out);
  }

  void tick(int loop) {
    long now = System.nanoTime();
    live.values().forEach(pool -> pool.tick(loop, now));
    closing.forEach(pool -> pool.tick(loop, now));
  }

  /** Forgets what is no longer used. Call it off the loops. */
  synchronized void sweep() {
    long now = System.nanoTime();
    closing.removeIf(Pool::isFinished);
    fromWildcard.forEach(
        (name, used) -> {
          Pool pool = requireNonNull(live.get(name));
          if (pool.clients() > 0) {
            fromWildcard.put(name, now);
          } else if (now - used > UNUSED_NANOS) {
            close(pool);
          }
        });
  }

  /** What must not change for an edge's grants, and the greetings that it keeps, to stay right. */
  static Object loginFacts(Config config) {
    return List.of(
        Passwords.all(config),
        config.pools().entrySet().stream()
            .map(
                pool ->
                    Arrays.asList(
                        pool.getKey(),
                        pool.getValue().access(),
                        pool.getValue().authQuery(),
                        pool.getValue().earlyBegin(),
                        pool.getValue().earlyAnswers(),
                        pool.getValue().mode(),
                        pool.getValue().users().stream()
                            .map(user -> Arrays.asList(user.mayLogIn(), user.mode()))
                            .toList()))
            .toList());
  }
}
