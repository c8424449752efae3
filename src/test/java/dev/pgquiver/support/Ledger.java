package dev.pgquiver.support;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/**
 * Clients that insert unique numbers in transactions, and remember which commits were acknowledged.
 */
public final class Ledger {
  public static final String TABLE = "CREATE TABLE ledger (n int)";

  public final Set<Integer> acknowledged = ConcurrentHashMap.newKeySet();
  public final List<String> failures = new CopyOnWriteArrayList<>();
  private final AtomicInteger numbers = new AtomicInteger();
  private final List<CompletableFuture<Void>> writers;
  private volatile boolean stopped;

  public Ledger(int clients, int port) {
    this(clients, port, 0);
  }

  /** Its numbers come after {@code last}, so that several can share the table. */
  public Ledger(int clients, int port, int last) {
    numbers.set(last);
    writers =
        IntStream.range(0, clients)
            .mapToObj(
                client ->
                    Attempt.<Void>inBackground(
                        () -> {
                          while (!stopped) {
                            write(port, "client" + client);
                          }
                          return null;
                        }))
            .toList();
  }

  /** Each client keeps a setting and a prepared statement, which must outlive whatever happens. */
  private void write(int port, String name) throws InterruptedException {
    try (RawClient client = Postgres.connect(port, "shop")) {
      client.sql("SET app.name = " + name);
      client.ask(
          parse("add", "INSERT INTO ledger VALUES ($1) RETURNING current_setting('app.name')"),
          SYNC);
      while (!stopped) {
        int number = numbers.incrementAndGet();
        List<Object> replies =
            List.of(
                client.sql("BEGIN"),
                client.ask(bindAndRun("add", "" + number), SYNC),
                client.sql("COMMIT"));
        if (!replies
            .toString()
            .equals("[[C BEGIN, Z T], [2, D " + name + ", C INSERT 0 1, Z T], [C COMMIT, Z I]]")) {
          throw new IllegalStateException(replies + " " + client.lastError);
        }
        acknowledged.add(number);
        Thread.sleep(5);
      }
    } catch (RuntimeException failure) {
      failures.add(failure.toString());
      Thread.sleep(50);
    }
  }

  public void awaitProgress() {
    int before = acknowledged.size();
    Attempt.eventually(
        () ->
            assertThat(acknowledged.size())
                .as("commits; failures: %s", failures)
                .isGreaterThan(before + 100));
  }

  /** Stops, and checks that the server has each acknowledged commit, and nothing twice. */
  public void stopAndAudit(int port, String... databases) {
    stopped = true;
    writers.forEach(CompletableFuture::join);
    List<Integer> stored = new ArrayList<>();
    for (String database : databases) {
      try (RawClient auditor = Postgres.connect(port, database)) {
        auditor.sql("SELECT n FROM ledger").stream()
            .filter(reply -> reply.startsWith("D "))
            .forEach(row -> stored.add(Integer.valueOf(row.substring(2))));
      }
    }
    Set<Integer> distinct = new HashSet<>(stored);
    assertThat(stored.size() - distinct.size()).as("repeated").isZero();
    assertThat(acknowledged.stream().filter(number -> !distinct.contains(number)).count())
        .as("lost")
        .isZero();
  }
}
