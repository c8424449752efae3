package dev.pgquiver.pool.backend;

import dev.pgquiver.auth.Credential;
import io.netty.channel.EventLoop;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The one connection to a backend that no client holds. Health checks, auth queries and the shared
 * listener take turns on it. Confined to the monitor loop.
 */
public final class MonitorConnection {
  private static final Map<String, String> PARAMETERS =
      Map.of("application_name", "pgquiver monitor", "client_encoding", "UTF8");

  /** Says as whom the connection logs in. */
  public interface Logins {
    /** Null while nobody can. Later attempts may name others, in case a password was wrong. */
    @Nullable Credential forMonitor(int attempt);

    /** Whether a connection of this user may stay. */
    boolean suitsMonitor(String user);
  }

  final BackendDatabase backend;
  private final EventLoop loop;
  private final Logins logins;
  private final Set<ServerConnection> retained = new HashSet<>();
  private @Nullable CompletableFuture<ServerConnection> current;
  private String user = "";
  private int failedLogins;

  MonitorConnection(BackendDatabase backend, EventLoop loop, Logins logins) {
    this.backend = backend;
    this.loop = loop;
    this.logins = logins;
  }

  boolean canLogIn() {
    assert loop.inEventLoop();
    return logins.forMonitor(failedLogins) != null;
  }

  /** The connection, which is opened or replaced if need be. It arrives on the monitor loop. */
  public CompletableFuture<ServerConnection> get() {
    assert loop.inEventLoop();
    ServerConnection open = established();
    if (current != null && (!current.isDone() || (open != null && isCurrent(open)))) {
      return current;
    }
    close();
    Credential credential = logins.forMonitor(failedLogins);
    if (credential == null || backend.isRetired()) {
      return CompletableFuture.failedFuture(
          new IOException(
              credential == null
                  ? "no user can log in to the backend yet"
                  : "the backend has just been replaced"));
    }
    user = credential.user();
    current = backend.open(Threads.MONITOR_LOOP, credential, PARAMETERS).whenComplete(this::opened);
    return current;
  }

  private void opened(@Nullable ServerConnection server, @Nullable Throwable failure) {
    if (server == null) {
      failedLogins++;
      return;
    }
    // Nothing that a user can create must be able to stand in for what our queries name.
    server.run(List.of("SET search_path = pg_catalog, pg_temp"), answer -> {});
    server.channel.closeFuture().addListener(closed -> backend.requestCheck());
  }

  private @Nullable ServerConnection established() {
    return current != null && current.isDone() && !current.isCompletedExceptionally()
        ? current.join()
        : null;
  }

  /** Whether {@link #get} would give this one. */
  boolean isCurrent(ServerConnection server) {
    assert loop.inEventLoop();
    return server == established()
        && server.channel.isActive()
        && !backend.isRetired()
        && !backend.wasRenewedSince(server)
        && logins.suitsMonitor(user);
  }

  /** Keeps a connection open after it has been replaced, until {@link #release}. */
  void retain(ServerConnection server) {
    assert loop.inEventLoop();
    retained.add(server);
  }

  void release(ServerConnection server) {
    assert loop.inEventLoop();
    if (retained.remove(server) && server != established()) {
      server.closeWhenIdle();
    }
  }

  /** Lets the queries that were sent finish first. */
  void close() {
    assert loop.inEventLoop();
    if (current != null) {
      // In a task of its own, so that those who wait for this connection get to use it.
      current.thenAcceptAsync(
          server -> {
            if (!retained.contains(server)) {
              server.closeWhenIdle();
            }
          },
          loop);
    }
    current = null;
  }

  /** Gives up a connection that has failed a check, and has the next try another login. */
  void abort() {
    assert loop.inEventLoop();
    if (established() != null) {
      failedLogins++;
    }
    if (current != null) {
      current.thenAccept(ServerConnection::close);
    }
    current = null;
  }

  /** For a backend that is down, where a connection can look open for another minute. */
  void abortRetained() {
    assert loop.inEventLoop();
    List.copyOf(retained).forEach(ServerConnection::close);
  }
}
