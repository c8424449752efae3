package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.DatabaseServer;
import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.appliance.pool.LoginPool;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.transport.HostPort;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What a session, here or on another appliance, can have done to this appliance's sessions. */
public record LocalSessions(SessionTable sessions, Directory directory) {
  /** Completes when the cancel can no longer strike. Null if no session has this key. */
  public @Nullable CompletableFuture<?> cancel(CancelKey key) {
    SessionActivity session = sessions.withPid(key.pid());
    return session == null || !session.key.equals(key) ? null : session.cancel();
  }

  /** The server login of the session with this pid, if its pool has a backend on that server. */
  public @Nullable String loginOf(int pid, HostPort server) {
    SessionActivity target = sessions.withPid(pid);
    Pool pool = target == null ? null : target.pool();
    LoginPool login = target == null ? null : target.details().loginPool();
    return login != null && pool != null && pool.isIn(new Scope.OfServer(server))
        ? login.credential().user()
        : null;
  }

  /** Returns false if no session has this pid. */
  public boolean signal(int pid, boolean terminates) {
    SessionActivity target = sessions.withPid(pid);
    if (target != null && terminates) {
      target.end("terminating connection due to administrator command");
    } else if (target != null) {
      target.cancel();
    }
    return target != null;
  }

  /**
   * All pools close their free connections to the database, and open none until the result is run.
   */
  public Runnable vacate(DatabaseServer server, String database) {
    Runnable hold = server.vacate(database);
    Scope scope = new Scope.OfDatabase(server.address(), database);
    for (Pool pool : directory.poolsIn(scope)) {
      pool.backendsIn(scope).forEach(BackendDatabase::renewConnections);
      pool.routeAgain();
    }
    return () -> {
      hold.run();
      directory.poolsIn(scope).forEach(Pool::routeAgain);
    };
  }
}
