package dev.pgquiver.core.session;

import static dev.pgquiver.support.Messages.FLUSH;
import static dev.pgquiver.support.Messages.SYNC;
import static dev.pgquiver.support.Messages.bind;
import static dev.pgquiver.support.Messages.bindAndRun;
import static dev.pgquiver.support.Messages.describe;
import static dev.pgquiver.support.Messages.execute;
import static dev.pgquiver.support.Messages.join;
import static dev.pgquiver.support.Messages.parse;
import static dev.pgquiver.support.Messages.query;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.tools.demo.LocalPostgres;
import java.io.IOException;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** A client that names its tenant anew never meets the one that another left on the server. */
class OverwriteIT extends Scenes {
  private static final String SET = "SELECT set_config('app.tenant', $1, false)";
  private static final String TENANT = "SELECT current_setting('app.tenant')";
  private static final String NOT_TEXT = "\0";

  static Stream<Arguments> batches() {
    return Stream.of(
        argumentSet("unnamed", join(parse("", SET), bindAndRun("", "new"), SYNC)),
        argumentSet("named", join(bindAndRun("set", "new"), SYNC)),
        argumentSet("simple", query(SET.replace("$1", "'new'"))),
        argumentSet("beyond ASCII", join(bindAndRun("set", "é"), SYNC)),
        argumentSet("one row asked for", join(bind("", "set", "new"), execute("", 1), SYNC)),
        argumentSet("bad value", join(bindAndRun("set", NOT_TEXT), SYNC)),
        argumentSet("no value", join(bindAndRun("set"), SYNC)),
        argumentSet("simple, with a parameter", query(SET)),
        argumentSet("name taken", join(parse("set", SET), bindAndRun("set", "new"), SYNC)),
        argumentSet("another portal", join(bind("p", "set", "new"), execute("q", 0), SYNC)),
        argumentSet("never run", join(bind("", "set", "new"), SYNC)),
        argumentSet(
            "a read first", join(parse("", TENANT), bindAndRun(""), bindAndRun("set", "x"), SYNC)),
        argumentSet("another statement bound", join(parse("", SET), bindAndRun("read"), SYNC)),
        argumentSet(
            "a failure behind it",
            join(bindAndRun("set", "new"), FLUSH, bindAndRun("missing"), SYNC)),
        argumentSet("another setting", query("SELECT set_config('app.other', 'x', false)")),
        argumentSet("a cast that reads it", query(SET.replace("$1", "'new'::successor"))));
  }

  @ParameterizedTest
  @MethodSource("batches")
  void aReadBehindItSeesTheClientsOwnValue(byte[] batch) {
    onAnothersServer(
        (stage, client) -> {
          client.send(batch, query(TENANT));
          stage.see(client.until('Z'), client.until('Z'));
        });
  }

  @Test
  void aParametersTypeSeesTheClientsOwnValue() {
    onAnothersServer(
        (stage, client) -> {
          int type = Integer.parseInt(rig.direct("SELECT 'successor'::regtype::oid"));
          stage.see(client.ask(typed(type), bindAndRun("", "new"), SYNC));
        });
  }

  @Test
  void anotherStatementIsDescribedUnderTheClientsOwnValue() {
    onAnothersServer(
        client -> client.ask(parse("", "SELECT '{x}'::successor[] IS NULL"), SYNC),
        (stage, client) ->
            stage.see(client.ask(bind("", "set", "new"), describe(""), execute("", 0), SYNC)));
  }

  @Test
  void aFunctionOfTheSameNameIsNotTakenForIt() {
    onAnothersServer(
        client ->
            client.sql(
                "CREATE FUNCTION set_config(text, varchar, boolean) RETURNS text LANGUAGE sql AS"
                    + " 'SELECT $2::text'"),
        (stage, client) -> stage.see(client.ask(typed(1043), bindAndRun("", "new"), SYNC)));
  }

  @Test
  void aDomainNamedTextSeesTheClientsOwnValue() {
    try (Rig own = new Rig()) {
      own.direct(
          "CREATE DOMAIN public.text AS pg_catalog.text CHECK (current_setting('app.tenant') ="
              + " 'own')");
      own.direct("ALTER DATABASE " + own.database + " SET search_path = public, pg_catalog");
      RawClient client = onAnothersServer(own.pool(1, ""));
      assertThat(client.value(SET.replace("$1", "'new'::text"))).isEqualTo("new");
    }
  }

