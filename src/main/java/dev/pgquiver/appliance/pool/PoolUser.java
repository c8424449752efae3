package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.Quota;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import org.jspecify.annotations.Nullable;

/**
 * A user's login, limits and counts in a pool, shared by all of its clients. The pool keeps it in
 * step with the configuration, and any thread may read it.
 */
public final class PoolUser {
  final String name;

  /** That of the latest login. Guarded by the lock of its pool's logins, like the next two. */
  Credential credential;

  int clients;
  boolean wasListed;
  volatile LoginPool loginPool;
  volatile PoolConfig.Mode mode = PoolConfig.Mode.TRANSACTION;
  volatile @Nullable PgError removal;
  volatile Timeouts timeouts = Timeouts.DEFAULT;

  /** Its own wait limit, or 0. */
  volatile long waitMs;

  /** Counts the servers that it holds while it is {@link #capped} behind another's login. */
  final Quota turns = new Quota();

  volatile boolean capped;

  PoolUser(Credential credential, LoginPool loginPool) {
    this.name = credential.user();
    this.credential = credential;
    this.loginPool = loginPool;
  }

  public String name() {
    return name;
  }

  /** The connections that serve it now. */
  public LoginPool loginPool() {
    return loginPool;
  }

  public boolean isAtItsCap() {
    return capped && turns.isFull();
  }

  public Timeouts timeouts() {
    return timeouts;
  }

  public PoolConfig.Mode mode() {
    return mode;
  }

  /** What its clients must end with, once it is removed or the pool deleted. That is for good. */
  public @Nullable PgError removal() {
    return removal;
  }
}
