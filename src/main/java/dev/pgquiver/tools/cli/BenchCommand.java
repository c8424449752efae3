package dev.pgquiver.tools.cli;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.tools.bench.Generator;
import dev.pgquiver.tools.bench.Plan;
import dev.pgquiver.tools.bench.Report;
import dev.pgquiver.tools.bench.Results;
import dev.pgquiver.tools.bench.Schedule;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "bench",
    description =
        "Send open-loop load to any pooler, over QUIC or TCP. The password comes from PGPASSWORD.",
    showDefaultValues = true,
    sortOptions = false)
final class BenchCommand implements Callable<Integer> {
  private static final int MAX_CLIENTS = 1_000_000;
  private static final int MAX_RATE = 10_000_000;

  @Option(
      names = "--server",
      required = true,
      paramLabel = "HOST:PORT",
      showDefaultValue = CommandLine.Help.Visibility.NEVER)
  HostPort server = new HostPort("", 0);

  @Option(names = "--connections", paramLabel = "N", description = "TCP or QUIC connections.")
  int connections = 10;

  @Option(
      names = "--streams",
      paramLabel = "N",
      description = "Use QUIC, with so many clients on each connection.")
  int streams;

  @Option(
      names = "--edge",
      description =
          "Use QUIC and the edge's protocol, as the JDBC socket factory does. --connections then"
              + " counts clients.")
  boolean edge;

  @Option(names = "--ca", paramLabel = "FILE", description = "The certificate to trust over QUIC.")
  @Nullable Path ca;

  @Option(names = "--tls", description = "Use TLS over TCP, as sslmode=require does.")
  boolean tls;

  @Option(names = "--user", defaultValue = "${env:PGUSER:-postgres}")
  String user = "";

  @Option(names = "--database", defaultValue = "${env:PGDATABASE:-postgres}")
  String database = "";

  @Option(names = "--query")
  String query = "SELECT trunc(random() * 100) AS value FROM generate_series(1, 10)";

  @Option(names = "--protocol", description = "simple, extended, or prepare for two round trips.")
  Plan.Protocol protocol = Plan.Protocol.SIMPLE;

  @Option(names = "--reconnect", description = "Log in anew for each query.")
  boolean reconnect;

  @Option(names = "--rate", paramLabel = "N", description = "Queries a second.")
  double rate = 100;

  @Option(
      names = "--ramp-to",
      paramLabel = "N",
      description = "The rate at the end, if it differs.")
  @Nullable Double rampTo;

  @Option(
      names = "--burst-ms",
      paramLabel = "MS",
      description = "Make each such interval's queries due at its start.")
  int burstMs;

  @Option(names = "--seconds", paramLabel = "N")
  int seconds = 10;

  @Option(
      names = "--drain-seconds",
      paramLabel = "N",
      description = "How long a backlog may take after the end.")
  int drainSeconds = 10;

  @Option(
      names = "--out",
      paramLabel = "PREFIX",
      description = "Write PREFIX.csv, PREFIX.hgrm and PREFIX.html.")
  @Nullable String out;

  @Override
  public Integer call() {
    double last = requireNonNullElse(rampTo, rate);
    require(
        connections >= 1
            && streams >= 0
            && (long) connections * Math.max(1, streams) <= MAX_CLIENTS,
        "--connections and --streams must make 1 to " + MAX_CLIENTS + " clients");
    require(
        Math.min(rate, last) > 0 && Math.max(rate, last) <= MAX_RATE,
        "--rate and --ramp-to must be above 0 and at most " + MAX_RATE);
    require(
        seconds >= 1 && seconds <= 86_400 && drainSeconds >= 0 && burstMs >= 0,
        "--seconds must be from 1 to 86400, and --drain-seconds and --burst-ms not negative");
    require(
        !reconnect || streams == 0,
        "--reconnect does not work with --streams; to measure logins over QUIC, use --edge");
    require(
        !edge || (streams == 0 && !tls),
        "--edge opens its own streams, always encrypted; leave out --streams and --tls");
    require(
        out == null
            || Files.isDirectory(Path.of(out + ".csv").toAbsolutePath().resolveSibling(".")),
        "the directory of --out does not exist; create it");
    Launch.useJdkLogging();
    Inlining.limit();
    Plan plan =
        new Plan(
            server,
            connections,
            streams,
            edge,
            tls,
            ca,
            user,
            System.getenv().getOrDefault("PGPASSWORD", ""),
            database,
            query,
            protocol,
            reconnect,
            new Schedule(rate, last, seconds, burstMs),
            drainSeconds);
    System.out.println(plan);
    // A signal ends the run early, and what was measured is still reported.
    CompletableFuture<Boolean> stop = new CompletableFuture<>();
    CompletableFuture<Boolean> reported = new CompletableFuture<>();
    Runtime.getRuntime()
        .addShutdownHook(
            new Thread(
                () -> {
                  stop.complete(true);
                  reported.join();
                }));
    try {
      Results results = Generator.run(plan, System.out::println, stop);
      if (out != null) {
        Report.write(out, plan, results);
      }
      System.out.println(results.summary());
      return results.errors() == 0 ? 0 : 1;
    } finally {
      reported.complete(true);
    }
  }

  private static void require(boolean holds, String message) {
    if (!holds) {
      throw new SetupException(message);
    }
  }
}
