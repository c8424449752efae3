package dev.pgquiver.support;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.testcontainers.DockerClientFactory;
import org.testcontainers.postgresql.PostgreSQLContainer;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The PostgreSQL that tests share: in a container where Docker runs, else a local one. */
public final class Postgres {
  public static final String USER = LocalPostgres.USER;
  public static final String PASSWORD = "app-secret";

  /**
   * Tells one server connection from another, and unlike its pid does not tie it to the session.
   */
  public static final String SERVER =
      "SELECT backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid()";

  public static final int PORT = Attempt.get(Postgres::start);
  private static final AtomicInteger DATABASES = new AtomicInteger();

  private Postgres() {}

  private static int start() throws IOException {
    if (Boolean.getBoolean("withoutDatabase")) {
      throw new IllegalStateException(
          "mvn test runs without PostgreSQL: name this class …IT, and run it with mvn verify");
    }
    if (System.getenv("PG_BIN") == null && DockerClientFactory.instance().isDockerAvailable()) {
      PostgreSQLContainer container =
          new PostgreSQLContainer("postgres:18")
              .withUsername(USER)
              .withPassword(PASSWORD)
              .withCommand("postgres", "-c", "fsync=off", "-c", "wal_level=logical");
      container.start();
      return container.getFirstMappedPort();
    }
    LocalPostgres local = LocalPostgres.create(PASSWORD);
    Runtime.getRuntime().addShutdownHook(new Thread(local::close));
    return local.port();
  }

  public static RawClient connect(int port, String database, String... parameters) {
    return RawClient.open(port).logIn(USER, PASSWORD, database, parameters);
  }

  public static String value(int port, String database, String sql) {
    try (RawClient client = connect(port, database)) {
      return client.value(sql);
    }
  }

  /** Waits until one session of the database is inside pg_sleep, where a cancel finds it. */
  public static void awaitSleeper(int port, String database) {
    String sleepers =
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname ="
            + " current_database()";
    Attempt.eventually(() -> assertThat(value(port, database, sleepers)).isEqualTo("1"));
  }

  /** A URL that names a host for each port. */
  public static String url(String database, int... ports) {
    return "postgres://%s:%s@%s/%s"
        .formatted(
            USER,
            PASSWORD,
            IntStream.of(ports)
                .mapToObj(port -> "127.0.0.1:" + port)
                .collect(Collectors.joining(",")),
            database);
  }

  public static String newDatabase() {
    String name = "test" + DATABASES.incrementAndGet();
    assertThat(value(PORT, "postgres", "CREATE DATABASE " + name)).isEmpty();
    return name;
  }

  /**
   * A pool document. {@code more} is JSON fields, with single quotes, that add to or replace these.
   */
  public static PoolConfig pool(String database, int size, String more) {
    ObjectNode pool =
        (ObjectNode)
            json(
                "{'database':'%s','size':%d,'backends':[%s],'users':[{'name':'%s','password':'%s'}]}"
                    .formatted(database, size, backend("main", PORT, "primary"), USER, PASSWORD));
    return Documents.convert(pool.setAll((ObjectNode) json("{" + more + "}")), PoolConfig.class);
  }

  public static String backend(String name, int port, String role) {
    return "{'name':'%s','host':'127.0.0.1','port':%d,'role':'%s'}".formatted(name, port, role);
  }

  public static JsonNode json(String text) {
    return JsonMapper.shared().readTree(text.replace('\'', '"'));
  }
}
