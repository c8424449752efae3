package dev.pgquiver.appliance.pool;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import java.util.function.IntConsumer;
import org.junit.jupiter.api.Test;

/** Each run also checks the caps, that every claim and loan ends once, and that nothing leaks. */
class LanesTest {
  private static final int NO_LIMIT = 1_000;

  private static void forSeeds(int count, IntConsumer run) {
    for (int seed = 0; seed < count; seed++) {
      try {
        run.accept(seed);
      } catch (AssertionError failure) {
        throw new AssertionError("seed " + seed + ": " + failure.getMessage(), failure);
      }
    }
  }

  @Test
  void everyClaimIsAnsweredWhateverGoesWrong() {
    forSeeds(
        150,
        seed -> {
          Random shape = new Random(~seed * 7919L);
          LaneSimulation.Weather stormy =
              new LaneSimulation.Weather(1 + shape.nextInt(400), 0.2, 0.3, 0.1, true);
          LaneSimulation run =
              new LaneSimulation(seed, 1 + shape.nextInt(4), 1 + shape.nextInt(10), stormy);
          for (int users = 1 + shape.nextInt(3); users > 0; users--) {
            run.addUser(
                1 + shape.nextInt(6),
                1 + shape.nextInt(2),
                1 + shape.nextInt(8),
                LaneSimulation.limits(1 + shape.nextInt(5), shape.nextInt(3), shape.nextInt(2), 0));
          }
          run.run(8);
          assertThat(run.granted).isPositive();
        });
  }

  @Test
  void aBusyPoolOpensItsSizeOnceAndServesAllLoopsAlike() {
    forSeeds(
        10,
        seed -> {
          LaneSimulation run =
              new LaneSimulation(seed, 4, NO_LIMIT, LaneSimulation.Weather.calm(20));
          run.addUser(NO_LIMIT, 1, 50, LaneSimulation.limits(10, 0, 0, 0));
          run.run(5);
          assertThat(run.connects).isEqualTo(10);
          assertThat(run.longestWaitMs).isLessThan(200);
          assertThat(run.granted).as("nine tenths of what ten servers can do").isGreaterThan(2_200);
        });
  }

  @Test
  void usersTakeTurnsAtAFullQuotaHoweverSlowConnectingIs() {
    forSeeds(
        40,
        seed -> {
          LaneSimulation run =
              new LaneSimulation(
                  seed, 1 + seed % 4, 1 + seed % 3, LaneSimulation.Weather.calm(400));
          for (int user = 0; user < 3; user++) {
            run.addUser(1 + seed % 2, 2, 4, LaneSimulation.limits(4, 0, 0, 0));
          }
          run.run(20);
          assertThat(run.refused).isZero();
          assertThat(run.longestWaitMs).isLessThan(6_000);
          assertThat(run.fewestTransactionsOfAClient()).isGreaterThan(3);
        });
  }

  @Test
  void busyUsersAtAFullQuotaCauseNoStorm() {
    forSeeds(
        10,
        seed -> {
          LaneSimulation run = new LaneSimulation(seed, 4, 6, LaneSimulation.Weather.calm(2));
          for (int user = 0; user < 3; user++) {
            run.addUser(NO_LIMIT, 1, 30, LaneSimulation.limits(6, 0, 0, 0));
          }
          run.run(10);
          assertThat(run.refused).isZero();
          assertThat(run.connects).as("four turns a second for each user").isLessThan(3 * 4 * 11);
        });
  }

  @Test
  void aClaimThatTimesOutLeavesTheLineAtAFullQuota() {
    LaneSimulation run = new LaneSimulation(0, 1, 0, LaneSimulation.Weather.calm(2));
    run.addUser(NO_LIMIT, 1, 1, LaneSimulation.limits(1, 0, 0, 0));
    run.run(25);
    assertThat(run.refused).isPositive();
  }

  @Test
  void aBackendThatIsDownIsTriedAboutOnceASecond() {
    forSeeds(
        10,
        seed -> {
          LaneSimulation run =
              new LaneSimulation(seed, 4, NO_LIMIT, new LaneSimulation.Weather(2, 1, 0, 0, false));
          run.addUser(NO_LIMIT, 1, 40, LaneSimulation.limits(4, 2, 0, 0));
          run.run(25);
          assertThat(run.refused).as("those who reached the wait limit").isEqualTo(40);
          assertThat(run.connects).isLessThan(45);
        });
  }

  @Test
  void aConnectionServesItsClaimHoweverShortItsLifetime() {
    forSeeds(
        10,
        seed -> {
          LaneSimulation run =
              new LaneSimulation(seed, 4, NO_LIMIT, LaneSimulation.Weather.calm(50));
          run.addUser(NO_LIMIT, 1, 8, LaneSimulation.limits(2, 0, 0, 1));
          run.run(5);
          assertThat(run.refused).isZero();
          assertThat(run.connects).isLessThanOrEqualTo(run.granted + 2);
        });
  }
}
