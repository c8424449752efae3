package dev.pgquiver.client;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.edge.tunnel.Connector;
import dev.pgquiver.transport.tls.ClientTls;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.util.HashMap;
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
 * pgquiverFallbackPort}. A data source that drops unknown properties can give them all in {@code
 * socketFactoryArg}, as {@code pgquiverCa=ca.crt;pgquiverFallbackPort=0}. Connections to one
 * appliance share QUIC connections and one daemon thread.
 */
public final class QuicSocketFactory extends SocketFactory {
  private static final System.Logger LOG = System.getLogger(QuicSocketFactory.class.getName());
  private static final Map<Connector.Settings, Connector> CONNECTORS = new ConcurrentHashMap<>();
  private static final List<String> OPTIONS =
      List.of("pgquiverCa", "pgquiverCert", "pgquiverKey", "pgquiverFallbackPort");

  /** The heap is the application's, so it takes half of what an edge would. */
  private static final long MEMORY_BUDGET = MemoryBudget.defaultLimit() / 2;

  private final ClientTls tls;
  private final int fallbackPort;

  /** Called by pgjdbc, with the connection's properties. */
  public QuicSocketFactory(Properties properties) {
    Map<String, String> options = optionsIn(properties.getProperty("socketFactoryArg", ""));
    OPTIONS.forEach(
        name -> options.compute(name, (key, given) -> properties.getProperty(name, given)));
    tls =
        new ClientTls(
            path(options.get("pgquiverCa")),
            path(options.get("pgquiverCert")),
            path(options.get("pgquiverKey")));
    String port = options.getOrDefault("pgquiverFallbackPort", "6432");
    if (!port.matches("\\d{1,5}") || Integer.parseInt(port) > 65_535) {
      throw new IllegalArgumentException("pgquiverFallbackPort must be from 0 to 65535");
    }
    fallbackPort = Integer.parseInt(port);
  }

  /** An argument that names no option is the path of the CA. */
  private static Map<String, String> optionsIn(String argument) {
    Map<String, String> options = new HashMap<>();
    if (argument.strip().matches("(?s)pgquiver\\w+\\s*=.*")) {
      for (String option : argument.split("[;&]|,(?=\\s*pgquiver)")) {
        String[] parts = option.strip().split("\\s*=\\s*", 2);
        if (parts.length < 2 || !OPTIONS.contains(parts[0])) {
          throw new IllegalArgumentException(
              "socketFactoryArg has \""
                  + parts[0]
                  + "\"; it takes name=value for "
                  + String.join(", ", OPTIONS));
        }
        options.put(parts[0], parts[1]);
      }
    } else if (!argument.isEmpty()) {
      options.put("pgquiverCa", argument);
    }
    return options;
  }

  private static @Nullable Path path(@Nullable String value) {
    return value == null ? null : Path.of(value);
  }

  @Override
  public Socket createSocket() throws IOException {
    return new TunnelSocket(
        server ->
            CONNECTORS.computeIfAbsent(
                new Connector.Settings(
                    List.of(server), tls, fallbackPort, 1, MEMORY_BUDGET, "", "JDBC"),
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
