package dev.pgquiver.engine;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.auth.Credential;
import dev.pgquiver.pool.backend.BackendDatabase;
import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.pool.backend.Threads;
import dev.pgquiver.protocol.PgException;
import io.netty.util.concurrent.Future;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Logs in to a backend once, outside any pool, and leaves no connection behind. */
final class LoginTrial {
  private static final long LIMIT_SECONDS = 30;
  private static final Map<String, String> PARAMETERS = Map.of("application_name", "pgquiver test");

  private LoginTrial() {}

  /** Gives the server's version and role. Any thread may call it. */
  static CompletableFuture<String> run(
      BackendDatabase backend, Credential credential, Threads threads) {
    // The whole chain is built on the loop, so that no step of it can run on the caller's thread.
    return CompletableFuture.supplyAsync(
            () ->
                backend
                    .open(Threads.MONITOR_LOOP, credential, PARAMETERS)
                    .thenCompose(LoginTrial::describe),
            threads.monitorLoop())
        .thenCompose(Function.identity())
        .orTimeout(LIMIT_SECONDS, SECONDS);
  }

  private static CompletableFuture<String> describe(ServerConnection server) {
    Future<?> limit = server.channel.eventLoop().schedule(server::close, LIMIT_SECONDS, SECONDS);
    String version = "PostgreSQL " + server.state.reported().values().get("server_version");
    return server
        .ask("SELECT pg_catalog.pg_is_in_recovery()")
        .thenApply(
            rows -> version + (rows.get(0).get(0).equals("t") ? ", a replica" : ", a primary"))
        .whenComplete(
            (found, failure) -> {
              limit.cancel(false);
              server.close();
            });
  }

  static String explain(Credential credential, Throwable failure) {
    String cause = PgException.errorOf(failure).message();
    return credential.canLogIn()
        ? cause
        : "a SCRAM verifier can be tried only by a client's login (" + cause + ")";
  }
}
