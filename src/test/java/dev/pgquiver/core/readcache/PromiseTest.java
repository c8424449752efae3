package dev.pgquiver.core.readcache;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class PromiseTest {
  static LongStream seeds() {
    return LongStream.range(0, Long.getLong("seeds", 40));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void noReadIsOlderThanPromised(long seed) {
    PromiseSimulation run = new PromiseSimulation(seed, true);
    assertThat(run.broken).isEmpty();
    assertThat(run.hits).isGreaterThan(100);
    assertThat(run.overtaken).as("results whose table changed on their way").isPositive();
  }

  @Test
  void withoutMarksClientsMissTheirOwnWrites() {
    assertThat(new PromiseSimulation(0, false).broken).isNotEmpty();
  }
}
