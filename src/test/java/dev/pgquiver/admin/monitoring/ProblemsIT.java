package dev.pgquiver.admin.monitoring;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.admin.fleet.SessionLocator;
import dev.pgquiver.admin.monitoring.Problem.Kind;
import dev.pgquiver.appliance.engine.BackendSnapshot;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.appliance.engine.Suspect;
import dev.pgquiver.appliance.engine.TrialResult;
import dev.pgquiver.appliance.journal.Event;
import dev.pgquiver.appliance.journal.LoginFailures.Reason;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What the overview says of real trouble. */
class ProblemsIT {
  @AutoClose final Rig rig = new Rig();

  private List<Problem> problems(Kind kind) {
    PoolStatuses.Counted pool = new PoolStatuses(rig.engine).count("shop").get(0);
    ClientProblems clients = new ClientProblems(rig.engine, new SessionLocator(rig.engine));
    return Stream.of(
            ServerProblems.of(pool, pool.pool().traffic()),
            clients.of(pool).stream(),
            clients.ofLocks())
        .flatMap(each -> each)
        .filter(problem -> problem.kind() == kind)
        .toList();
  }

  private void await(Kind kind, String... words) {
    Attempt.eventually(
        () ->
            assertThat(problems(kind))
                .singleElement()
                .extracting(Problem::text)
                .asString()
                .contains(words));
  }

  private void awaitNo(Kind kind) {
    Attempt.eventually(() -> assertThat(problems(kind)).isEmpty());
  }

  private String newRole() {
    String name = "r" + rig.database;
    rig.direct("CREATE ROLE " + name + " LOGIN PASSWORD 'right'");
    return name;
  }

  private static String users(String name, String password) {
    return "'users':[{'name':'app','password':'app-secret'},{'name':'%s','password':'%s'}]"
        .formatted(name, password);
  }

  private SessionSnapshot.Summary session(String application) {
    return rig.engine
        .sessions()
        .filter(session -> session.applicationName().equals(application))
        .flatMap(session -> rig.engine.summary(session.id()).stream())
        .findFirst()
        .orElseThrow();
  }

  @Test
  void eachHolderIsBlamedForItsOwnShareAndNoOtherUsersIs() {
    String other = newRole();
    rig.pool(4, users(other, "right"));
    for (int n = 0; n < 4; n++) {
      rig.own(RawClient.open(rig.engine.tcpPort()))
          .logIn(other, "right", "shop", "application_name", "bystander")
          .sql("BEGIN; SELECT 1");
    }
    Stream.of("web", "web", "jobs")
        .forEach(name -> rig.connect("application_name", name).sql("BEGIN; SELECT 1"));
    RawClient waiter = rig.connect();
    rig.connect("application_name", "reports").send(query("SELECT pg_sleep(60)"));
    rig.awaitRunning("pg_sleep");
    waiter.send(query("SELECT 1"));
    await(
        Kind.WAITING,
        "1 client waiting; 4 servers of user app are held by web (2 idle in a transaction), jobs (1"
            + " idle in a transaction), reports (1 running a query)");
  }

  @Test
  void underThePoolsCapAnotherUserIsToBlame() {
    String other = newRole();
    rig.pool(4, users(other, "right") + ",'maxServerConnections':1");
    RawClient waiter = rig.connect();
    rig.own(RawClient.open(rig.engine.tcpPort()))
        .logIn(other, "right", "shop", "application_name", "hog")
        .sql("BEGIN; SELECT 1");
    waiter.send(query("SELECT 1"));
    await(Kind.WAITING, "maxServerConnections", "hog (1 idle in a transaction)");
  }

  @Test
  void aChainOfLocksLeadsToItsRoot() {
    rig.pool(4, "").direct("CREATE TABLE a (); CREATE TABLE b ()");
    RawClient root = rig.connect("application_name", "root");
    root.sql("BEGIN; LOCK a");
    RawClient middle = rig.connect("application_name", "middle");
    middle.sql("BEGIN; LOCK b");
    middle.send(query("LOCK a"));
    rig.connect("application_name", "last").send(query("TABLE b"));
    await(Kind.LOCK_WAIT, "2 sessions", "of root, idle in a transaction");
    assertThat(problems(Kind.LOCK_WAIT).get(0).link())
        .isEqualTo("/sessions/" + session("root").id());
    assertThat(session("last").blockedBy()).containsExactly(session("middle").id());
    assertThat(rig.engine.mentions(session("root").id(), "" + session("root").serverPid()))
        .isTrue();
    root.sql("COMMIT");
    middle.until('Z');
    assertThat(session("middle").blockedBy()).isEmpty();
  }

  @Test
  void aBlockerFromOutsideIsNamedByItsPid() {
    RawClient outside = rig.own(Postgres.connect(Postgres.PORT, rig.database));
    String pid = outside.value("SELECT pg_backend_pid() FROM pg_advisory_lock(1)");
    rig.pool(1, "")
        .connect("application_name", "stuck")
        .send(query("SELECT pg_advisory_xact_lock(1)"));
    await(Kind.LOCK_WAIT, "server process " + pid);
    assertThat(session("stuck").blockedByPids()).containsExactly(Integer.valueOf(pid));
  }

