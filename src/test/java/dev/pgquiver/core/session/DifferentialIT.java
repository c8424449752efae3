package dev.pgquiver.core.session;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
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
class DifferentialIT {
  private static final int CLIENTS = 3;
  private static final int STEPS = 60;
  private static Rig rig;

  @BeforeAll
  static void start() {
    rig = new Rig().pool(2, "'maxPreparedStatements':3");
    assertThat(rig.direct(RandomTurn.FUNCTIONS)).isEmpty();
  }

  @AfterAll
  static void stop() {
    long answered = rig.edge == null ? -1 : rig.edge.counters().earlyAnswers.sum();
    rig.close();
    assertThat(answered).as("batches that the edge answered").isNotZero();
  }

  static LongStream seeds() {
    return LongStream.range(Long.getLong("firstSeed", 0), Long.getLong("seeds", 80));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void pooledRepliesEqualDirectOnes(long seed) {
    Random random = new Random(seed);
    List<List<RandomTurn>> steps = new ArrayList<>();
    Map<RandomTurn, String> wanted = new LinkedHashMap<>();
    List<RawClient> direct = connect(Postgres.PORT, rig.database);
    for (int step = 0; step < STEPS; step++) {
      // The first client may be pinned, so only one of the others can be in a transaction.
      int other =
          direct.get(1).transactionStatus != 'I'
              ? 1
              : direct.get(2).transactionStatus != 'I' ? 2 : 1 + random.nextInt(2);
      List<Integer> clients =
          List.of(List.of(0), List.of(other), List.of(other), List.of(0, other))
              .get(random.nextInt(4));
      steps.add(clients.stream().map(client -> new RandomTurn(random, client)).toList());
      wanted.putAll(play(direct, steps.get(step)));
    }
    finish(direct);

    List<RawClient> pooled = connect(rig.port(Rig.Way.values()[(int) (seed % 2)]), "shop");
    Map<Integer, String> histories = new HashMap<>();
    try {
      for (List<RandomTurn> step : steps) {
        play(pooled, step)
            .forEach(
                (turn, replies) -> {
                  String line = "\n" + turn + " => " + wanted.get(turn).replaceAll(" \\{.*", "");
                  assertThat(replies)
                      .as(
                          "seed %d, client %d%s",
                          seed, turn.client, histories.merge(turn.client, line, String::concat))
                      .isEqualTo(wanted.get(turn));
                });
      }
    } finally {
      finish(pooled);
    }
  }

  private static List<RawClient> connect(int port, String database) {
    return IntStream.range(0, CLIENTS)
        .mapToObj(
            i -> {
              assertThat(rig.direct(RandomTurn.schemaOf(i))).isEmpty();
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

  /** All of a step's turns are sent before any reply is read, so that they overlap. */
  private static Map<RandomTurn, String> play(List<RawClient> clients, List<RandomTurn> step) {
    step.forEach(turn -> clients.get(turn.client).send(turn.messages.toArray(byte[][]::new)));
    Map<RandomTurn, String> seen = new LinkedHashMap<>();
    for (RandomTurn turn : step) {
      RawClient client = clients.get(turn.client);
      List<String> replies = new ArrayList<>();
      try {
        for (long due = turn.batches(); due > 0; due--) {
          replies.addAll(client.until('Z'));
        }
      } catch (IllegalStateException lost) {
        replies.add(lost + " after " + client.lastError);
      }
      // A statement that has become invalid may fail before its parameters are described.
      seen.put(
          turn, replies.toString().replaceAll("\\bt( [^,]*)?, E ", "E ") + " " + client.status);
    }
    return seen;
  }
}
