package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.Duplex;
import dev.pgquiver.transport.HostPort;
import io.netty.handler.ssl.SslHandler;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import javax.net.ssl.SSLEngine;

/** What clients need from the rest of the fleet. By default there is none. No method waits. */
public interface OtherAppliances {
  OtherAppliances NONE = new OtherAppliances() {};

  default boolean exist() {
    return false;
  }

  /** For a connection on which another appliance is about to call. */
  default SslHandler newTlsHandler() {
    throw PgException.protocol("this appliance is in no fleet; give it PGQUIVER_STORE_URL");
  }

  /** Takes such a connection, or throws. Returns what to run whenever bytes arrive on it. */
  default Runnable accept(SSLEngine tls, Duplex channel, Inbox in) {
    throw PgException.protocol("this appliance is in no fleet");
  }

  /** Completes when the cancel can no longer strike. */
  default CompletableFuture<?> cancel(CancelKey key) {
    return CompletableFuture.completedFuture(true);
  }

  /** The server login of their session with this pid, if one has a backend on that server. */
  default CompletableFuture<Optional<String>> loginOf(int pid, HostPort server) {
    return CompletableFuture.completedFuture(Optional.empty());
  }

  /** Cancels the query of their session with this pid, or ends that session. */
  default void signal(int pid, boolean terminates) {}

  /** Has their pools leave a database, until the result is run. */
  default Runnable vacate(Scope.OfDatabase database) {
    return () -> {};
  }
}
