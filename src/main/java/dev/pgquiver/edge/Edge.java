package dev.pgquiver.edge;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.readcache.ReadCache;
import dev.pgquiver.edge.tunnel.Connector;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.PrivateFiles;
import io.netty.channel.Channel;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.UnixDomainSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The edge: listens for plain Postgres beside the application. */
public final class Edge implements AutoCloseable {
  private final Connector connector;
  private final List<Channel> listeners = new ArrayList<>();
  private final List<Path> sockets = new ArrayList<>();
  private @Nullable StatusServer status;
  private final List<OwnCertificate> certificates = new ArrayList<>();
  private Consumer<Channel> offerTls = channel -> {};

  public Edge(Connector.Settings settings, Consumer<String> notices) {
    connector = new Connector(settings, notices);
  }

  /**
   * Has the TCP ports that are opened afterwards offer TLS.
   *
   * @param certificate with {@code key}, read again when they change; without them, one is made
   */
  public void offerTls(@Nullable Path certificate, @Nullable Path key, boolean required) {
    OwnCertificate own = new OwnCertificate(certificate, key);
    certificates.add(own);
    offerTls = channel -> channel.pipeline().addLast(new TlsOffer(own, required));
  }

  /** Returns the port, which is chosen if the address has 0. */
  public int listen(HostPort address) {
    Channel listener =
        connector.loops().listen(address.resolve(), offerTls.andThen(connector::accept));
    listeners.add(listener);
    return ((InetSocketAddress) listener.localAddress()).getPort();
  }

  /** Listens on a Unix socket, and replaces a file that a dead process left there. */
  public void listen(Path socket) {
    try {
      if (Files.exists(socket)
          && (!Files.readAttributes(socket, BasicFileAttributes.class).isOther()
              || answers(socket))) {
        throw new SetupException(socket + " is in use; stop what uses it or choose another path");
      }
      Files.deleteIfExists(socket);
      listeners.add(connector.loops().listen(socket, connector::accept));
      sockets.add(socket);
      // As with PostgreSQL's own socket, the password is the guard.
      PrivateFiles.permit(socket, "rwxrwxrwx");
    } catch (IOException failure) {
      throw new SetupException(
          "cannot listen on " + socket + " (" + failure.getMessage() + "); check its directory",
          failure);
    }
  }

  private static boolean answers(Path socket) {
    try {
      java.nio.channels.SocketChannel.open(UnixDomainSocketAddress.of(socket)).close();
      return true;
    } catch (IOException refused) {
      return false;
    }
  }

  /** Serves health and metrics over HTTP. Returns the port. */
  public int serveStatus(HostPort address) {
    status = new StatusServer(address, connector);
    return status.port();
  }

  public MemoryBudget budget() {
    return connector.budget;
  }

  public ReadCache readCache() {
    return connector.readCache;
  }

  public Connector.Counters counters() {
    return connector.counters;
  }

  /** Takes no more clients, and ends each session between transactions. Waits at most so long. */
  public void drain(Duration limit) {
    listeners.forEach(listener -> listener.close().awaitUninterruptibly());
    connector.stop();
    long deadline = System.nanoTime() + limit.toNanos();
    while (connector.isBusy() && System.nanoTime() - deadline < 0) {
      LockSupport.parkNanos(MILLISECONDS.toNanos(20));
    }
  }

  @Override
  public void close() {
    if (status != null) {
      status.close();
    }
    certificates.forEach(OwnCertificate::close);
    connector.close();
    sockets.forEach(socket -> socket.toFile().delete());
  }
}