  @Test
  void aValueThatCannotBeReadBackStands() {
    try (Rig own = new Rig()) {
      String raw = own.database + "raw";
      own.direct("CREATE DATABASE " + raw + " TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'");
      own.pool(1, "'database':'" + raw + "'");
      RawClient client = onAnothersServer(own, "client_encoding", "SQL_ASCII");
      client.sql(SET.replace("$1", "E'caf\\xe9'"));
      assertThat(client.value(TENANT + " = E'caf\\xe9'")).isEqualTo("t");
    }
  }

  /** A reported parameter that changes unasked makes the pooler read all settings back. */
  @Test
  void aFailureDuringAReloadKeepsTheClientsOwnValue() throws IOException {
    try (Rig own = new Rig()) {
      int port = own.own(LocalPostgres.create(Postgres.PASSWORD)).port();
      own.pool(
          1,
          "'database':'postgres','backends':[" + Postgres.backend("main", port, "primary") + "]");
      RawClient client = onAnothersServer(own);
      Postgres.value(port, "postgres", "ALTER SYSTEM SET timezone = 'Asia/Tokyo'");
      Postgres.value(port, "postgres", "SELECT pg_reload_conf()");
      Attempt.eventually(
          () ->
              assertThat(Postgres.value(port, "postgres", "SHOW timezone"))
                  .isEqualTo("Asia/Tokyo"));
      assertThat(client.ask(parse("", SET), bindAndRun("", NOT_TEXT), SYNC)).contains("E 22021");
      assertThat(client.value(TENANT)).isEqualTo("own");
    }
  }

  @Test
  void aValueThatIsAboutToBeReplacedIsNotReplayed() {
    String replays =
        "SELECT coalesce(sum(generic_plans + custom_plans), 0) FROM pg_prepared_statements WHERE name = '%s'"
            .formatted(OwnStatement.ASSIGN.serverName());
    try (Rig own = new Rig().pool(1, "")) {
      RawClient first = own.connect();
      RawClient second = own.connect();
      first.ask(parse("", SET), bindAndRun("", "first"), SYNC);
      second.ask(parse("", SET), bindAndRun("", "second"), SYNC);
      String before = second.value(replays);
      for (int round = 0; round < 5; round++) {
        first.ask(parse("", SET), bindAndRun("", "first " + round), SYNC);
        second.ask(parse("", SET), bindAndRun("", "second " + round), SYNC);
      }
      assertThat(second.value(replays)).isEqualTo(before);
      assertThat(first.value(TENANT)).isEqualTo("first 4");
      assertThat(first.value(replays)).isNotEqualTo(before);
    }
  }

  private static byte[] typed(int type) {
    return Messages.of(out -> ClientMessages.parse(out, "", SET.getBytes(UTF_8), new int[] {type}));
  }

  /** A client of a pool whose only server has another's tenant. */
  private static RawClient onAnothersServer(Rig own, String... parameters) {
    RawClient client = own.connect(parameters);
    client.ask(parse("", SET), bindAndRun("", "own"), SYNC);
    own.connect(parameters).ask(parse("", SET), bindAndRun("", "foreign"), SYNC);
    return client;
  }

  private static void onAnothersServer(BiConsumer<Stage, RawClient> action) {
    onAnothersServer(client -> {}, action);
  }

  private static void onAnothersServer(
      Consumer<RawClient> before, BiConsumer<Stage, RawClient> action) {
    compare(
        stage -> {
          RawClient client = stage.connect();
          RawClient other = stage.connect();
          client.sql(
              "CREATE DOMAIN successor AS text CHECK (current_setting('app.tenant') = 'own')");
          client.ask(parse("set", SET), parse("read", TENANT), SYNC);
          stage.whileBusy(
              Stage.POOL_SIZE - 1,
              busy -> {
                client.ask(bindAndRun("set", "own"), SYNC);
                before.accept(client);
                other.ask(parse("", SET), bindAndRun("", "foreign"), SYNC);
                action.accept(stage, client);
                stage.play(other, TENANT);
                stage.play(client, TENANT);
              });
        });
  }
}
