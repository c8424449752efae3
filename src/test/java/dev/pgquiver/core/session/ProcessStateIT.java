package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import dev.pgquiver.core.protocol.CancelKey;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What PostgreSQL keeps for each process, a pooled session has for itself. */
class ProcessStateIT extends Scenes {
  @ParameterizedTest
  @ValueSource(strings = {"SELECT lastval()", "SELECT currval('post_id_seq')"})
  void theLastInsertIdCanBeReadAfterTheTransaction(String reading) {
    compare(
        stage -> {
          RawClient client = stage.connect();
          client.sql("CREATE TABLE post (id serial)");
          // The pool learns the habit.
          client.sql("INSERT INTO post DEFAULT VALUES");
          client.sql(reading);

          client.sql("INSERT INTO post DEFAULT VALUES");
          stage.whileBusy(2, others -> stage.play(client, reading));
          stage.poolIsFree();
        });
  }

  @ParameterizedTest
  @CsvSource({"cancel,true", "cancel,false", "terminate,true", "terminate,false"})
  void aSignalToThePidOfTheGreetingReachesThatSession(String signal, boolean simple) {
    compare(
        stage -> {
          RawClient slow = stage.connect();
          RawClient other = stage.connect();
          slow.send(query("INSERT INTO item SELECT 1 FROM pg_sleep(10)"));
          rig.awaitRunning("pg_sleep");
          String call = "SELECT pg_" + signal + "_backend(%s)";
          String pid = String.valueOf(slow.key.pid());
          stage.see(
              simple
                  ? other.sql(call.formatted(pid))
                  : other.ask(parse("", call.formatted("$1")), bindAndRun("", pid), SYNC));
          stage.see(slow.until('E'));
          stage.play(other, "TABLE item");
        });
  }

  @Test
  void aSignalNeedsPostgresPermission() {
    compare(
        stage -> {
          RawClient target = stage.connect();
          stage.play(
              stage.connect(),
              "SET ROLE pg_monitor",
              "SELECT pg_terminate_backend(" + target.key.pid() + ")");
          stage.play(target, "SELECT 'alive'");
        });
  }

  @Test
  void aNotificationCarriesItsSendersPid() {
    List<Object> seen =
        compare(
            stage -> {
              RawClient listener = stage.connect();
              RawClient sender = stage.connect();
              listener.sql("LISTEN news");
              sender.sql("NOTIFY news");
              Attempt.eventually(
                  () -> {
                    listener.sql("SELECT 1");
                    assertThat(listener.senders).isNotEmpty();
                  });
              stage.see(listener.senders.equals(List.of(sender.key.pid())));
            });
    assertThat(seen).containsExactly("true");
  }

  @Test
  void newDefaultsApplyToNewSessionsAndNoRoleIsNotTheDefaultRole() {
    compare(
        stage -> {
          RawClient admin = stage.connect();
          String alter = "ALTER ROLE CURRENT_USER IN DATABASE " + rig.database;
          admin.sql(alter + " SET role = pg_monitor");
          try {
            RawClient client = stage.connect();
            stage.play(client, "SELECT current_user", "SET ROLE NONE");
            stage.othersSee("SELECT current_user");
            stage.moved(() -> client.sql("SELECT current_user"));
          } finally {
            stage.play(admin, "SET ROLE NONE; " + alter + " RESET role");
          }
          stage.play(stage.connect(), "SELECT current_user");
        });
  }

  @Test
  void aSharedStatementHasItsOwnSchemasTypes() {
    compare(
        stage -> {
          List<RawClient> clients = List.of(stage.connect(), stage.connect());
          List<String> schemas = List.of("north", "public");
          for (String schema : schemas) {
            clients
                .get(0)
                .sql(
                    "CREATE TYPE %1$s.state AS ENUM ('new'); CREATE TABLE %1$s.task (state %1$s.state)"
                        .formatted(schema));
          }
          stage.whileBusy(
              2,
              others -> {
                for (int turn = 0; turn < 4; turn++) {
                  RawClient client = clients.get(turn % 2);
                  client.sql("BEGIN; SET LOCAL search_path = " + schemas.get(turn % 2));
                  if (turn < 2) {
                    client.send(parse("s", "INSERT INTO task VALUES ($1)"));
                  }
                  stage.see(client.ask(bindAndRun("s", "new"), SYNC), client.sql("COMMIT"));
                }
              });
        });
  }

  @Test
  void aSharedStatementHasNoDroppedType() {
    byte[] insert = parse("s", "INSERT INTO task VALUES ($1)");
    compare(
        stage -> {
          RawClient earlier = stage.connect();
          earlier.sql("CREATE TYPE state AS ENUM ('new'); CREATE TABLE task (state state)");
          earlier.ask(insert, SYNC);
          stage.moved(() -> earlier.ask(bindAndRun("s", "new"), SYNC));
          stage.play(
              earlier,
              "ALTER TYPE state RENAME TO was; CREATE TYPE state AS ENUM ('new', 'done'); ALTER"
                  + " TABLE task ALTER state TYPE state USING state::text::state; DROP TYPE was");
          RawClient later = stage.connect();
          later.ask(insert, SYNC);
          stage.moved(() -> later.ask(bindAndRun("s", "done"), SYNC));
        });
  }

  @Test
  void aDeferrableDefaultDoesNotStallThePoolersQuestions() {
    compare(
        stage -> {
          stage.play(
              stage.connect(), "BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO item VALUES (1)");
          RawClient client = stage.connect();
          stage.play(
              client,
              "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY,"
                  + " DEFERRABLE",
              "SET work_mem = '5MB'",
              "SHOW work_mem");
        });
  }

  @Test
  void anErrorsPositionIsThatInTheClientsText() {
    compare(
        stage -> {
          RawClient client =
              stage.connect("work_mem", "3MB").send(query("RESET ALL; SELECT 'é', nothing"));
          RawClient.Reply reply = client.read();
          while (reply.type() != 'E') {
            reply = client.read();
          }
          stage.see(reply.body().toString(UTF_8).replaceAll("(?s).*\0P(\\d+)\0.*", "at $1"));
        });
  }

  @Test
  void anIdleLimitEndsItsOwnClientAndNoServer() {
    assumeFalse(rig.direct("SHOW server_version").startsWith("13"));
    compare(
        stage -> {
          RawClient client = stage.connect();
          String process = client.value("SET idle_session_timeout = 200;" + Postgres.SERVER);
          stage.see(client.until('E'));
          if (CancelKey.isSessionPid(client.key.pid())) {
            assertThat(
                    rig.direct(
                        "SELECT state FROM pg_stat_activity WHERE backend_start = '"
                            + process
                            + "'"))
                .isEqualTo("idle");
          }
        });
  }

  @Test
  void anothersTemporaryTableDoesNotFixTempBuffers() {
    compare(
        stage ->
            stage.whileBusy(
                2,
                others -> {
                  RawClient earlier = stage.connect();
                  earlier.sql("CREATE TEMP TABLE mine AS SELECT 1");
                  earlier.close();
                  stage.play(stage.connect(), "SET temp_buffers = '64MB'", "SHOW temp_buffers");
                }));
  }
}
