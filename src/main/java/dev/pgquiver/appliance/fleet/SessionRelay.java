package dev.pgquiver.appliance.fleet;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.backend.DatabaseServers;
import dev.pgquiver.appliance.frontend.LocalSessions;
import dev.pgquiver.appliance.frontend.OtherAppliances;
import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.tls.PeerTls;
import io.netty.handler.ssl.SslHandler;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/** Carries cancels, signals and the need for a database to the sessions of other appliances. */
final class SessionRelay implements OtherAppliances {
  /** Anyone can send a cancel request, so only so many are passed on at once. */
  private static final int MAX_CANCELS = 64;

  /** PostgreSQL waits five seconds for a database to be left, and the asker may die meanwhile. */
  private static final long VACATE_LIMIT_SECONDS = 10;

  private static final Duration LIMIT = Duration.ofSeconds(3);

  record Search(int pid, HostPort server) {}

  record Found(@Nullable String login) {}

  record Signal(int pid, boolean terminates) {}

  record Vacate(String id, HostPort server, String database) {}

  private static final Call<CancelKey, Boolean> CANCEL =
      Call.of("cancel", CancelKey.class, Boolean.class);
  private static final Call<Search, Found> SEARCH =
      Call.of("find-pid", Search.class, Found.class).within(LIMIT);
  private static final Call<Signal, Boolean> SIGNAL =
      Call.of("signal", Signal.class, Boolean.class);
  private static final Call<Vacate, Boolean> VACATE =
      Call.of("vacate", Vacate.class, Boolean.class);
  private static final Call<String, Boolean> RETURN =
      Call.of("end-vacate", String.class, Boolean.class);

  private final Peers peers;
  private final CallServer server;
  private final PeerTls tls;
  private final Semaphore cancels = new Semaphore(MAX_CANCELS);
  private final Map<String, CompletableFuture<Boolean>> vacated = new ConcurrentHashMap<>();

  SessionRelay(
      Peers peers, CallServer server, PeerTls tls, LocalSessions local, DatabaseServers servers) {
    this.peers = peers;
    this.server = server;
    this.tls = tls;
    server.serve(
        CANCEL,
        key -> {
          CompletableFuture<?> settled = local.cancel(key);
          return settled != null && settled.handle((done, failure) -> true).join();
        });
    server.serve(SEARCH, search -> new Found(local.loginOf(search.pid, search.server)));
    server.serve(SIGNAL, signal -> local.signal(signal.pid, signal.terminates));
    server.serve(
        VACATE,
        asked ->
            hold(
                asked.id,
                local.vacate(
                    servers.of(asked.server.host(), asked.server.port()), asked.database)));
    server.serve(
        RETURN,
        id -> Optional.ofNullable(vacated.get(id)).map(end -> end.complete(true)).isPresent());
  }

  private boolean hold(String id, Runnable end) {
    CompletableFuture<Boolean> ended = new CompletableFuture<>();
    vacated.put(id, ended);
    ended
        .completeOnTimeout(false, VACATE_LIMIT_SECONDS, SECONDS)
        .thenRun(end)
        .thenRun(() -> vacated.remove(id));
    return true;
  }

  @Override
  public boolean exist() {
    return !peers.present().isEmpty();
  }

  @Override
  public SslHandler newTlsHandler() {
    return tls.newServerHandler();
  }

  @Override
  public Runnable accept(SSLEngine engine, Duplex channel, Inbox in) {
    if (!tls.admits(engine)) {
      throw new PgException(PgError.NOT_AUTHORIZED, "this certificate is no appliance's");
    }
    return () -> server.read(channel, in);
  }

  @Override
  public CompletableFuture<?> cancel(CancelKey key) {
    return CancelKey.isSessionPid(key.pid()) && cancels.tryAcquire()
        ? peers.callAll(CANCEL, key).whenComplete((done, failure) -> cancels.release())
        : CompletableFuture.completedFuture(true);
  }

  @Override
  public CompletableFuture<Optional<String>> loginOf(int pid, HostPort address) {
    return peers
        .callAll(SEARCH, new Search(pid, address))
        .thenApply(
            answers -> answers.stream().flatMap(each -> Stream.ofNullable(each.login)).findAny());
  }

  @Override
  public void signal(int pid, boolean terminates) {
    peers.callAll(SIGNAL, new Signal(pid, terminates));
  }

  @Override
  public Runnable vacate(Scope.OfDatabase database) {
    String id = Crypto.token(12);
    CompletableFuture<?> asked =
        peers.callAll(VACATE, new Vacate(id, database.address(), database.name()));
    return () -> asked.thenRun(() -> peers.callAll(RETURN, id));
  }
}
