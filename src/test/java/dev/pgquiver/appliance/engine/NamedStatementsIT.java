package dev.pgquiver.appliance.engine;

import static dev.pgquiver.support.Messages.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** A session names the statement that it is at, and a cancel by that name strikes no other. */
class NamedStatementsIT {
  @AutoClose final Rig rig = new Rig().pool(1, "");
  private final RawClient client = rig.connect("application_name", "mine");

  private SessionSnapshot.Summary shown() {
    return rig.engine
        .sessions()
        .filter(session -> session.applicationName().equals("mine"))
        .findAny()
        .flatMap(session -> rig.engine.summary(session.id()))
        .orElseThrow();
  }

  private Cancellation cancel(SessionSnapshot.Summary shown) {
    return rig.engine.cancelAndWatch(shown.id(), id -> id == shown.statementId());
  }

  @Test
  void aStatementKeepsItsIdFromItsWaitToItsEndAndItsTimeCountsMeanwhile() {
    RawClient holder = rig.holder();
    client.send(query("SELECT pg_sleep(60)"));
    Attempt.eventually(() -> assertThat(shown().waitedMs()).isGreaterThan(100));
    SessionSnapshot.Summary waiting = shown();
    holder.sql("COMMIT");
    rig.awaitRunning("pg_sleep");
    Attempt.eventually(() -> assertThat(shown().ranMs()).isGreaterThan(100));
    assertThat(cancel(waiting)).isEqualTo(Cancellation.STOPPED);
    assertThat(client.until('Z')).contains("E 57014");
    assertThat(shown().ranMs()).isGreaterThan(100);
  }

  @Test
  void ofStatementsThatWereSentAtOnceTheOneThatRunsIsShownAndStruck() {
    client.sql("BEGIN; SELECT 1");
    client.send(query("SELECT pg_sleep(60)"), query("ROLLBACK"), query("SELECT pg_sleep(61)"));
    rig.awaitRunning("pg_sleep(60)");
    SessionSnapshot.Summary first = shown();
    assertThat(first.query()).isEqualTo("SELECT pg_sleep(60)");
    assertThat(cancel(first)).isEqualTo(Cancellation.STOPPED);
    assertThat(client.until('Z')).contains("E 57014");
    client.until('Z');
    Attempt.eventually(() -> assertThat(shown().query()).isEqualTo("SELECT pg_sleep(61)"));
    assertThat(cancel(first)).isEqualTo(Cancellation.HAD_ENDED);
  }
}
