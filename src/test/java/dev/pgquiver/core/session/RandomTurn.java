package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.FLUSH;
import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bind;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.closing;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.execute;
import static dev.pgquiver.support.Messages.message;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** What one client sends at once: one batch or a few, with words for them. */
final class RandomTurn {
  /** What the statements need, beyond {@link #schemaOf} for each client. */
  static final String FUNCTIONS =
      """
      CREATE FUNCTION enter(t text) RETURNS text LANGUAGE plpgsql AS $$BEGIN RETURN set_config('app.x', t, false); END$$;
      CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT 2 * n'\
      """;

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
          "RELEASE s",
          "SELECT pg_advisory_unlock_all()",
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
          "SELECT public.enter('four')",
          "SELECT public.twice(2)",
          "DISCARD ALL",
          "DEALLOCATE a",
          "DEALLOCATE ALL",
          "LISTEN news",
          "UNLISTEN news",
          "UNLISTEN *");

  /** Few enough that an edge comes to know them. */
  private static final List<String> HABITS = List.of("SELECT * FROM item ORDER BY n", "SELECT 1");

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

  private static final List<String> WITH_PARAMETERS =
      List.of(
          "SELECT $1 || $2",
          "SELECT set_config($1, $2, false)",
          "SELECT set_config($1, $2, true)",
          "SELECT $1::text, public.enter($2)");
  private static final List<String> MIGRATIONS =
      List.of(
          "ALTER TABLE wide ADD note text",
          "ALTER TABLE wide DROP note",
          "ALTER TABLE wide ALTER n TYPE bigint",
          "ALTER TABLE wide ALTER n TYPE int");

  final int client;
  final List<byte[]> messages = new ArrayList<>();
  private final StringBuilder shown = new StringBuilder();
  private final Random random;

  RandomTurn(Random random, int client) {
    this.random = random;
    this.client = client;
    for (int batches = random.nextInt(4) == 0 ? 2 + random.nextInt(2) : 1; batches > 0; batches--) {
      if (random.nextInt(8) == 0) {
        String name = pick(NAMES);
        addParse(name, pick(HABITS));
        add("Describe '" + name + "'", describe(name));
        add("Sync", SYNC);
        continue;
      }
      if (random.nextBoolean()) {
        addQuery(random.nextInt(16));
        continue;
      }
      if (random.nextInt(6) == 0) {
        addParse("", "SELECT set_config('app.x', $1, false)");
        addRun("", pick(List.of("v1", "v2", "\0")));
        add("Sync", SYNC);
        continue;
      }
      for (int parts = 1 + random.nextInt(3); parts > 0; parts--) {
        addPart(pick(NAMES), random.nextInt(18));
      }
      add("Sync", SYNC);
    }
  }

  static String schemaOf(int client) {
    return "DROP SCHEMA IF EXISTS s%1$d CASCADE; CREATE SCHEMA s%1$d; CREATE TABLE s%1$d.item (n int UNIQUE); CREATE TABLE s%1$d.wide AS SELECT 1 AS n"
        .formatted(client);
  }

  private void addQuery(int kind) {
    String sql =
        kind == 0
            ? "COPY item FROM STDIN"
            : kind == 1
                ? pick(MIGRATIONS)
                : kind < 6 ? statement() + "; " + statement() + "; " + statement() : statement();
    add("Query " + sql, query(sql));
    if (kind == 0) {
      addCopyData();
    }
  }

  private void addCopyData() {
    String row = pick(List.of("2", "3", "x"));
    add("CopyData " + row, message('d', row + "\n"));
    boolean fails = random.nextInt(4) == 0;
    add(fails ? "CopyFail" : "CopyDone", fails ? message('f', "no\0") : message('c', ""));
  }

  private void addPart(String name, int kind) {
    switch (kind) {
      case 0, 1 -> addParse(name, statement());
      case 2, 3, 4 -> {
        addParse(name, statement());
        addRun(name);
      }
      case 5, 6, 7 -> addRun(name);
      case 8 -> add("Describe '" + name + "'", describe(name));
      case 9 -> add("Close '" + name + "'", closing(name));
      case 10 -> add("Flush", FLUSH);
      case 11 -> add("Bind portal to '" + name + "'", bind("portal", name));
      case 12 -> add("Execute portal", execute("portal", 2));
      case 13 -> {
        addAnew("p", pick(WITH_PARAMETERS));
        addRun("p", "app.x", "v" + random.nextInt(3));
      }
      case 14 -> addRun("p", pick(List.of("app.x", "work_mem")), "7MB");
      case 15 -> {
        addAnew("k", "COPY item FROM STDIN");
        addRun("k");
        addCopyData();
      }
      case 16 -> {
        addAnew("w", "SELECT * FROM wide");
        add("Describe 'w'", describe("w"));
      }
      default -> addRun("w");
    }
  }

  private void addAnew(String name, String sql) {
    add("Close '" + name + "'", closing(name));
    addParse(name, sql);
  }

  private void addParse(String name, String sql) {
    add("Parse '" + name + "' " + sql, parse(name, sql));
  }

  private void addRun(String name, String... values) {
    add(
        "Run '" + name + "'" + (values.length == 0 ? "" : List.of(values)),
        bindAndRun(name, values));
  }

  private void add(String words, byte[] bytes) {
    shown.append(words.replace(STATE, "STATE")).append(" / ");
    messages.add(bytes);
  }

  private String statement() {
    return random.nextInt(5) == 0
        ? STATE
        : pick(client == 0 && random.nextInt(4) == 0 ? PINNING : PLAIN);
  }

  private String pick(List<String> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  long batches() {
    return messages.stream().filter(message -> message[0] == 'S' || message[0] == 'Q').count();
  }

  @Override
  public String toString() {
    return shown.toString();
  }
}
