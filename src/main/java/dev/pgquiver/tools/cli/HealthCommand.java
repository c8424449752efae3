package dev.pgquiver.tools.cli;

import dev.pgquiver.core.protocol.Opening;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** For a container's health check, where there is no curl. */
@Command(
    name = "health",
    description = "Exit with 0 if the appliance or the edge on this host takes clients.")
final class HealthCommand implements Runnable {
  private static final int TIMEOUT_MS = 3_000;

  @Option(
      names = "--port",
      split = ",",
      defaultValue = "${env:PGQUIVER_TCP_PORT:-6432},5433",
      description =
          "Postgres ports, of which one must answer. Default: the appliance's and the edge's.")
  List<Integer> ports = new ArrayList<>();

  @Option(
      names = "--host",
      defaultValue = "${env:PGQUIVER_LISTEN_HOST:-127.0.0.1}",
      description = "Tried before this machine's other addresses. Default: PGQUIVER_LISTEN_HOST.")
  String host = "";

  /** The edge's own jar has no commands, so its image names this class. */
  public static void main(String[] arguments) {
    System.exit(
        Launch.commandLine(new HealthCommand(), SetupException.class::isInstance)
            .execute(arguments));
  }

  @Override
  public void run() {
    if (addresses().stream()
        .noneMatch(address -> ports.stream().anyMatch(port -> answers(address, port)))) {
      throw new SetupException("nothing answers on the ports " + ports);
    }
  }

  /**
   * The listen host may have been given as an argument or in a file, which this process does not
   * see.
   */
  private Set<InetAddress> addresses() {
    Set<InetAddress> all = new LinkedHashSet<>();
    new HostPort(host, 0).resolveAll().forEach(address -> all.add(address.getAddress()));
    try {
      NetworkInterface.networkInterfaces()
          .flatMap(NetworkInterface::inetAddresses)
          .filter(address -> !address.isLinkLocalAddress())
          .forEach(all::add);
    } catch (SocketException hidden) {
      all.add(InetAddress.getLoopbackAddress());
    }
    return all;
  }

  /**
   * Only a running event loop answers a GSSENCRequest, and a draining appliance has closed the
   * port. An SSLRequest would make an edge set up TLS.
   */
  private static boolean answers(InetAddress address, int port) {
    try (Socket socket = new Socket()) {
      socket.connect(
          new InetSocketAddress(
              address.isAnyLocalAddress() ? InetAddress.getLoopbackAddress() : address, port),
          TIMEOUT_MS);
      socket.setSoTimeout(TIMEOUT_MS);
      socket.getOutputStream().write(ByteBuffer.allocate(8).putInt(8).putInt(Opening.GSS).array());
      return socket.getInputStream().read() > 0;
    } catch (IOException | IllegalArgumentException silent) {
      return false;
    }
  }
}
