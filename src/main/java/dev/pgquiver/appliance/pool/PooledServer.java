package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.Mirror;
import dev.pgquiver.appliance.backend.ServerConnection;

/** A server connection that belongs to a pool. Others may read it, and be a moment behind. */
public final class PooledServer extends Lanes.Member {
  final ServerConnection connection;
  final BackendDatabase backend;
  final Mirror mirror;
  final LoginChecks checks;
  final LoginState login;

  /** Its last borrower left it in a state that nobody knows. */
  boolean mustClose;

  PooledServer(ServerConnection connection, LoginChecks checks, LoginState login, Mirror mirror) {
    this.checks = checks;
    this.login = login;
    this.connection = connection;
    this.backend = checks.backend;
    this.mirror = mirror;
  }

  public ServerConnection connection() {
    return connection;
  }

  /** Whether it is closed as soon as it is free. */
  public boolean isStale() {
    return backend.isStale(connection);
  }

  /** Whether a login made now would get other defaults, or be another role. */
  boolean isOutdated() {
    return login.defaults() != checks.defaults();
  }

  /** Whether a login trigger may have left state here, or would now, that no session can carry. */
  boolean hangsOnOpaqueTrigger() {
    LoginState latest = checks.plain.state();
    return login.trigger() == LoginState.Trigger.OPAQUE
        || (latest != null
            && latest.trigger() != login.trigger()
            && latest.trigger().compareTo(LoginState.Trigger.OPAQUE) >= 0);
  }

  /** When it last came free, by {@link System#nanoTime}. */
  public long freedAt() {
    return idleSince();
  }
}
