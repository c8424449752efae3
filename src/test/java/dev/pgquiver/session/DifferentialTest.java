package dev.pgquiver.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.closing;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Three clients send seeded random messages to PostgreSQL, then the same through a pool of two. The
 * replies must be equal. {@code -Dseeds=2000} runs longer.
 */
class DifferentialTest {
  private static final int CLIENTS = 3;
  private static final int STEPS = 60;
  private static final List<String> NAMES = List.of("", "", "a", "b", "c");
  private static final List<String> PLAIN =
      List.of(
          "SELECT 1",
          "SELECT 1/0",
          "SELEC",
          "",
          "SELECT * FROM item ORDER BY n",
          "SELECT * FROM item ORDER BY n",
          "INSERT INTO item (n) VALUES (1)",
          "DELETE FROM item",
          "SELECT * FROM nowhere",
          "SELECT generate_series(1, 4)",
          "COPY item TO STDOUT",
          "BEGIN",
          "BEGIN",
          "START TRANSACTION ISOLATION LEVEL REPEATABLE READ",
          "COMMIT",
          "COMMIT",
          "ROLLBACK",
          "ROLLBACK",
          "SAVEPOINT s",
          "ROLLBACK TO s",
          "COMMIT AND CHAIN",
          "SET work_mem = '5MB'",
          "SET LOCAL work_mem = '6MB'",
          "RESET work_mem",
          "SET work_mem TO DEFAULT",
          "RESET ALL",
          "SET app.x = 'one'",
          "SELECT set_config('app.x', 'two', false)",
          "RESET app.x",
          "SET TIME ZONE 'Asia/Tokyo'",
          "SET LOCAL timezone = 'Europe/Oslo'",
          "RESET timezone",
          "SET application_name = renamed",
          "SET ROLE pg_read_all_data",
          "RESET ROLE",
          "SET SESSION AUTHORIZATION pg_monitor",
          "RESET SESSION AUTHORIZATION",
          "SET default_transaction_read_only = on",
          "DO $$BEGIN SET app.x = 'three'; SET work_mem = '8MB'; END$$",
          "DISCARD ALL",
          "DEALLOCATE a",
          "DEALLOCATE ALL",
          "LISTEN news",
          "UNLISTEN news",
          "UNLISTEN *");
  private static final List<String> PINNING =
      List.of(
          "SELECT pg_advisory_lock(1)",
          "SELECT pg_advisory_unlock(1)",
          "CREATE TEMP TABLE mine AS SELECT 1",
          "SELECT * FROM mine",
          "DROP TABLE mine",
          "DECLARE held CURSOR WITH HOLD FOR SELECT generate_series(1, 9)",
          "FETCH 2 FROM held",
          "CLOSE held",
          "PREPARE b AS SELECT 7",
          "PREPARE d AS SELECT 8",
          "EXECUTE d",
          "DEALLOCATE d");
  private static final String STATE =
      "SELECT current_setting('work_mem'), coalesce(current_setting('app.x', true), ''),"
          + " current_setting('timezone'), current_setting('search_path'),"
          + " current_setting('transaction_read_only'), current_user, session_user";

  private record Turn(int client, List<byte[]> messages, String shown) {}

  private static Rig rig;

  @BeforeAll
  static void start() {
    rig = new Rig().pool(2, "'maxPreparedStatements':3");
  }

  @AfterAll
  static void stop() {
    rig.close();
  }

