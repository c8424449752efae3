package dev.pgquiver.edge;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.transport.tls.ServerTls;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import org.jspecify.annotations.Nullable;

/** The TLS that applications see. Its certificate is the operator's, or one that it makes. */
final class OwnCertificate implements AutoCloseable {
  private final ScheduledExecutorService helper =
      Executors.newSingleThreadScheduledExecutor(
          new DefaultThreadFactory("pgquiver-certificates", true));
  private final ServerTls.Source source;
  private @Nullable CompletableFuture<ServerTls> tls;

  /** Throws if the files are wrong. */
  OwnCertificate(@Nullable Path certificate, @Nullable Path key) {
    source =
        new ServerTls.Source(null, List.of("localhost", "127.0.0.1"), certificate, key, null, null);
    tls = certificate == null ? null : CompletableFuture.completedFuture(load());
  }

  /** Making one takes a moment and memory, so that is left until an application asks for TLS. */
  synchronized CompletableFuture<ServerTls> get() {
    if (tls == null) {
      tls = CompletableFuture.supplyAsync(this::load, helper);
    }
    return tls;
  }

  private ServerTls load() {
    ServerTls loaded = new ServerTls(source);
    loaded.certificate();
    helper.scheduleWithFixedDelay(() -> loaded.refresh(Instant.now()), 2, 2, SECONDS);
    return loaded;
  }

  @Override
  public void close() {
    helper.shutdownNow();
  }
}
