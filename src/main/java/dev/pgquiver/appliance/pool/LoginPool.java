package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.core.auth.Credential;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/** A pool's connections under one server login, and the greetings that those connections gave. */
public final class LoginPool {

  /** Stands for it in caches that outlive it. */
  public final Object cacheKey = new Object();

  final ServerLogin login;
  private final PoolContext pool;
  private final Map<BackendDatabase, ServerPool> byBackend = new ConcurrentHashMap<>();
  private final ToIntFunction<BackendDatabase> workOf = backend -> on(backend).outstanding();
  private volatile Greetings greetings = new Greetings();

  LoginPool(PoolContext pool, ServerLogin login) {
    this.pool = pool;
    this.login = login;
  }

  public Credential credential() {
    return login.credential;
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
    BackendDatabase backend =
        pool.backends().choose(claim.shard, claim.role, claim.wroteAt, workOf);
    return backend == null ? null : on(backend);
  }

  /** Whether a claim for the primary would wait for other clients' transactions. */
  public boolean isExhausted() {
    BackendDatabase primary = pool.backends().primary(0);
    return primary != null && on(primary).isExhausted();
  }

  Greetings greetings() {
    return greetings;
  }

  /** Brings them up to the latest login to this backend. */
  synchronized Greetings greetingsAfter(LoginState latest, BackendDatabase backend) {
    greetings = greetings.after(latest, backend.connectQuery());
    return greetings;
  }

  public synchronized void forgetGreetings() {
    greetings = new Greetings();
  }
}
