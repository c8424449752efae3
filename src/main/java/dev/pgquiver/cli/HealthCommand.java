package dev.pgquiver.cli;

import dev.pgquiver.protocol.Opening;
import dev.pgquiver.transport.SetupException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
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

  @Override
  public void run() {
    if (ports.stream().noneMatch(HealthCommand::answers)) {
      throw new SetupException("nothing answers on the ports " + ports);
    }
  }

  /**
   * Only a running event loop answers an SSLRequest, and a draining appliance has closed the port.
   */
  private static boolean answers(int port) {
    try (Socket socket = new Socket()) {
      socket.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), TIMEOUT_MS);
      socket.setSoTimeout(TIMEOUT_MS);
      socket.getOutputStream().write(ByteBuffer.allocate(8).putInt(8).putInt(Opening.SSL).array());
      return socket.getInputStream().read() > 0;
    } catch (IOException | IllegalArgumentException silent) {
      return false;
    }
  }
}
