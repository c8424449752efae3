package dev.pgquiver.tools.cli;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.EdgeInfo;
import dev.pgquiver.edge.Edge;
import dev.pgquiver.edge.tunnel.Connector;
import dev.pgquiver.transport.HostName;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.CertifiedKey;
import dev.pgquiver.transport.tls.ClientTls;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "edge",
    description = "Run beside the application: plain Postgres in, QUIC streams out.",
    showDefaultValues = true,
    sortOptions = false)
final class EdgeCommand implements Runnable {

  @Option(
      names = "--server",
      required = true,
      paramLabel = "HOST:PORT",
      description = "An appliance's QUIC port. May be repeated.",
      showDefaultValue = CommandLine.Help.Visibility.NEVER)
  List<HostPort> servers = new ArrayList<>();

  @Option(
      names = "--ca",
      paramLabel = "FILE",
      description =
          "The appliance's tls/ca.crt. Without it, the JVM's own authorities are trusted.")
  @Nullable Path ca;

  @Option(names = "--listen", paramLabel = "HOST:PORT", description = "Where applications connect.")
  HostPort listen = new HostPort("127.0.0.1", 5433);

  enum Tls {
    OFFER,
    REQUIRE,
    OFF
  }

  @Option(
      names = "--tls",
      paramLabel = "MODE",
      description = "TLS for applications: offer, require or off.")
  Tls tls = Tls.OFFER;

  @Option(
      names = "--tls-cert",
      paramLabel = "FILE",
      description = "The certificate that applications see. By default, one that the edge makes.")
  @Nullable Path tlsCertificate;

  @Option(names = "--tls-key", paramLabel = "FILE", description = "Its key.")
  @Nullable Path tlsKey;

  @Option(
      names = "--socket",
      paramLabel = "PATH",
      description =
          "Also listen on a Unix socket: a file, or a directory as libpq's host names one.")
  @Nullable Path socket;

  @Option(
      names = "--metrics",
      paramLabel = "HOST:PORT",
      description = "Serve /health, /ready and /metrics over HTTP.")
  @Nullable HostPort metrics;

  @Option(
      names = "--cert",
      paramLabel = "FILE",
      description = "A client certificate, if the appliance requires one.")
  @Nullable Path certificate;

  @Option(names = "--key", paramLabel = "FILE", description = "Its key.")
  @Nullable Path key;

  @Option(
      names = "--fallback-port",
      paramLabel = "PORT",
      description = "The appliances' TCP port, for when UDP is blocked; 0 for none.")
  int fallbackPort = 6432;

  @Option(
      names = "--name",
      paramLabel = "NAME",
      description = "What operators see it as. By default, the host's name.")
  @Nullable String name;

  @Option(names = "--threads", paramLabel = "N", description = "Event loops.")
  int threads = 1;

  @Option(
      names = "--memory-budget",
      paramLabel = "MB",
      description = "What sessions may hold in all. By default, half of the heap's limit.",
      showDefaultValue = CommandLine.Help.Visibility.NEVER)
  int memoryBudgetMb = (int) Math.max(MemoryBudget.MIN_MB, MemoryBudget.defaultLimit() >> 20);

  @Option(
      names = "--cache-size",
      paramLabel = "MB",
      description =
          "The part of that for cached results; 0 for none. By default 64, or a quarter if that is"
              + " less.")
  @Nullable Integer cacheSizeMb;

  @Override
  public void run() {
    if (cacheSizeMb != null && (cacheSizeMb < 0 || cacheSizeMb > memoryBudgetMb / 2)) {
      throw new SetupException(
          "--cache-size must be from 0 to "
              + memoryBudgetMb / 2
              + ", which is half of --memory-budget");
    }
    if (threads < 1 || threads > 256 || fallbackPort < 0 || fallbackPort > 65_535) {
      throw new SetupException(
          "--threads must be from 1 to 256, and --fallback-port from 0 to 65535");
    }
    if (memoryBudgetMb < MemoryBudget.MIN_MB) {
      throw new SetupException("--memory-budget must be at least " + MemoryBudget.MIN_MB);
    }
    if (name != null && (name.isBlank() || !name.equals(EdgeInfo.printable(name)))) {
      throw new SetupException(
          "--name must be 1 to " + EdgeInfo.MAX_LENGTH + " printable ASCII characters");
    }
    if ((tlsCertificate == null) != (tlsKey == null) || (tlsKey != null && tls == Tls.OFF)) {
      throw new SetupException("--tls-cert and --tls-key go together, and not with --tls off");
    }
    Launch.useJdkLogging();
    Connector.Settings settings =
        new Connector.Settings(
            servers,
            new ClientTls(
                ca,
                certificate,
                key,
                certificate == null || key == null ? null : CertifiedKey.read(certificate, key)),
            fallbackPort,
            threads,
            (long) memoryBudgetMb << 20,
            place(),
            name != null ? name : HostName.orElse("edge"));
    Edge edge =
        new Edge(
            cacheSizeMb == null ? settings : settings.withCacheSize((long) cacheSizeMb << 20),
            EdgeCommand::say);
    if (tls != Tls.OFF) {
      edge.offerTls(tlsCertificate, tlsKey, tls == Tls.REQUIRE);
    }
    Footprint.keepSmall();
    int port = edge.listen(listen);
    if (socket != null) {
      edge.listen(Files.isDirectory(socket) ? socket.resolve(".s.PGSQL." + port) : socket);
    }
    if (metrics != null) {
      edge.serveStatus(metrics);
    }
    say("the edge listens on " + new HostPort(listen.host(), port));
    Inlining.limit();
    Launch.runUntilSignal(
        () -> {
          edge.drain(Duration.ofSeconds(10));
          edge.close();
        });
  }

  /** Only Linux tells enough to keep the edges behind one NAT apart, so elsewhere it is empty. */
  private String place() {
    try {
      return Files.readString(Path.of("/proc/sys/kernel/random/boot_id"))
          + HostName.orElse("")
          + "\n"
          + listen;
    } catch (IOException elsewhere) {
      return "";
    }
  }

  private static void say(String line) {
    System.out.println(Instant.now().truncatedTo(ChronoUnit.MILLIS) + " " + line);
  }
}