  @Test
  void aLoginThatTheServerRefusesShowsUntilItsPasswordChanges() {
    String other = newRole();
    rig.pool(1, users(other, "stale"));
    assertThat(Attempt.refusal(() -> rig.logIn(Rig.Way.TCP, other, "stale"))).isEqualTo("28P01");
    await(Kind.SERVER_LOGIN, "refuses the login of " + other);
    assertThat(rig.engine.pool("shop").isLockedOut()).as("app may still get in").isFalse();
    assertThat(rig.engine.pool("shop").loginFailures())
        .containsEntry(Reason.SERVER, 1L)
        .containsEntry(Reason.PASSWORD, 0L);
    rig.pool(1, users(other, "right"));
    assertThat(problems(Kind.SERVER_LOGIN)).isEmpty();
  }

  @Test
  void aFullServerIsAProblemOnlyWhileSomeoneWaits() {
    String other = newRole();
    rig.direct("ALTER ROLE " + other + " CONNECTION LIMIT 1");
    rig.pool(3, users(other, "right"));
    RawClient holder = rig.logIn(Rig.Way.TCP, other, "right");
    RawClient waiter = rig.logIn(Rig.Way.TCP, other, "right");
    holder.sql("BEGIN; SELECT 1");
    waiter.send(query("SELECT 1"));
    await(Kind.SERVER_LOGIN, "too many connections");
    holder.sql("COMMIT");
    waiter.until('Z');
    awaitNo(Kind.SERVER_LOGIN);
  }

  @Test
  void aFailingAuthQueryShowsInTheTestAndUntilItIsRepaired() {
    rig.pool(1, "'authQuery':{'user':'app','query':'SELECT * FROM public.look_up($1)'}");
    assertThat(rig.engine.test("shop", rig.engine.pool("shop").config()))
        .extracting(TrialResult::ok)
        .containsExactly(true, false);
    assertThat(Attempt.refusal(() -> rig.logIn(Rig.Way.TCP, "unlisted", "x"))).isEqualTo("57P03");
    await(Kind.AUTH_QUERY, "look_up");
    assertThat(rig.engine.pool("shop").loginFailures()).containsEntry(Reason.AUTH_QUERY, 1L);
    rig.direct(
        "CREATE FUNCTION look_up(text) RETURNS TABLE (a text, b text) LANGUAGE sql AS 'SELECT $1,"
            + " $1'");
    awaitNo(Kind.AUTH_QUERY);
    assertThat(rig.journal.of("auth_query.recover")).hasSize(1);
    assertThat(rig.engine.test("shop", rig.engine.pool("shop").config()))
        .extracting(TrialResult::ok)
        .containsExactly(true, true);
  }

  @Test
  void aReadOnlyDatabaseIsAProblemButAReadOnlyRoleIsNot() {
    String reader = newRole();
    rig.direct("ALTER ROLE " + reader + " SET default_transaction_read_only = on");
    rig.pool(1, "'users':[{'name':'%s','password':'right'}]".formatted(reader));
    Attempt.eventually(
        () ->
            assertThat(rig.engine.pool("shop").mainBackend().health())
                .isEqualTo(BackendSnapshot.State.UP));
    assertThat(problems(Kind.READ_ONLY)).isEmpty();
    rig.direct("ALTER DATABASE " + rig.database + " SET default_transaction_read_only = on");
    await(Kind.READ_ONLY, "main is read-only");
  }

  @Test
  void aBackendThatNoCheckCanLogInToIsUnknown() {
    rig.pool(
        1,
        "'users':[{'name':'app','password':'%s'}]"
            .formatted(rig.direct("SELECT rolpassword FROM pg_authid WHERE rolname = 'app'")));
    await(Kind.BACKEND_UNKNOWN, "SCRAM verifier");
    rig.connect().sql("SELECT 1");
    awaitNo(Kind.BACKEND_UNKNOWN);
    assertThat(rig.journal.events).isEmpty();
    rig.pool(1, "'users':[{'name':'app','password':'wrong'}]").engine.controls().reconnect("shop");
    await(Kind.BACKEND_UNKNOWN, "password authentication failed");
    rig.pool(1, "");
    awaitNo(Kind.BACKEND_UNKNOWN);
    Attempt.eventually(
        () ->
            assertThat(rig.journal.events)
                .extracting(Event::action)
                .containsSubsequence("backend.fail", "backend.recover"));
  }

  @Test
  void errorsAreAProblemByTheirShare() {
    rig.pool(1, "");
    IntStream.range(0, 12).forEach(n -> rig.connect());
    rig.engine.endAll("shop");
    assertThat(problems(Kind.ERROR_RATE)).as("ended sessions are no failed queries").isEmpty();
    RawClient client = rig.connect();
    IntStream.range(0, 12).forEach(n -> client.sql("SELECT 1 / 0"));
    await(Kind.ERROR_RATE, "100%", "12 of 12");
    IntStream.range(0, 120).forEach(n -> client.sql("SELECT 1"));
    assertThat(problems(Kind.ERROR_RATE)).isEmpty();
  }

  @Test
  void aPoolWhoseServersAreAllStuckSaysSoBeforeAnyoneWaits() {
    rig.pool(2, "").connect().sql("BEGIN; SELECT 1");
    rig.connect("application_name", "reports").send(query("SELECT pg_sleep(60)"));
    await(Kind.STUCK, "no server is free", "app (1), reports (1)");
    assertThat(problems(Kind.STUCK).get(0).suspects())
        .containsExactly(new Suspect("app", false), new Suspect("reports", true));
    rig.pool(3, "");
    awaitNo(Kind.STUCK);
  }
}
