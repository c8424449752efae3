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
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.RawClient;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LikeDirectIT extends Scenes {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "SET search_path = \"South West\", north",
        "set /* a */ SESSION schema 'north'",
        "SELECT pg_catalog.set_config('search_path', '', false)",
        "SET ROLE pg_monitor",
        "SET SESSION AUTHORIZATION pg_monitor",
        "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY, ISOLATION LEVEL SERIALIZABLE",
        "SET \"App\".tenant TO E'it\\'s é\\\\'",
        "SELECT set_config('app.' || 'tenant', 'joined', false)",
        "SELECT set_config(k, v, false) FROM (VALUES ('app.tenant', 'row')) t(k, v)",
        "DO $$BEGIN PERFORM set_config('app.tenant', 'block', false); SET search_path = north;"
            + " END$$",
        "DO $x$BEGIN EXECUTE 'SET app.tenant = dynamic'; END$x$",
        "UPDATE pg_settings SET setting = 'north' WHERE name = 'search_path'",
        "BEGIN; SET app.tenant = kept; SAVEPOINT s; SET app.tenant = undone; ROLLBACK TO s; COMMIT",
        "BEGIN; SET LOCAL search_path = north; COMMIT",
        "SET DateStyle = 'SQL, DMY'",
        "SELECT 'SET search_path = north' -- ; SET ROLE pg_monitor"
      })
  void aSettingFollowsItsClientAndReachesNoOther(String change) {
    String state =
        "SELECT current_setting('search_path'), current_user, session_user,"
            + " current_setting('transaction_isolation'), current_setting('transaction_read_only'),"
            + " coalesce(current_setting('app.tenant', true), ''), current_setting('DateStyle')";
    compare(
        stage -> {
          RawClient client = stage.connect();
          stage.play(client, change);
          stage.othersSee(state);
          stage.play(stage.connect("DateStyle", "ISO"), state);
          stage.moved(() -> client.sql(state));
          stage.see(client.status);
          stage.poolIsFree();
        });
  }

  @Test
  void aSettingNamedByAParameterFollowsItsClient() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          stage.see(
              client.ask(
                  parse("", "SELECT set_config($1, $2, false)"),
                  bindAndRun("", "app.user", "o'neil"),
                  SYNC));
          stage.othersSee("SELECT coalesce(current_setting('app.user', true), '')");
          stage.moved(() -> client.sql("SHOW app.user"));
          stage.poolIsFree();
        });
  }

  @Test
  void whatAStoredFunctionSetsFollowsItsCaller() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          stage.play(
              client,
              "CREATE FUNCTION enter(t text) RETURNS void LANGUAGE plpgsql AS $$BEGIN PERFORM"
                  + " set_config('app.inside', t, false); END$$",
              "SELECT enter('seven')");
          stage.othersSee("SELECT coalesce(current_setting('app.inside', true), '')");
          stage.moved(() -> client.sql("SHOW app.inside"));
          stage.poolIsFree();
        });
  }

  @Test
  void lastvalNeverGivesAnotherClientsValue() {
    compare(
        stage -> {
          stage.play(stage.connect(), "CREATE SEQUENCE numbers", "SELECT nextval('numbers')");
          stage.play(stage.connect(), "SELECT lastval()", "SELECT nextval('numbers')");
          stage.othersSee("SELECT currval('numbers')");
        });
  }

  @Test
  void resetReturnsToTheStartupValue() {
    compare(
        stage -> {
          RawClient client =
              stage.connect(
                  "options",
                  "-c statement_timeout=4321 --search-path=north,\\ public",
                  "application_name",
                  "o'neil\\; --",
                  "client_encoding",
                  "LATIN1");
          for (String reset :
              List.of(
                  "RESET search_path",
                  "RESET ALL",
                  "SET search_path TO DEFAULT",
                  "DISCARD ALL",
                  "BEGIN; RESET ALL; SHOW search_path; COMMIT")) {
            stage.play(client, "SET search_path = public", reset);
            stage.moved(
                () -> client.sql("SHOW search_path; SHOW statement_timeout; SELECT chr(233)"));
            stage.see(client.status);
          }
        });
  }

  @Test
  void wrongStartupOptionsFailTheLogin() {
    compare(
        stage ->
            stage.see(
                Attempt.refusal(() -> stage.connect("work_mem", "much")),
                Attempt.refusal(() -> stage.connect("options", "-c nothing=1"))));
  }

  @Test
  void aMigrationFailsOldStatementsAndNotNewOnes() {
    compare(
        stage -> {
          RawClient old = stage.connect();
          stage.see(old.ask(parse("s", "SELECT * FROM item"), SYNC));
          stage.moved(() -> old.ask(bindAndRun("s"), SYNC));
          stage.play(old, "ALTER TABLE item ADD note text");
          RawClient fresh = stage.connect();
          stage.see(fresh.ask(parse("s", "SELECT * FROM item"), describe("s"), SYNC));
          stage.moved(
              () -> List.of(fresh.ask(bindAndRun("s"), SYNC), old.ask(bindAndRun("s"), SYNC)));
          stage.see(old.ask(closing("s"), parse("s", "SELECT * FROM item"), bindAndRun("s"), SYNC));
        });
  }

  @Test
  void sqlCanExecuteAStatementOfTheProtocol() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          stage.see(client.ask(parse("s", "SELECT $1::int + 1"), SYNC));
          stage.moved(
              () ->
                  List.of(
                      client.sql("EXECUTE s (1)"),
                      client.ask(parse("", "EXECUTE s (2)"), bindAndRun(""), SYNC)));
          stage.poolIsFree();
          stage.othersSee("EXECUTE s (3)");
        });
  }

  @Test
  void oneTextMeansWhatEachClientsSettingsMakeOfIt() {
    compare(
        stage -> {
          List<RawClient> clients =
              List.of(
                  stage.connect("search_path", "north", "TimeZone", "Asia/Tokyo"),
                  stage.connect("search_path", "\"South West\"", "TimeZone", "UTC"));
          clients.forEach(
              client ->
                  client.ask(
                      parse(
                          "s", "SELECT n, extract(epoch FROM timestamptz '2020-01-01') FROM item"),
                      SYNC));
          stage.moved(
              () -> clients.stream().map(client -> client.ask(bindAndRun("s"), SYNC)).toList());
        });
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "SELECT pg_advisory_lock(7)|SELECT pg_try_advisory_xact_lock(7)|SELECT"
            + " pg_advisory_unlock(7)",
        "DO $$BEGIN PERFORM pg_advisory_lock(7); END$$|SELECT pg_try_advisory_xact_lock(7)|SELECT"
            + " pg_advisory_unlock_all()",
        "SELECT 1 AS n INTO TEMP mine|SELECT * FROM mine|DROP TABLE mine",
        "CREATE TABLE pg_temp.mine (n int)|SELECT * FROM mine|DISCARD TEMP",
        "DECLARE c CURSOR WITH HOLD FOR SELECT generate_series(1, 9)|FETCH 2 FROM c|CLOSE c",
        "PREPARE twice (int) AS SELECT $1 * 2|EXECUTE twice (4)|DEALLOCATE twice"
      })
  void whatCannotMovePinsUntilItIsGone(String take, String use, String giveUp) {
    compare(
        stage -> {
          RawClient client = stage.connect();
          stage.play(client, take);
          stage.othersSee(use);
          stage.moved(() -> client.sql(use));
          stage.play(client, giveUp);
          stage.poolIsFree();
          stage.play(client, take);
          client.close();
          stage.poolIsFree();
          stage.othersSee(
              use.startsWith("SELECT pg_try") ? "SELECT pg_advisory_xact_lock_shared(7)" : use);
        });
  }

  @ParameterizedTest
  @ValueSource(strings = {"DEALLOCATE ALL", "DEALLOCATE b"})
  void aNameThatOneQueryFreesAndPreparesAgainIsTaken(String free) {
    compare(
        stage -> {
          RawClient client = stage.connect();
          client.ask(parse("b", "SELECT 1"), SYNC);
          for (int round = 0; round < 2; round++) {
            stage.play(client, free + "; PREPARE b AS SELECT 7");
            stage.see(client.ask(parse("b", "SELECT 2"), SYNC));
            stage.moved(() -> client.ask(bindAndRun("b"), SYNC));
          }
        });
  }

  @Test
  void notificationsObeyTransactions() {
    compare(
        stage -> {
          RawClient listener = stage.connect();
          RawClient sender = stage.connect();
          stage.play(
              listener,
              "LISTEN news; NOTIFY news, 'own'",
              "BEGIN; LISTEN undone; UNLISTEN news; ROLLBACK",
              "LISTEN \"Mixed Case\"",
              "SELECT * FROM pg_listening_channels() ORDER BY 1",
              "NOTIFY news, 'own again'");
          stage.see(listener.notifications);
          stage.poolIsFree();
          stage.play(listener, "UNLISTEN news", "BEGIN");
          stage.play(
              sender,
              "NOTIFY news, 'unheard'",
              "NOTIFY undone",
              "SELECT pg_notify('Mixed Case', 'heard')");
          stage.play(listener, "SELECT 1");
          stage.see(listener.notifications);
          stage.play(listener, "COMMIT");
          Attempt.eventually(
              () ->
                  assertThat(listener.value("SELECT 1") + listener.notifications)
                      .contains("Mixed Case:heard"));
          stage.see(listener.notifications, sender.notifications);
        });
  }

  @Test
  void copyEndsInEveryWay() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          for (byte[] start :
              List.of(
                  query("COPY item FROM STDIN"),
                  Messages.join(parse("", "COPY item FROM STDIN"), bindAndRun(""), SYNC))) {
            for (byte[] end :
                List.of(
                    Messages.join(message('d', "1\n2\n"), message('c', "")),
                    message('f', "no\0"),
                    Messages.join(message('d', "x\n"), message('d', "3\n"), message('c', "")))) {
              stage.see(
                  client.send(start).until('G'),
                  start[0] == 'Q' ? client.ask(end) : client.ask(end, SYNC));
              stage.poolIsFree();
              stage.play(client, "COPY item TO STDOUT", "BEGIN", "TRUNCATE item", "COMMIT");
            }
          }
          stage.see(
              client.ask(
                  query("COPY item FROM STDIN; COPY item FROM STDIN"),
                  message('d', "1\n"),
                  message('c', ""),
                  message('d', "2\n"),
                  message('c', "")));
          stage.see(client.ask(parse("", "COPY nowhere FROM STDIN"), bindAndRun(""), SYNC));
        });
  }

  @Test
  void flushPortalsAndFunctionCallsPass() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          stage.see(
              client.send(parse("", "SELECT $1::text"), describe(""), FLUSH).until('T'),
              client.ask(bindAndRun("", "x"), SYNC));
          stage.see(
              client.sql("BEGIN"),
              client.ask(
                  parse("", "SELECT generate_series(1, 5)"), bind("p", ""), execute("p", 2), SYNC));
          stage.moved(() -> client.ask(execute("p", 2), SYNC));
          // 89 is version().
          stage.see(
              client.sql("COMMIT"),
              client.ask(message('F', "\0\0\0" + (char) 89 + "\0\0\0\0\0\0")));
          stage.see(
              client.ask(parse("", "SELEC"), query("SELECT 'skipped'"), SYNC),
              client.sql("BEGIN"),
              client.sql("END"));
          stage.poolIsFree();
        });
  }

  @Test
  void messagesMaySplitAtAnyByte() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          for (byte one :
              Messages.join(
                  query("BEGIN"),
                  parse("s", "SELECT $1::int + 1"),
                  bindAndRun("s", "1"),
                  SYNC,
                  query("COMMIT"))) {
            client.send(new byte[] {one});
            LockSupport.parkNanos(500_000);
          }
          stage.see(client.until('Z'), client.until('Z'), client.until('Z'));
        });
  }

  @Test
  void largeValuesAndStatementsPass() {
    String large = "0123456789".repeat(500_000);
    compare(
        stage -> {
          RawClient client = stage.connect();
          stage.see(
              client.ask(parse("s", "SELECT $1::text"), bindAndRun("s", large), SYNC),
              client.sql("SET work_mem = '9MB'; SELECT length('" + large + "')"));
          stage.see(client.ask(parse("big", "SELECT length('" + large + "')"), SYNC));
          stage.moved(
              () -> List.of(client.ask(bindAndRun("big"), SYNC), client.sql("SHOW work_mem")));
          stage.see(client.ask(closing("big"), SYNC));
          stage.poolIsFree();
        });
  }

  @Test
  void aLongPipelineIsAnsweredInOrder() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          byte[][] batches =
              IntStream.range(0, 3_000)
                  .mapToObj(
                      n ->
                          Messages.join(
                              parse("", "SELECT 6 / ($1::int % 100)"),
                              bindAndRun("", "" + n),
                              SYNC))
                  .toArray(byte[][]::new);
          Attempt.inBackground(() -> client.send(batches));
          for (int n = 0; n < batches.length; n++) {
            stage.see(client.until('Z'));
          }
        });
  }

  @Test
  void aVanishedClientIsRolledBackAndAPoliteOneIsNot() {
    compare(
        stage -> {
          RawClient vanishing = stage.connect();
          stage.play(vanishing, "BEGIN", "INSERT INTO item VALUES (1)");
          vanishing.close();
          stage.connect().send(query("INSERT INTO item VALUES (2)"), message('X', "")).close();
          RawClient other = stage.connect();
          stage.play(other, "INSERT INTO item VALUES (1)");
          Attempt.eventually(
              () -> assertThat(other.value("SELECT sum(n) FROM item")).isEqualTo("3"));
          stage.poolIsFree();
        });
  }

  @Test
  void cancelStopsItsOwnQueryAndNoOther() {
    compare(
        stage -> {
          RawClient client = stage.connect();
          RawClient other = stage.connect();
          client.send(query("SELECT pg_sleep(20)"));
          rig.awaitRunning("pg_sleep(20)");
          client.cancel();
          stage.see(client.until('Z'));
          for (int round = 0; round < 20; round++) {
            client.send(query("SELECT pg_sleep(0.001)"));
            other.send(query("SELECT pg_sleep(0.01)"));
            client.cancel();
            client.until('Z');
            stage.see(other.until('Z'), client.sql("SELECT pg_sleep(0.005)"));
          }
        });
  }

  @Test
  void replicationConnectionsPassThrough() {
    compare(
        stage ->
            stage.see(
                stage.connect("replication", "database").sql("IDENTIFY_SYSTEM").stream()
                    .filter(reply -> !reply.startsWith("D"))
                    .toList()));
  }
}
