package dev.pgquiver.appliance.engine;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.DatabaseServers;
import dev.pgquiver.appliance.backend.MonitorConnection;
import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.backend.Threads;
import dev.pgquiver.appliance.feed.FeedSetup;
import dev.pgquiver.appliance.pool.Users;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.auth.LoginSecret;
import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.Quoting;
import io.netty.util.concurrent.Future;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Logs in to a backend once, outside any pool, and leaves no connection behind. */
final class LoginTrial {
  private static final long LIMIT_SECONDS = 30;
  private static final String VERIFIER_FITS =
      "the verifier has the same salt as the server's; only a client's login can try more";
  private static final Map<String, String> PARAMETERS = Map.of("application_name", "pgquiver test");

  private LoginTrial() {}

  /**
   * Logs in to each backend with each of the first ten users, and tries the auth query where it
   * would run.
   */
  static List<TrialResult> all(
      String name,
      PoolConfig config,
      Threads threads,
      DatabaseServers servers,
      LoginSecret secret) {
    List<String> logins =
        config.users().stream()
            .filter(user -> !config.looksUp(user))
            .map(user -> config.serverUserOf(user.name()))
            .distinct()
            .limit(10)
            .toList();
    Function<String, Credential> credentials =
        user -> Users.credentialOf(requireNonNull(config.user(user)), null, secret);
    PoolConfig.AuthQuery auth = config.authQuery();
    List<CompletableFuture<TrialResult>> trials = new ArrayList<>();
    for (BackendConfig each : config.backends()) {
      BackendDatabase backend =
          new BackendDatabase(name, config, each, threads, servers.of(each.host(), each.port()));
      for (String user : logins) {
        trials.add(run(backend, credentials.apply(user), threads, "", LoginTrial::describe));
      }
      PoolConfig.Cache cache = config.cache();
      if (cache != null && each.role() != BackendConfig.Role.REPLICA) {
        trials.add(
            run(
                backend,
                credentials.apply(cache.user()),
                threads,
                "for the cache, ",
                server -> tryCache(server, cache, threads)));
      }
      if (auth != null
          && each.shard() == 0
          && (each.role() != BackendConfig.Role.REPLICA || each == config.backends().get(0))) {
        trials.add(
            run(
                backend,
                credentials.apply(auth.user()),
                threads,
                "the auth query fails: ",
                server -> lookUp(server, auth)));
      }
    }
    return trials.stream().map(CompletableFuture::join).toList();
  }

  private static CompletableFuture<TrialResult> run(
      BackendDatabase backend,
      Credential credential,
      Threads threads,
      String ifFailed,
      Function<ServerConnection, CompletableFuture<String>> trial) {
    // The whole chain is built on the loop, so that no step of it can run on the caller's thread.
    return CompletableFuture.supplyAsync(
            () ->
                backend
                    .openOwn(Threads.MONITOR_LOOP, credential, PARAMETERS)
                    .thenCompose(
                        server -> {
                          Future<?> limit =
                              server
                                  .channel
                                  .eventLoop()
                                  .schedule(server::close, LIMIT_SECONDS, SECONDS);
                          return trial
                              .apply(server)
                              .whenComplete(
                                  (found, failure) -> {
                                    limit.cancel(false);
                                    server.close();
                                  });
                        }),
            threads.monitorLoop())
        .thenCompose(Function.identity())
        .orTimeout(LIMIT_SECONDS, SECONDS)
        .handle(
            (found, failure) -> {
              PgError error = failure == null ? null : PgException.errorOf(failure);
              boolean fits = Credential.NO_KEY_YET.equals(error);
              return new TrialResult(
                  backend.name(),
                  credential.user(),
                  error == null || fits,
                  error == null ? found : fits ? VERIFIER_FITS : ifFailed + error.message());
            });
  }

  private static CompletableFuture<String> describe(ServerConnection server) {
    String version = "PostgreSQL " + server.state.reported().values().get("server_version");
    return server
        .ask("SELECT pg_catalog.pg_is_in_recovery()")
        .thenApply(
            rows -> version + (rows.get(0).get(0).equals("t") ? ", a replica" : ", a primary"));
  }

  private static CompletableFuture<String> tryCache(
      ServerConnection server, PoolConfig.Cache cache, Threads threads) {
    return FeedSetup.faults(server, cache, threads)
        .thenApply(
            faults -> {
              if (!faults.isEmpty()) {
                throw new PgException(PgError.NOT_SUPPORTED, String.join(". Also, ", faults));
              }
              return "the cache can follow publication " + Quoting.identifier(cache.publication());
            });
  }

  private static CompletableFuture<String> lookUp(
      ServerConnection server, PoolConfig.AuthQuery auth) {
    server.run(List.of(MonitorConnection.SAFE_PATH), answer -> {});
    return server
        .ask(auth.query(), auth.user())
        .thenApply(
            rows -> {
              if (!rows.isEmpty() && rows.get(0).size() < 2) {
                throw PgException.protocol("it must return a name and a verifier");
              }
              return "the auth query runs";
            });
  }
}
