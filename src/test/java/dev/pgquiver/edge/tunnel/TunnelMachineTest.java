package dev.pgquiver.edge.tunnel;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.readcache.ReadCache;
import dev.pgquiver.core.sql.SqlCache;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class TunnelMachineTest {
  private static final int SEEDS = 2_000;
  private static final int STEPS = 300;

  private final TunnelContext context = newContext();

  private static TunnelContext newContext() {
    return new TunnelContext(
        new LoginCache(),
        new SqlCache(),
        new ReplyCache(),
        new ReadCache(1 << 20, new MemoryBudget("a test", 1 << 30)),
        new TunnelCounters());
  }

  private SimulatedTunnel loggedIn() {
    SimulatedTunnel tunnel = new SimulatedTunnel(context);
    tunnel.settle();
    return tunnel;
  }

  /** The edge has greeted this client from memory, and the appliance has heard nothing yet. */
  private SimulatedTunnel greetedLocally(boolean early, boolean earlyBegin) {
    SimulatedTunnel tunnel = new SimulatedTunnel(context);
    tunnel.earlyBegin = earlyBegin;
    tunnel.settleLocally();
    tunnel.openStream(early);
    tunnel.settleLocally();
    assertThat(tunnel.client.loggedIn).isTrue();
    return tunnel;
  }

  private static boolean edgeAnswersBegin(SimulatedTunnel tunnel) {
    tunnel.client.send("BEGIN");
    tunnel.settleLocally();
    return tunnel.client.status == ServerMessages.IN_TRANSACTION;
  }

  @Test
  void aGreetingWithoutOptionsSwitchesEarlyBeginOff() {
    loggedIn();
    SimulatedTunnel second = greetedLocally(false, false);
    second.settle();
    assertThat(edgeAnswersBegin(second)).isFalse();
    assertThat(edgeAnswersBegin(greetedLocally(false, false))).isFalse();
  }

  @Test
  void optionsOfOneSessionReachTheNextBeforeItsGreeting() {
    SimulatedTunnel first = loggedIn();
    assertThat(edgeAnswersBegin(greetedLocally(false, true))).isTrue();
    first.appliance.sendOptions(false);
    first.settle();
    assertThat(edgeAnswersBegin(greetedLocally(false, false))).isFalse();
  }

  @Test
  void aBeginAnsweredBeforeAGreetingThatForbidsItGoesOnAtOnce() {
    loggedIn();
    SimulatedTunnel tunnel = greetedLocally(false, false);
    assertThat(edgeAnswersBegin(tunnel)).isTrue();
    tunnel.settle();
    assertThat(tunnel.ran).containsExactly("BEGIN");
  }

  @Test
  void aStopWaitsForAnAnsweredBeginButNotForAPipeline() {
    SimulatedTunnel tunnel = loggedIn();
    assertThat(edgeAnswersBegin(tunnel)).isTrue();
    tunnel.machine.stopRequested();
    tunnel.settle();
    List.of("SELECT 1", "COMMIT", "SELECT 2").forEach(tunnel.client::send);
    tunnel.settle();
    assertThat(tunnel.ran).containsExactly("BEGIN", "SELECT 1", "COMMIT");
    assertThat(tunnel.client.answered).isEqualTo(3);
    assertThat(tunnel.client.error).isEqualTo(PgError.ADMIN_SHUTDOWN);
  }

  @Test
  void halfAMessageInLostEarlyDataIsFinishedOnTheNextStream() {
    loggedIn();
    SimulatedTunnel tunnel = greetedLocally(true, true);
    tunnel.client.send("SELECT 'one half and the other'");
    tunnel.fromClient(20);
    tunnel.loseStream();
    tunnel.settleLocally();
    tunnel.settle();
    assertThat(tunnel.ran).containsExactly("SELECT 'one half and the other'");
    assertThat(tunnel.appliance.proof.ticket()).isEqualTo(SimulatedTunnel.TICKET);
  }

  @Test
  void noErrorInvitesARetryOfEarlyDataThatWasLost() {
    loggedIn();
    for (boolean sent : List.of(true, false)) {
      SimulatedTunnel tunnel = greetedLocally(true, true);
      if (sent) {
        tunnel.client.send("INSERT");
        tunnel.settleLocally();
      }
      tunnel.loseStream();
      assertThat(tunnel.dialing.sameAppliance()).isEqualTo(sent);
      tunnel.machine.abort(PgError.fatal(PgError.CANNOT_CONNECT, "no answer"));
      tunnel.settleLocally();
      assertThat(tunnel.client.error).isEqualTo(sent ? "08006" : "08001");
    }
  }

  @Test
  void aGreetingIsNotUsedOnceItsConnectionHasClosed() {
    loggedIn().epoch.close();
    SimulatedTunnel tunnel = new SimulatedTunnel(context);
    tunnel.settleLocally();
    tunnel.openStream(false);
    tunnel.settleLocally();
    assertThat(tunnel.client.loggedIn).isFalse();
    tunnel.settle();
    assertThat(tunnel.client.loggedIn).isTrue();
  }

  @Test
  void aGreetingThatARevocationOvertookIsNotRemembered() {
    loggedIn();
    SimulatedTunnel overtaken = greetedLocally(false, true);
    context.logins().forgetAll();
    overtaken.settle();
    loggedIn();
    assertThat(context.counters().localLogins().sum()).isOne();
  }

  @Test
  void statementsRunOnceAndInOrderWhateverHappens() {
    for (int seed = 0; seed < SEEDS; seed++) {
      try {
        new Run(new Random(seed)).check();
      } catch (AssertionError | RuntimeException failure) {
        throw new AssertionError("with seed " + seed, failure);
      }
    }
  }

  /** One client's life. The models check each message as it reaches them. */
  private static final class Run {
    private final Random random;
    private final TunnelContext context = newContext();
    private final SimulatedTunnel tunnel = new SimulatedTunnel(context);
    private final ModelClient client = tunnel.client;
    private char sentStatus = ServerMessages.IDLE;
    private boolean stopped;
    private boolean lost;

    Run(Random random) {
      this.random = random;
    }

    void check() {
      int others = random.nextInt(4) == 0 ? 0 : 1;
      if (others > 0) {
        new SimulatedTunnel(context).settle();
      }
      for (int step = 0; step < STEPS; step++) {
        step();
      }
      tunnel.settle();
      if (sentStatus != ServerMessages.IDLE) {
        client.send("COMMIT");
      }
      tunnel.settle();
      assertThat(tunnel.cancelUnacknowledged).isFalse();
      assertThat(tunnel.ran).isEqualTo(client.sent.subList(0, tunnel.ran.size()));
      assertThat(tunnel.closed).isEqualTo(stopped || lost);
      assertThat(context.counters().sessions()).hasValue(others + (tunnel.closed ? 0 : 1));
      if (lost) {
        assertThat(tunnel.appliance).isNull();
        return;
      }
      assertThat(client.answered).isEqualTo(tunnel.ran.size());
      assertThat(client.status).isEqualTo(ServerMessages.IDLE);
      assertThat(client.error).isEqualTo(stopped ? PgError.ADMIN_SHUTDOWN : null);
      if (!stopped) {
        assertThat(tunnel.ran).isEqualTo(client.sent);
      }
    }

    private void step() {
      int bytes = 1 + random.nextInt(random.nextBoolean() ? 12 : 8_000);
      switch (random.nextInt(12)) {
        case 0, 1 -> tunnel.fromClient(bytes);
        case 2, 3 -> tunnel.toClient(bytes);
        case 4, 5 -> tunnel.toAppliance(bytes);
        case 6, 7 -> tunnel.fromAppliance(bytes);
        case 8, 9 -> sendStatement();
        case 10 -> tunnel.openStream(random.nextBoolean());
        default -> disturb();
      }
    }

    private void sendStatement() {
      if (!client.loggedIn || client.sent.size() - client.answered > random.nextInt(4)) {
        return;
      }
      String statement =
          random.nextBoolean()
              ? (sentStatus == ServerMessages.IDLE ? "BEGIN" : "COMMIT")
              : "SELECT "
                  + client.sent.size()
                  + " ".repeat(random.nextInt(8) == 0 ? random.nextInt(20_000) : 0);
      sentStatus = ModelAppliance.statusAfter(statement, sentStatus);
      client.send(statement);
    }

    private void disturb() {
      ModelAppliance appliance = tunnel.appliance;
      if (random.nextInt(80) == 0) {
        stopped = true;
        tunnel.machine.stopRequested();
      } else if (appliance != null) {
        switch (random.nextInt(12)) {
          case 0 -> tunnel.requestCancel();
          case 1, 2 -> tunnel.settleCancel();
          case 3 -> tunnel.completeHandshake();
          case 4 -> appliance.askToMove();
          case 5 -> appliance.pinned = !appliance.pinned;
          case 6 -> tunnel.machine.moveRequested();
          case 7 -> appliance.sendOptions(random.nextBoolean());
          case 8 -> appliance.up.writable = random.nextInt(3) > 0;
          case 9 -> loseStream();
          default -> appliance.notifyIfIdle();
        }
      }
      tunnel.advance();
    }

    private void loseStream() {
      if (tunnel.inEarlyData) {
        tunnel.loseStream();
      } else if (random.nextInt(10) == 0) {
        tunnel.loseStream();
        lost = tunnel.closed;
      }
    }
  }
}
