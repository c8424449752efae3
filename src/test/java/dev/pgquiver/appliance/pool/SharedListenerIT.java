package dev.pgquiver.appliance.pool;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.appliance.backend.SharedListener;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.state.Notifications;
import dev.pgquiver.support.Attempt;
import dev.pgquiver.support.Messages;
import dev.pgquiver.support.Postgres;
import dev.pgquiver.support.RawClient;
import dev.pgquiver.support.Rig;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class SharedListenerIT {
  @AutoClose final Rig rig = new Rig();

  /** Sends numbered notifications without a break while the changes are made. */
  private void assertAllArriveOnceAndInOrder(IntConsumer change) {
    RawClient listener = rig.pool(2, "").connect();
    listener.sql("LISTEN news");
    CompletableFuture<?> changes =
        Attempt.inBackground(
            () -> {
              for (int round = 0; round < 6; round++) {
                change.accept(round);
                Thread.sleep(200);
              }
              return true;
            });
    RawClient sender = rig.own(Postgres.connect(Postgres.PORT, rig.database));
    List<String> sent = new ArrayList<>();
    while (!changes.isDone()) {
      sender.sql("NOTIFY news, '" + sent.size() + "'");
      sent.add("news:" + sent.size());
    }
    changes.join();
    sender.close();
    Attempt.eventually(
        () -> {
          listener.sql("SELECT 1");
          assertThat(listener.notifications.size()).isGreaterThanOrEqualTo(sent.size());
        });
    assertThat(listener.notifications).isEqualTo(sent);
    Attempt.eventually(
        () -> assertThat(rig.serverConnections()).as("and the monitor").isEqualTo(2));
  }

  @Test
  void aReconnectLosesNoNotification() {
    assertAllArriveOnceAndInOrder(round -> rig.engine.controls().reconnect("shop"));
  }

  @Test
  void anEditThatReplacesTheBackendLosesNoNotification() {
    assertAllArriveOnceAndInOrder(round -> rig.pool(2, "'connectQuery':'SELECT " + round + "'"));
  }

  @Test
  void aListenerEndsWhenThePoolMovesToAnotherDatabase() {
    RawClient listener = rig.pool(2, "").connect();
    listener.sql("LISTEN " + rig.database);
    rig.pool(2, "'database':'postgres'");
    assertThat(listener.until('E')).containsExactly("E 08006");
    Attempt.eventually(() -> assertThat(rig.serverConnections()).isZero());
  }

  @Test
  void aListenerEndsWhenItsBackendIsDrained() {
    RawClient listener = rig.pool(2, "").connect();
    listener.sql("LISTEN news");
    rig.engine.controls().setDrained("shop", rig.pool().config().backends().get(0).name(), true);
    assertThat(listener.until('E')).containsExactly("E 08006");
  }

  @Test
  void aListenerOutlastsAPauseUnlessItsConnectionBreaks() {
    RawClient listener = rig.pool(2, "").connect();
    listener.sql("LISTEN news");
    rig.pool().setPaused(true, false);
    rig.direct("NOTIFY news, 'paused'");
    assertThat(listener.skipNotifications(1)).isEqualTo("paused");
    breakTheListenersConnection();
    assertThat(listener.until('E')).containsExactly("E 08006");
  }

  @Test
  void aListenerEndsWithItsApplianceInsteadOfMoving() {
    Engine other = rig.pool(2, "").newEngine(rig.tls(null), Limits.DEFAULT, List.of());
    other.apply(rig.engine.config());
    RawClient listener =
        rig.connect(rig.newEdge(rig.trust(), 0, rig.engine.quicPort(), other.quicPort()));
    listener.sql("LISTEN news");
    (other.sessions().findAny().isEmpty() ? rig.engine : other).drain(Duration.ofSeconds(5));
    assertThat(listener.until('E')).containsExactly("E 57P01");
  }

  @Test
  void whatIsSentWhileListenRunsArrivesWithoutAGapOrACopy() {
    rig.pool(2, "");
    RawClient sender = rig.own(Postgres.connect(Postgres.PORT, rig.database));
    sender.send(
        Messages.query(
            "DO $$BEGIN FOR i IN 1..10000000 LOOP PERFORM pg_notify('news', '' || i); COMMIT;"
                + " PERFORM pg_sleep(0.001 * (i % 8 / 7)); END LOOP; END$$"));
    rig.awaitRunning("pg_notify");
    for (int round = 0; round < 20; round++) {
      try (RawClient listener = rig.connect()) {
        listener.sql("LISTEN news");
        int duringListen = listener.notifications.size();
        Attempt.eventually(
            () -> {
              listener.sql("SELECT 1");
              assertThat(listener.notifications).hasSizeGreaterThan(duringListen + 20);
            });
        List<String> heard = listener.notifications;
        int first = Integer.parseInt(heard.get(0).substring("news:".length()));
        assertThat(heard)
            .isEqualTo(
                IntStream.range(first, first + heard.size()).mapToObj(n -> "news:" + n).toList());
      }
    }
    sender.cancel();
  }

  private void breakTheListenersConnection() {
    rig.direct(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"
            + " AND application_name = 'pgquiver monitor'");
  }

  @Test
  void aListenerIsToldWhenItsConnectionBreaks() {
    RawClient listener = rig.pool(2, "").connect();
    listener.sql("LISTEN news");
    breakTheListenersConnection();
    assertThat(listener.until('E')).containsExactly("E 08006");
  }

  @Test
  void lookUpsGetTheirOwnAnswersWhileOtherThreadsSubscribe() {
    Pool pool = rig.pool(1, "'authQuery':{'user':'app','query':'SELECT $1, $1'}").pool();
    SharedListener.Subscriber nobody =
        new SharedListener.Subscriber() {
          @Override
          public void notified(Notifications notifications) {
            throw new IllegalStateException("nothing was sent");
          }

          @Override
          public void interrupted() { // The connection closes with the rig.
          }
        };
    List<CompletableFuture<Long>> rightAnswers = new ArrayList<>();
    for (int thread = 0; thread < 4; thread++) {
      String prefix = "t" + thread + "_";
      rightAnswers.add(
          Attempt.inBackground(
              () ->
                  IntStream.range(0, 300)
                      .mapToObj(n -> prefix + n)
                      .filter(
                          name -> {
                            CompletableFuture<Optional<Credential>> found = pool.users.find(name);
                            pool.listener.subscribe(nobody, List.of(name)).join();
                            pool.listener.unsubscribe(nobody, List.of(name));
                            return found.join().orElseThrow().hasSecret(name);
                          })
                      .count()));
    }
    assertThat(rightAnswers.stream().map(CompletableFuture::join)).containsOnly(300L);
  }
}
