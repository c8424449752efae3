package dev.pgquiver.pool;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.auth.Credential;
import dev.pgquiver.pool.backend.BackendDatabase;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.Settings;
import dev.pgquiver.state.StatementCache;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/** A pool's connections under one server login, and what those servers are known to answer. */
public final class LoginPool {
  private static final int MAX_GREETINGS = 256;
  private static final int MAX_KNOWN_STATEMENTS = 4096;
  private static final int MAX_KNOWN_STATEMENT_BYTES = 4096;

  final ServerLogin login;
  private final PoolContext pool;
  private final Map<BackendDatabase, ServerPool> byBackend = new ConcurrentHashMap<>();
  private final ToIntFunction<BackendDatabase> workOf = backend -> on(backend).outstanding();
  private final Cache<Settings, Reported> greetings = cache(MAX_GREETINGS);
  private final Cache<StatementCache.Key, Boolean> knownStatements = cache(MAX_KNOWN_STATEMENTS);

  LoginPool(PoolContext pool, ServerLogin login) {
    this.pool = pool;
    this.login = login;
  }

  /** Evicting is so little work that waking another thread for it would cost more. */
  private static <K, V> Cache<K, V> cache(int size) {
    return Caffeine.newBuilder().maximumSize(size).executor(Runnable::run).build();
  }

  public Credential credential() {
    return login.credential;
  }

  /** The idle_session_timeout that its role and database give a new session. */
  public long idleLimitMs() {
    return login.idleLimitMs;
  }

  public Collection<ServerPool> serverPools() {
    return byBackend.values();
  }

  ServerPool on(BackendDatabase backend) {
    ServerPool found = byBackend.get(backend);
    return found != null
        ? found
        : byBackend.computeIfAbsent(
            backend, key -> new ServerPool(pool, login, key, this::forgetGreetings));
  }

  /** Where a claim belongs, or null if no backend can take it now. */
  @Nullable ServerPool choose(Claim claim) {
    BackendDatabase backend = pool.backends().choose(claim.shard, claim.role, workOf);
    return backend == null ? null : on(backend);
  }

  /** Whether a claim for the primary would wait for other clients' transactions. */
  public boolean isExhausted() {
    BackendDatabase primary = pool.backends().primary(0);
    return primary != null && on(primary).isExhausted();
  }

  /** What a server reported under these settings, so that a login needs no server. */
  public @Nullable Reported greeting(Settings settings) {
    return greetings.getIfPresent(settings);
  }

  public void rememberGreeting(Settings settings, Reported reported) {
    greetings.put(settings, reported);
  }

  public void forgetGreetings() {
    if (greetings.estimatedSize() > 0) {
      greetings.invalidateAll();
    }
  }

  /** Whether a server accepted this statement when it was last prepared. */
  public boolean knows(StatementCache.Key statement) {
    return knownStatements.getIfPresent(statement) != null;
  }

  public void notePrepared(StatementCache.Key statement, boolean accepted) {
    if (!accepted) {
      knownStatements.invalidate(statement);
    } else if (statement.size() <= MAX_KNOWN_STATEMENT_BYTES) {
      knownStatements.put(statement, true);
    }
  }
}
