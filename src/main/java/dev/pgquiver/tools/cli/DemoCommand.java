package dev.pgquiver.tools.cli;

import dev.pgquiver.admin.Appliance;
import dev.pgquiver.admin.store.AdminPassword;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.config.DatabaseUrl;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.edge.Edge;
import dev.pgquiver.edge.tunnel.Connector;
import dev.pgquiver.tools.demo.LocalPostgres;
import dev.pgquiver.tools.demo.SampleTraffic;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.SetupException;
import dev.pgquiver.transport.tls.ClientTls;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.apache.commons.io.FileUtils;
import picocli.CommandLine.Command;

@Command(
    name = "demo",
    description =
        "Run PostgreSQL, the appliance, an edge and sample traffic, with nothing to set up. Nothing"
            + " is kept.")
final class DemoCommand implements Runnable {
  private static final String DATABASE = "shop";

  private final Deque<Runnable> stops = new ConcurrentLinkedDeque<>();

  @Override
  public void run() {
    // From the first step on, so that an early Ctrl-C leaves no server behind.
    Runtime.getRuntime().addShutdownHook(new Thread(this::stop));
    try {
      start();
    } catch (IOException failure) {
      throw new SetupException("cannot start PostgreSQL: " + failure.getMessage(), failure);
    }
    Launch.runUntilSignal(this::stop);
  }

  private synchronized void start() throws IOException {
    String password = AdminPassword.generate();
    System.out.println("Starting PostgreSQL and the appliance...");
    LocalPostgres postgres = LocalPostgres.create(password);
    stops.push(postgres::close);
    Path data = Files.createTempDirectory("pgquiver-demo");
    stops.push(() -> FileUtils.deleteQuietly(data.toFile()));
    int web = LocalPostgres.freePort(8080);
    Appliance.Running appliance =
        Appliance.start(
            stops::push,
            "--pgquiver.data-dir=" + data,
            "--pgquiver.admin-password=" + password,
            "--pgquiver.listen-host=127.0.0.1",
            "--pgquiver.hostnames=localhost,127.0.0.1",
            "--pgquiver.tcp-port=" + LocalPostgres.freePort(6432),
            "--pgquiver.quic-port=" + LocalPostgres.freePort(6433),
            "--server.port=" + web,
            "--pgquiver.shutdown-timeout=1s",
            "--logging.level.dev.pgquiver=warn");
    stops.push(appliance::close);
    Engine engine = appliance.engine();
    Edge edge =
        new Edge(
            new Connector.Settings(
                List.of(new HostPort("127.0.0.1", engine.quicPort())),
                new ClientTls(data.resolve("tls/ca.crt"), null, null),
                engine.tcpPort(),
                1,
                MemoryBudget.defaultLimit(),
                "",
                "demo"),
            notice -> {});
    stops.push(edge::close);
    edge.offerTls(null, null, false);
    int edgePort = edge.listen(new HostPort("127.0.0.1", LocalPostgres.freePort(5433)));
    SampleTraffic traffic = new SampleTraffic(password);
    stops.push(traffic::close);
    traffic.run(postgres.port(), "postgres", "CREATE DATABASE " + DATABASE);
    traffic.run(postgres.port(), DATABASE, SampleTraffic.SCHEMA);
    String url =
        "postgresql://" + LocalPostgres.USER + ":" + password + "@127.0.0.1:%d/" + DATABASE;
    PoolConfig pool = DatabaseUrl.parse("", url.formatted(postgres.port())).toPool();
    appliance
        .configuration()
        .createPool(
            DATABASE,
            pool.with(
                pool.backends(),
                pool.users(),
                10,
                new PoolConfig.Cache(
                    PoolConfig.Cache.USUAL_PUBLICATION, LocalPostgres.USER, 1_000)),
            "demo");
    traffic.start(DATABASE, edgePort, engine.tcpPort());
    System.out.printf(
        "%n  Dashboard   http://127.0.0.1:%d%n  Login       admin / %s%n  Over QUIC   psql"
            + " %s%n%nCtrl-C stops all of it.%n",
        web, password, url.formatted(edgePort));
  }

  private synchronized void stop() {
    while (!stops.isEmpty()) {
      stops.pop().run();
    }
  }
}