  static LongStream seeds() {
    return LongStream.range(Long.getLong("firstSeed", 0), Long.getLong("seeds", 80));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void pooledRepliesEqualDirectOnes(long seed) {
    Random random = new Random(seed);
    List<Turn> turns = new ArrayList<>();
    List<String> wanted = new ArrayList<>();
    List<RawClient> direct = connect(Postgres.PORT, rig.database);
    for (int step = 0; step < STEPS; step++) {
      // The first client may be pinned, so only one of the others can be in a transaction.
      int other =
          direct.get(1).transactionStatus != 'I'
              ? 1
              : direct.get(2).transactionStatus != 'I' ? 2 : 1 + random.nextInt(2);
      turns.add(invent(random, random.nextInt(3) == 0 ? 0 : other));
      wanted.add(play(direct, turns.get(step)));
    }
    finish(direct);
    List<RawClient> pooled = connect(rig.port(Rig.Way.values()[(int) (seed % 2)]), "shop");
    try {
      for (int step = 0; step < STEPS; step++) {
        int client = turns.get(step).client;
        String history =
            IntStream.rangeClosed(0, step)
                .filter(i -> turns.get(i).client == client)
                .mapToObj(i -> turns.get(i).shown + " => " + wanted.get(i).replaceAll(" \\{.*", ""))
                .collect(joining("\n"));
        assertThat(play(pooled, turns.get(step)))
            .as("seed %d, client %d%n%s", seed, client, history)
            .isEqualTo(wanted.get(step));
      }
    } finally {
      finish(pooled);
    }
  }

  private static List<RawClient> connect(int port, String database) {
    return IntStream.range(0, CLIENTS)
        .mapToObj(
            i -> {
              assertThat(
                      rig.direct(
                          "DROP SCHEMA IF EXISTS s%1$d CASCADE; CREATE SCHEMA s%1$d; CREATE TABLE s%1$d.item (n int UNIQUE)"
                              .formatted(i)))
                  .isEmpty();
              return Postgres.connect(
                  port,
                  database,
                  "options",
                  "-c search_path=s" + i + (i == 1 ? " -c work_mem=3MB -c app.x=start" : ""),
                  "TimeZone",
                  i == 2 ? "America/Lima" : "UTC");
            })
        .toList();
  }

  private static void finish(List<RawClient> clients) {
    clients.forEach(RawClient::close);
    Attempt.eventually(
        () ->
            assertThat(rig.direct("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"))
                .isEqualTo("0"));
  }

  private static String play(List<RawClient> clients, Turn turn) {
    RawClient client = clients.get(turn.client);

    client.send(turn.messages.toArray(byte[][]::new));
    List<String> replies = new ArrayList<>();
    long due =
        turn.messages.stream().filter(message -> message[0] == 'S' || message[0] == 'Q').count();
    try {
      for (long i = 0; i < due; i++) {
        replies.addAll(client.until('Z'));
      }
    } catch (IllegalStateException lost) {
      replies.add(lost + " after " + client.lastError);
    }
    return replies + " " + client.status;
  }

  private static Turn invent(Random random, int client) {
    Turn turn = new Turn(client, new ArrayList<>(), "");
    StringBuilder shown = new StringBuilder();
    BiConsumer<String, byte[]> add =
        (words, bytes) -> {
          shown.append(words).append(" / ");
          turn.messages.add(bytes);
        };
    Supplier<String> statement =
        () ->
            random.nextInt(5) == 0
                ? STATE
                : pick(random, client == 0 && random.nextInt(4) == 0 ? PINNING : PLAIN);
    for (int batches = random.nextInt(4) == 0 ? 2 + random.nextInt(2) : 1; batches > 0; batches--) {
      if (random.nextBoolean()) {
        String sql =
            random.nextInt(4) == 0
                ? statement.get() + "; " + statement.get() + "; " + statement.get()
                : statement.get();
        add.accept("Query " + sql.replace(STATE, "STATE"), query(sql));
        continue;
      }
      for (int parts = 1 + random.nextInt(3); parts > 0; parts--) {
        String name = pick(random, NAMES);
        int kind = random.nextInt(10);
        if (kind < 5) {
          String sql = statement.get();
          add.accept("Parse '" + name + "' " + sql.replace(STATE, "STATE"), parse(name, sql));
        }
        if (kind >= 2 && kind < 8) {
          add.accept("Run '" + name + "'", bindAndRun(name));
        } else if (kind == 8) {
          add.accept("Describe '" + name + "'", describe(name));
        } else if (kind == 9) {
          add.accept("Close '" + name + "'", closing(name));
        }
      }
      add.accept("Sync", SYNC);
    }
    return new Turn(client, turn.messages, shown.toString());
  }

  private static String pick(Random random, List<String> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
