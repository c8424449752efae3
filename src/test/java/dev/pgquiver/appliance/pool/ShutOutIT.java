package dev.pgquiver.appliance.pool;

import static dev.pgquiver.support.Attempt.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import dev.pgquiver.support.Rig.Way;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** A login that PostgreSQL would refuse is refused, though the pool has connections for it. */
class ShutOutIT {
  @AutoClose final Rig rig = new Rig();
  final String user = rig.role("u", "");

  @BeforeEach
  void startPool() {
    rig.pool(1, "'users':[{'name':'" + user + "','password':'p'}]");
  }

  private RawClient connect(Way way, String... parameters) {
    return rig.own(RawClient.open(rig.port(way))).logIn(user, "p", "shop", parameters);
  }

  /** An edge may greet a client whom the appliance then refuses. */
  private String logIn(Way way, String... parameters) {
    return Attempt.refusal(
        () -> {
          try (RawClient client = connect(way, parameters)) {
            client.send(Messages.query("SELECT 1"));
            for (RawClient.Reply reply = client.read();
                reply.type() != 'Z';
                reply = client.read()) {
              if (reply.type() == 'E') {
                throw new PgException(PgError.read(reply.body()));
              }
            }
          }
        });
  }

  /** Lets the pool's last login grow too old to vouch for another. */
  private static void outwait() {
    Attempt.run(() -> Thread.sleep(4_100));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "ALTER ROLE %1$s NOLOGIN | ALTER ROLE %1$s LOGIN | 28000",
        "ALTER ROLE %1$s VALID UNTIL '2001-01-01' | ALTER ROLE %1$s VALID UNTIL 'infinity' | 28P01",
        "ALTER ROLE %1$s PASSWORD 'other' | ALTER ROLE %1$s PASSWORD 'p' | 28P01",
        "REVOKE CONNECT ON DATABASE %2$s FROM PUBLIC | GRANT CONNECT ON DATABASE %2$s TO %1$s |"
            + " 42501"
      })
  void theFirstLoginAfterAQuietSpellIsRefusedAndOpenSessionsGoOn(
      String shutOut, String letIn, String code) {
    RawClient open = connect(Way.EDGE);
    assertThat(open.value("SELECT 1")).isEqualTo("1");
    rig.direct(shutOut.formatted(user, rig.database));
    outwait();

    assertThat(List.of(logIn(Way.EDGE), logIn(Way.TCP))).containsOnly(code);
    assertThat(open.value("SELECT 2")).isEqualTo("2");
    rig.direct(letIn.formatted(user, rig.database));
    assertThat(logIn(Way.TCP)).isEqualTo("not refused");
  }

  @Test
  void aLoginIsCheckedWhileAllServersAreBusy() {
    connect(Way.TCP).sql("BEGIN; SELECT 1");
    outwait();
    connect(Way.TCP);
    rig.direct("ALTER ROLE " + user + " NOLOGIN");
    eventually(() -> assertThat(Attempt.refusal(() -> connect(Way.TCP))).isEqualTo("28000"));
  }

  @Test
  void aLoginDuringAPauseIsGreetedAndRunsNothingUnchecked() {
    connect(Way.TCP).sql("SELECT 1");
    rig.pause(List.of("shop"), Duration.ofSeconds(10));
    rig.direct("ALTER ROLE " + user + " NOLOGIN");
    outwait();

    RawClient late = connect(Way.TCP).send(Messages.query("SELECT 1"));
    rig.engine.controls().resume(List.of("shop"));
    assertThat(late.until('E')).containsExactly("E 28000");
  }

  @Test
  void aRoleAtItsConnectionLimitIsStillCheckedAndServed() {
    // Health is then checked as another role.
    rig.pool(
        1,
        "'users':[{'name':'app','password':'app-secret'},{'name':'" + user + "','password':'p'}]");
    rig.direct("ALTER ROLE " + user + " CONNECTION LIMIT 1");
    rig.engine.controls().reconnect("shop");
    eventually(() -> assertThat(logIn(Way.TCP)).isEqualTo("not refused"));
    outwait();
    assertThat(logIn(Way.TCP)).isEqualTo("not refused");

    rig.direct("REVOKE CONNECT ON DATABASE " + rig.database + " FROM PUBLIC");
    eventually(() -> assertThat(logIn(Way.TCP)).isEqualTo("42501"));
  }

  @ParameterizedTest
  @EnumSource
  void aRevokedRoleIsNotTakenFromAServerThatStillHasIt(Way way) {
    String boss = rig.role("boss", "ROLE " + user);
    RawClient open = connect(way, "role", boss);
    assertThat(connect(way).value("SET ROLE " + boss)).isEmpty();
    assertThat(open.value("SELECT current_user")).isEqualTo(boss);
    rig.direct("REVOKE " + boss + " FROM " + user);
    outwait();

    assertThat(logIn(way, "role", boss)).isEqualTo("42501");
    assertThat(open.value("SELECT current_user")).isEqualTo(boss);
    assertThat(connect(way).value("SET ROLE " + boss)).isEqualTo("E 42501");
  }

  @Test
  void aRoleThatIsMadeAnewServesOnlyNewSessions() {
    RawClient old = connect(Way.TCP);
    old.sql("SELECT 1");
    rig.direct("DROP ROLE " + user);
    rig.role("u", "");
    rig.direct("CREATE TABLE mine AS SELECT 1; ALTER TABLE mine OWNER TO " + user);

    eventually(() -> assertThat(connect(Way.TCP).value("TABLE mine")).isEqualTo("1"));
    assertThat(old.send(Messages.query("TABLE mine")).until('E')).containsExactly("E 28000");
  }

  @Test
  void sessionsThatOnlyQueryCostTheServerNoLogin() {
    RawClient client = connect(Way.TCP);
    client.sql("SELECT 1");
    LoginCheck check = rig.pool().serverPools().findAny().orElseThrow().checks.plain;
    long quietFrom = System.nanoTime();
    outwait();
    client.sql("SELECT 1");
    assertThat(check.isOlderThan(quietFrom)).isTrue();
  }

  @Test
  void aLimitOfNoConnectionsTurnsNewClientsAwayAndLeavesOpenOnes() {
    String limited = rig.role("limited", "");
    rig.pool(1, "'users':[{'name':'" + limited + "','password':'p'}]");
    RawClient open = rig.logIn(Rig.Way.TCP, limited, "p");
    open.sql("SELECT 1");
    rig.direct("ALTER ROLE " + limited + " CONNECTION LIMIT 0");
    Attempt.eventually(
        () -> {
          try (RawClient late = rig.logIn(Rig.Way.TCP, limited, "p")) {
            assertThat(late.send(Messages.query("SELECT 1")).read().type()).isEqualTo('E');
          }
        });
    assertThat(open.value("SELECT 2")).isEqualTo("2");
  }
}
