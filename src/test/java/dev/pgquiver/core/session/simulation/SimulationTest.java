package dev.pgquiver.core.session.simulation;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.PoolConfig.Mode;
import dev.pgquiver.core.earlyreply.Epoch;
import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.readcache.ReadCache;
import dev.pgquiver.core.session.Policy;
import dev.pgquiver.core.session.SessionMachine;
import dev.pgquiver.core.sql.SqlCache;
import dev.pgquiver.core.state.Disposal;
import dev.pgquiver.edge.tunnel.LoginCache;
import dev.pgquiver.edge.tunnel.TunnelContext;
import dev.pgquiver.edge.tunnel.TunnelCounters;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.json.JsonMapper;

/**
 * Session machines share model servers, with no socket, thread or clock. {@code -DsimulationSeeds}
 * runs longer, and {@code -DfirstSeed} replays a failure.
 */
class SimulationTest {
  private static final int CLIENTS = 4;
  private static final int STEPS = 3_000;
  private static final int KINDS_OF_STEP = 9;

  private Random random;
  private ModelPool pool;
  private Policy policy;
  private TunnelContext edges;
  private Epoch epoch;
  private final TunnelCounters counters = new TunnelCounters();
  private final List<SimulatedSession> sessions = new ArrayList<>();
  private final Map<Disposal, Integer> disposals = new EnumMap<>(Disposal.class);
  private long now;
  private long ids;
  private int compared;

  @Test
  void everyBatchIsAnsweredAndEveryServerComesBackAsRecorded() {
    long first = Long.getLong("firstSeed", 0);
    long seeds = Long.getLong("simulationSeeds", 200);
    for (long seed = first; seed < first + seeds; seed++) {
      try {
        simulate(seed);
      } catch (AssertionError | RuntimeException failure) {
        throw new AssertionError("seed " + seed, failure);
      }
    }
    assertThat(disposals).as("the ways in which loans ended").containsOnlyKeys(Disposal.values());
    assertThat(counters.earlyAnswers().sum())
        .as("batches that an edge answered")
        .isGreaterThan(seeds);
    assertThat(compared)
        .as("batches compared with a direct connection")
        .isGreaterThan((int) seeds * 20);
  }

  private void simulate(long seed) {
    random = new Random(seed);
    pool = new ModelPool(2 + random.nextInt(2), random);
    sessions.clear();
    edges =
        seed % 3 == 0
            ? null
            : new TunnelContext(
                new LoginCache(),
                new SqlCache(),
                new ReplyCache(),
                new ReadCache(1 << 20, new MemoryBudget("a test", 1 << 30)),
                counters);
    epoch = new Epoch();
    changePolicy();
    for (int step = 0; step < STEPS; step++) {
      now += 100_000;
      if (sessions.stream().filter(session -> !session.closed).count() < CLIENTS) {
        sessions.add(new SimulatedSession(++ids, policy, pool, edges, epoch, random));
        sessions.get(sessions.size() - 1).drive(now);
      }
      List<SimulatedSession> open = sessions.stream().filter(session -> !session.closed).toList();
      SimulatedSession session = open.get(random.nextInt(open.size()));
      if (seed % 4 != 0 && random.nextInt(60) == 0) {
        disturb(session);
        session.drive(now);
      } else if (session.client.isGreeted()
          && !session.clientGone
          && random.nextInt(session.client.readyDue == 0 ? 3 : 40) == 0) {
        session.client.sendBatch();
      }
      for (int tries = 0; tries < 6; tries++) {
        session.step(random.nextInt(KINDS_OF_STEP), now);
      }
    }
    finish();
  }

  private void changePolicy() {
    PoolConfig config =
        Documents.convert(
            JsonMapper.shared()
                .valueToTree(
                    Map.of(
                        "earlyBegin",
                        random.nextInt(4) > 0,
                        "earlyAnswers",
                        random.nextInt(8) > 0,
                        "strict",
                        random.nextInt(8) == 0,
                        "maxPreparedStatements",
                        1 + random.nextInt(4))),
            PoolConfig.class);
    policy =
        Policy.of(
            config,
            random.nextInt(6) == 0 ? Mode.SESSION : Mode.TRANSACTION,
            config.timeouts(),
            "app",
            null,
            Policy.Departure.NONE);
    for (SimulatedSession session : sessions) {
      session.machine.policyChanged(policy);
      session.drive(now);
    }
  }

  private void disturb(SimulatedSession session) {
    SessionMachine machine = session.machine;
    switch (random.nextInt(12)) {
      case 0 -> {
        session.client.disturbed = true;
        machine.cancelRequested();
      }
      case 1 -> {
        if (!session.clientGone) {
          session.clientGone = true;
          machine.clientClosed(now);
        }
      }
      case 2 -> {
        if (session.claims) {
          session.claims = false;
          session.client.disturbed = true;
          machine.refused(PgError.error(PgError.TOO_MANY_CONNECTIONS, "no free server"));
        }
      }
      case 3 -> machine.serverLost(PgError.fatal(PgError.CONNECTION_FAILURE, "lost"));
      case 4 -> machine.recallServer(random.nextBoolean());
      case 5 -> changePolicy();
      case 6 -> session.notifyChannels();
      case 7 -> machine.tick(now);
      default -> {
        if (session.connection != null) {
          session.connection.model.nextOwnFailure =
              random.nextBoolean() ? PgError.CANCELED : "42501";
        }
      }
    }
  }

  /** Clients leave as they are answered, which frees servers for the rest. */
  private void finish() {
    for (boolean moved = true; moved; ) {
      moved = false;
      now += SECONDS.toNanos(2);
      for (SimulatedSession session : sessions) {
        for (int choice = 0; choice < KINDS_OF_STEP; choice++) {
          moved |= session.step(choice, now);
        }
        if (session.clientGone && !session.closed) {
          session.machine.tick(now);
          session.drive(now);
          moved |= session.closed;
        } else if (!session.closed && session.client.readyDue == 0) {
          session.clientGone = true;
          session.machine.clientClosed(now);
          session.drive(now);
          moved = true;
        }
      }
    }
    for (SimulatedSession session : sessions) {
      assertThat(session.closed).as("every batch is answered: %s", session.client).isTrue();
      assertThat(session.client.endedWith)
          .isIn(
              null,
              PgError.CONNECTION_FAILURE,
              PgError.ADMIN_SHUTDOWN,
              PgError.CANCELED,
              PgError.TOO_MANY_CONNECTIONS,
              "42501");
      compared += session.client.compared;
    }
    assertThat(pool.lent()).as("servers that are still lent").isZero();
    pool.disposals.forEach((disposal, count) -> disposals.merge(disposal, count, Integer::sum));
  }
}
