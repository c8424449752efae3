package dev.pgquiver.pool;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.UserConfig;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.Settings;
import dev.pgquiver.state.StatementCache;
import java.util.Collection;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One login on the servers of a pool, with its connections to each backend. */
public final class Account {
  private static final int MAX_GREETINGS = 256;
  private static final int MAX_KNOWN_STATEMENTS = 4096;

  final Pool pool;
  final Map<Target, ServerPool> servers = new ConcurrentHashMap<>();
  final Quota quota = new Quota();
  private final Map<Settings, Reported> greetings = new ConcurrentHashMap<>();
  private final Set<StatementCache.Key> knownStatements = ConcurrentHashMap.newKeySet();
  volatile Credential credential;
  volatile int size;
  volatile boolean retired;

  Account(Pool pool, Credential credential) {
    this.pool = pool;
    this.credential = credential;
    configure(pool.config());
  }

  void configure(PoolConfig config) {
    UserConfig user = config.user(credential.user());
    size = user != null && user.size() != null ? user.size() : config.size();
    quota.limit =
        user != null && user.maxServerConnections() != null
            ? user.maxServerConnections()
            : Integer.MAX_VALUE;
  }

  public Credential credential() {
    return credential;
  }

  public Collection<ServerPool> serverPools() {
    return servers.values();
  }

  ServerPool on(Target target) {
    ServerPool found = servers.get(target);
    return found != null
        ? found
        : servers.computeIfAbsent(target, key -> new ServerPool(this, key));
  }

  /** What a server reported under these settings, so that a login needs no server. */
  public @Nullable Reported greeting(Settings settings) {
    return greetings.get(settings);
  }

  public void rememberGreeting(Settings settings, Reported reported) {
    if (greetings.size() >= MAX_GREETINGS) {
      forgetGreetings();
    }
    greetings.put(settings, reported);
  }

  public void forgetGreetings() {
    greetings.clear();
  }

  /** Whether a server accepted this statement when it was last prepared. */
  public boolean knows(StatementCache.Key statement) {
    return knownStatements.contains(statement);
  }

  public void notePrepared(StatementCache.Key statement, boolean accepted) {
    if (knownStatements.size() >= MAX_KNOWN_STATEMENTS) {
      knownStatements.clear();
    }
    if (!accepted) {
      knownStatements.remove(statement);
    } else if (statement.size() <= 4096) {
      knownStatements.add(statement);
    }
  }
}
