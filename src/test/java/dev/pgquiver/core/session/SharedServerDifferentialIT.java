package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.closing;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.parse;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Clients that share their statements' texts, their tables and their sequences take seeded turns,
 * with DDL between them. Each gets from a pool what it gets from PostgreSQL. {@code -Dseeds=2000}
 * runs longer.
 */
class SharedServerDifferentialIT {
  private static final int CLIENTS = 3;
  private static final int STEPS = 50;
  private static final String NO_VALUE = "E 55000";

  private static final String SCHEMA =
      """
      DROP SCHEMA IF EXISTS near, far CASCADE; CREATE SCHEMA near; CREATE SCHEMA far; SET search_path = far;
      CREATE TABLE place AS SELECT 'far' AS name; CREATE TABLE post (id serial); CREATE TABLE note (id serial);
      CREATE TABLE tag (n int); CREATE SEQUENCE unused CACHE %d;
      CREATE FUNCTION tenant() RETURNS text IMMUTABLE LANGUAGE sql AS $$SELECT current_setting('app.tenant')$$;
      CREATE FUNCTION visit() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 0; END'\
      """;

  private static final List<String> STATEMENTS =
      List.of(
          "TABLE place",
          "TABLE place",
          "SELECT tenant()",
          "SELECT visit()",
          "SELECT coalesce(current_setting('app.seen', true), '')",
          "INSERT INTO post DEFAULT VALUES",
          "INSERT INTO note DEFAULT VALUES",
          "INSERT INTO tag VALUES (1)",
          "SELECT lastval()",
          "SELECT currval('post_id_seq')",
          "SELECT currval('note_id_seq')");

  private static final List<String> MIGRATIONS =
      List.of(
          "CREATE TABLE IF NOT EXISTS near.place AS SELECT 'near' AS name",
          "DROP TABLE IF EXISTS near.place",
          "CREATE OR REPLACE FUNCTION far.visit() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 0;"
              + " END'",
          "CREATE OR REPLACE FUNCTION far.visit() RETURNS int LANGUAGE plpgsql AS $$BEGIN RETURN"
              + " length(set_config('app.seen', current_setting('app.tenant'), false)); END$$");

  private static Rig rig;

  /**
   * @param exact false where the value may have been left on another server
   */
  private record Outcome(String turn, String reply, boolean exact) {}

  @BeforeAll
  static void start() {
    rig = new Rig().pool(CLIENTS, "");
  }

  @AfterAll
  static void stop() {
    rig.close();
  }

  static LongStream seeds() {
    return LongStream.range(Long.getLong("firstSeed", 0), Long.getLong("seeds", 20));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void eachClientGetsPostgresOwnAnswer(long seed) {
    List<Outcome> direct = play(seed, Postgres.PORT, rig.database);
    List<Outcome> pooled = play(seed, rig.port(Rig.Way.values()[(int) (seed % 2)]), "shop");
    for (int step = 0; step < direct.size(); step++) {
      Outcome wanted = direct.get(step);
      assertThat(pooled.get(step).reply())
          .as("seed %d after %s", seed, direct.subList(0, step + 1))
          .isIn(wanted.reply(), wanted.exact() ? wanted.reply() : NO_VALUE);
    }
  }

  private static List<Outcome> play(long seed, int port, String database) {
    Random random = new Random(seed);
    // Through the pool, so that it knows at once whether a sequence has a cache.
    assertThat(Postgres.value(port, database, SCHEMA.formatted(seed % 4 < 2 ? 1 : 20))).isEmpty();
    List<RawClient> clients =
        IntStream.range(0, CLIENTS)
            .mapToObj(
                n ->
                    Postgres.connect(
                        port, database, "search_path", "near,far", "app.tenant", "t" + n))
            .toList();
    List<Outcome> outcomes = new ArrayList<>();
    for (int step = 0; step < STEPS; step++) {
      int number = random.nextInt(CLIENTS);
      RawClient client = clients.get(number);
      if (random.nextInt(6) == 0) {
        String migration = MIGRATIONS.get(random.nextInt(MIGRATIONS.size()));
        outcomes.add(
            new Outcome(
                migration,
                random.nextBoolean() ? client.value(migration) : rig.direct(migration),
                true));
        continue;
      }
      boolean inBlock = random.nextBoolean();
      Set<String> advanced = new HashSet<>();
      client.sql(inBlock ? "BEGIN" : "");
      for (int left = 1 + random.nextInt(4); left > 0 && client.transactionStatus != 'E'; left--) {
        String sql = STATEMENTS.get(random.nextInt(STATEMENTS.size()));
        boolean asks = sql.contains("val(");
        boolean exact =
            !asks
                || advanced.stream()
                    .anyMatch(table -> sql.contains(table) || sql.contains("lastval"));
        // A savepoint keeps the transaction going whichever answer is given.
        client.sql(inBlock && asks ? "SAVEPOINT s" : "");
        outcomes.add(
            new Outcome(
                number + (inBlock ? " in a block: " : ": ") + sql,
                run(client, sql, random.nextBoolean()),
                exact));
        client.sql(inBlock && asks ? "ROLLBACK TO s" : "");
        if (inBlock && sql.endsWith("DEFAULT VALUES")) {
          advanced.add(sql.split(" ")[2]);
        }
      }
      client.sql(inBlock ? "COMMIT" : "");
    }
    clients.forEach(RawClient::close);
    return outcomes;
  }

  private static String run(RawClient client, String sql, boolean prepared) {
    if (!prepared) {
      return client.value(sql);
    }
    client.ask(closing("s"), parse("s", sql), describe("s"), SYNC);
    return client.ask(bindAndRun("s"), SYNC).stream()
        .filter(reply -> reply.matches("[DE] .*"))
        .findFirst()
        .orElse("")
        .replaceFirst("^D ", "");
  }
}
