package dev.pgquiver.support;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.engine.ClientState;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.EngineSettings;
import dev.pgquiver.appliance.engine.LivePools;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.usage.HiddenKeys;
import dev.pgquiver.core.config.AddressRange;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.config.SecretFiles;
import dev.pgquiver.core.config.ServerConfig;
import dev.pgquiver.edge.Edge;
import dev.pgquiver.edge.tunnel.Connector;
import dev.pgquiver.transport.HostPort;
import dev.pgquiver.transport.tls.ClientTls;
import dev.pgquiver.transport.tls.ServerTls;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.util.FileSystemUtils;

/**
 * An engine with four loops, or as many as {@code -Dloops} says, and a database of its own, in this
 * process. Closing fails if an error was logged.
 */
public final class Rig implements AutoCloseable {
  public enum Way {
    TCP,
    EDGE
  }

  private static final int LOOPS = Integer.getInteger("loops", 4);

  public final String database = Postgres.newDatabase();
  public final Path directory = Attempt.get(() -> Files.createTempDirectory("pgquiver-test"));
  public final List<String> notices = new CopyOnWriteArrayList<>();
  public final Notes journal = new Notes();
  public Engine engine;
  public Edge edge;
  private final Deque<AutoCloseable> owned = new ConcurrentLinkedDeque<>();
  private int edgePort;

  private final long memoryBudget;

  public Rig() {
    this(256);
  }

  /** Its engines and edges get so much each. */
  public Rig(int memoryBudgetMb) {
    memoryBudget = (long) memoryBudgetMb << 20;
    engine = newEngine(tls(null), Limits.DEFAULT, List.of());
  }

  public ServerTls.Source tls(Path clientCa) {
    return new ServerTls.Source(
        directory, List.of("localhost", "127.0.0.1"), null, null, clientCa, null);
  }

  public Engine newEngine(ServerTls.Source tls, Limits limits, List<AddressRange> proxies) {
    Engine started =
        own(
            new Engine(
                new EngineSettings(
                    "appliance" + owned.size(),
                    "127.0.0.1",
                    0,
                    0,
                    LOOPS,
                    tls,
                    new byte[32],
                    new HiddenKeys(new byte[32]),
                    limits,
                    memoryBudget,
                    proxies,
                    new SecretFiles(List.of(directory))),
                journal));
    started.start();
    return started;
  }

  public <T extends AutoCloseable> T own(T resource) {
    owned.push(resource);
    return resource;
  }

  /** Makes or replaces the pool {@code shop}. */
  public Rig pool(int size, String more) {
    engine.apply(engine.config().withPool("shop", Postgres.pool(database, size, more)));
    return this;
  }

  /**
   * Replaces the configuration with the wildcard pool, and a budget for its server unless that is
   * 0.
   */
  public Rig wildcard(int size, String more, int budget) {
    engine.apply(
        new Config(
            Map.of("*", Postgres.pool(database, size, more)),
            List.of(),
            List.of(),
            List.of(),
            List.of(),
            budget == 0
                ? List.of()
                : List.of(new ServerConfig("127.0.0.1", Postgres.PORT, budget))));
    return this;
  }

  /** Makes a role whose password is p and whose name is this rig's own, and returns that name. */
  public String role(String suffix, String options) {
    assertThat(direct("CREATE ROLE " + database + suffix + " LOGIN PASSWORD 'p' " + options))
        .isEmpty();
    return database + suffix;
  }

  /** Writes a file that its engines may read. */
  public Path file(String name, String text) {
    return Attempt.get(() -> Files.writeString(directory.resolve(name), text));
  }

  /** Pauses pools, and waits for their running transactions. */
  public void pause(List<String> pools, Duration limit) {
    engine.controls().pause(pools);
    engine.controls().awaitPaused(pools, limit);
  }

  /** Closes the connections of paused pools. */
  public void release(List<String> pools) {
    engine.controls().release(pools);
    engine.controls().awaitReleased(pools);
  }

  public Pool pool() {
    return LivePools.named(engine, "shop");
  }

  public ClientTls trust() {
    return new ClientTls(directory.resolve("ca.crt"), null, null);
  }

  /** Starts an edge to these UDP ports, and returns its own. */
  public int newEdge(ClientTls tls, int fallbackPort, int... quicPorts) {
    edge =
        own(
            new Edge(
                new Connector.Settings(
                    Arrays.stream(quicPorts)
                        .mapToObj(port -> new HostPort("127.0.0.1", port))
                        .toList(),
                    tls,
                    fallbackPort,
                    1,
                    memoryBudget,
                    "a test",
                    "near"),
                notices::add));
    return edge.listen(new HostPort("127.0.0.1", 0));
  }

  public synchronized int port(Way way) {
    if (way == Way.EDGE && edgePort == 0) {
      edgePort = newEdge(trust(), 0, engine.quicPort());
    }
    return way == Way.EDGE ? edgePort : engine.tcpPort();
  }

  public RawClient connect(int port, String... parameters) {
    return own(Postgres.connect(port, "shop", parameters));
  }

  public RawClient connect(String... parameters) {
    return connect(engine.tcpPort(), parameters);
  }

  public RawClient logIn(Way way, String user, String password) {
    return own(RawClient.open(port(way))).logIn(user, password, "shop");
  }

  /** A client that holds a server inside a transaction. */
  public RawClient holder() {
    RawClient client = connect();
    assertThat(client.value("BEGIN; SELECT 1")).isEqualTo("1");
    return client;
  }

  public String direct(String sql) {
    return Postgres.value(Postgres.PORT, database, sql);
  }

  public int serverConnections() {
    return Integer.parseInt(
        direct(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <>"
                + " pg_backend_pid() AND backend_type = 'client backend'"));
  }

  public void awaitRunning(String queryPart) {
    Attempt.eventually(
        () ->
            assertThat(
                    direct(
                        "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND pid <>"
                            + " pg_backend_pid() AND datname = current_database() AND query LIKE '%"
                            + queryPart
                            + "%'"))
                .isNotEqualTo("0"));
  }

  public void awaitWaiting(int count) {
    Attempt.eventually(
        () ->
            assertThat(engine.sessions())
                .filteredOn(session -> session.state() == ClientState.WAITING)
                .hasSize(count));
  }

  @Override
  public void close() {
    while (!owned.isEmpty()) {
      Attempt.run(owned.pop()::close);
    }
    FileSystemUtils.deleteRecursively(directory.toFile());
    assertThat(LoggedErrors.take()).as("logged errors").isEmpty();
  }
}
