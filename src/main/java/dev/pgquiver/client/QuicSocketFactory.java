package dev.pgquiver.client;

import dev.pgquiver.memory.MemoryBudget;
import dev.pgquiver.transport.ClientTls;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import javax.net.SocketFactory;
import org.jspecify.annotations.Nullable;

/**
 * Lets pgjdbc open QUIC streams itself, with an edge's savings and no edge:
 *
 * <pre>
 * jdbc:postgresql://db.example.com:6433/shop?socketFactory=dev.pgquiver.client.QuicSocketFactory&amp;pgquiverCa=ca.crt
 * </pre>
 *
 * <p>The other properties are {@code pgquiverCert}, {@code pgquiverKey} and {@code
 * pgquiverFallbackPort}. Connections to one appliance share QUIC connections and one daemon thread.
 */
public final class QuicSocketFactory extends SocketFactory {
  private static final System.Logger LOG = System.getLogger(QuicSocketFactory.class.getName());
  private static final Map<Connector.Settings, Connector> CONNECTORS = new ConcurrentHashMap<>();

  /** The heap is the application's, so it takes half of what an edge would. */
  private static final long MEMORY_BUDGET = MemoryBudget.defaultLimit() / 2;

  private final ClientTls tls;
  private final int fallbackPort;

  /** Called by pgjdbc, with the connection's properties. */
  public QuicSocketFactory(Properties properties) {
    Path ca = path(properties, "pgquiverCa");
    tls =
        new ClientTls(
            ca != null ? ca : path(properties, "socketFactoryArg"),
            path(properties, "pgquiverCert"),
            path(properties, "pgquiverKey"));
    fallbackPort = Integer.parseInt(properties.getProperty("pgquiverFallbackPort", "6432"));
  }

  private static @Nullable Path path(Properties properties, String name) {
    String value = properties.getProperty(name);
    return value == null ? null : Path.of(value);
  }

  @Override
  public Socket createSocket() throws IOException {
    return new TunnelSocket(
        server ->
            CONNECTORS.computeIfAbsent(
                new Connector.Settings(List.of(server), tls, fallbackPort, 1, MEMORY_BUDGET, ""),
                settings ->
                    new Connector(settings, notice -> LOG.log(System.Logger.Level.INFO, notice))));
  }

  @Override
  public Socket createSocket(String host, int port) throws IOException {
    Socket socket = createSocket();
    socket.connect(InetSocketAddress.createUnresolved(host, port));
    return socket;
  }

  @Override
  public Socket createSocket(String host, int port, InetAddress localHost, int localPort)
      throws IOException {
    return createSocket(host, port);
  }

  @Override
  public Socket createSocket(InetAddress host, int port) throws IOException {
    return createSocket(host.getHostAddress(), port);
  }

  @Override
  public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort)
      throws IOException {
    return createSocket(host, port);
  }
}
