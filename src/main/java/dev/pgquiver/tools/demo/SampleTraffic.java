package dev.pgquiver.tools.demo;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.tools.bench.WireClient;
import dev.pgquiver.transport.Loops;
import dev.pgquiver.transport.tcp.ChannelDuplex;
import dev.pgquiver.transport.tls.Handshake;
import io.netty.channel.EventLoop;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;

/** A few applications with different habits, so that the dashboard has something to show. */
public final class SampleTraffic implements AutoCloseable {
  /** Each client runs the statements in turn, for ever, with about so long a pause after each. */
  private record Application(
      String name, int clients, int pauseMs, boolean viaEdge, List<String> statements) {}

  public static final String SCHEMA =
      "CREATE TABLE product AS SELECT n AS id, 'product ' || n AS name, (n % 90 + 10) * 100 AS"
          + " price FROM generate_series(1, 1000) n; ALTER TABLE product ADD PRIMARY KEY (id);"
          + " CREATE TABLE purchase (id serial PRIMARY KEY, product int, made_at timestamptz"
          + " DEFAULT now()); CREATE PUBLICATION "
          + PoolConfig.Cache.USUAL_PUBLICATION
          + " FOR TABLE product";
  private static final List<Application> APPLICATIONS =
      List.of(
          new Application(
              "storefront",
              150,
              1_500,
              true,
              List.of(
                  "SELECT name, price FROM product WHERE id = (SELECT (random() * 999)::int + 1)",
                  "SELECT name, price FROM product ORDER BY price DESC, id LIMIT 10",
                  "SELECT count(*) FROM purchase WHERE made_at > now() - interval '1 minute'")),
          new Application(
              "checkout",
              6,
              400,
              true,
              List.of(
                  "BEGIN",
                  "INSERT INTO purchase (product) VALUES ((random() * 999)::int + 1)",
                  "COMMIT",
                  "SELECT max(id) FROM purchase",
                  "DELETE FROM purchase WHERE made_at < now() - interval '10 minutes'")),
          new Application(
              "reports",
              2,
              1_000,
              true,
              List.of(
                  "SET work_mem = '32MB'",
                  "SELECT pg_sleep(8), sum(price) FROM purchase JOIN product ON product.id ="
                      + " purchase.product")),
          new Application(
              "billing-worker",
              1,
              45_000,
              true,
              List.of(
                  "BEGIN; SELECT * FROM product WHERE id = 1 FOR SHARE",
                  "COMMIT; BEGIN; SELECT * FROM product WHERE id = 2 FOR SHARE",
                  "COMMIT")),
          new Application(
              "scheduler",
              1,
              5_000,
              true,
              List.of(
                  "SELECT pg_try_advisory_lock(42)",
                  "LISTEN jobs",
                  "SELECT count(*) FROM purchase")),
          new Application(
              "back-office",
              3,
              2_000,
              false,
              List.of(
                  "SELECT * FROM purchase ORDER BY id DESC LIMIT 20",
                  "UPDATE product SET price = price + 1 WHERE id = 3")));

  private final Loops loops = new Loops("pgquiver-demo", 1);
  private final EventLoop loop = loops.get(0);
  private final Credential credential;

  public SampleTraffic(String password) {
    credential = new Credential(LocalPostgres.USER, password, new byte[0]);
  }

  private CompletableFuture<WireClient> connect(int port, String database, String application) {
    return Handshake.of(
            Loops.connect(
                loop, new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 5_000))
        .thenComposeAsync(
            channel ->
                WireClient.logIn(
                    new ChannelDuplex(channel, MemoryBudget.UNLIMITED),
                    null,
                    credential,
                    database,
                    application),
            loop);
  }

  /** Runs one statement and waits for it. */
  public void run(int port, String database, String sql) {
    WireClient client = connect(port, database, "set-up").join();
    client.query(sql).join();
    client.close();
  }

  public void start(String database, int edgePort, int tcpPort) {
    for (Application application : APPLICATIONS) {
      for (int i = 0; i < application.clients; i++) {
        live(application, application.viaEdge ? edgePort : tcpPort, database);
      }
    }
  }

  /** A client that an operator ends comes back, as an application's would. */
  private void live(Application application, int port, String database) {
    Runnable later = () -> loop.schedule(() -> live(application, port, database), 5, SECONDS);
    connect(port, database, application.name)
        .whenComplete(
            (client, failure) -> {
              if (failure == null) {
                step(application, client, 0, later);
              } else {
                later.run();
              }
            });
  }

  private void step(Application application, WireClient client, int index, Runnable reconnect) {
    client
        .query(application.statements.get(index))
        .whenComplete(
            (done, failure) -> {
              long pause =
                  (long) (application.pauseMs * ThreadLocalRandom.current().nextDouble(0.5, 1.5));
              if (client.isOpen()) {
                loop.schedule(
                    () ->
                        step(
                            application,
                            client,
                            (index + 1) % application.statements.size(),
                            reconnect),
                    pause,
                    MILLISECONDS);
              } else {
                reconnect.run();
              }
            });
  }

  @Override
  public void close() {
    loops.close();
  }
}
