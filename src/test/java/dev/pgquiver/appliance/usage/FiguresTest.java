package dev.pgquiver.appliance.usage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.pgquiver.appliance.usage.UsageKey.By;
import dev.pgquiver.core.sql.Analyzer;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FiguresTest {
  private static Figures costing(long nanos) {
    Figures figures = new Figures();
    figures.calls = 1;
    figures.serverNanos = nanos;
    return figures;
  }

  @Property(tries = 200, seed = "1")
  void aPercentileIsWithinSevenPercent(@ForAll long seed) {
    Random random = new Random(seed);
    long[] nanos =
        random
            .doubles(1 + random.nextInt(300), 5, 13)
            .mapToLong(power -> (long) Math.pow(10, power))
            .toArray();
    Spread all = new Spread();
    Spread part = new Spread();
    Arrays.stream(nanos).forEach(each -> (random.nextBoolean() ? all : part).record(each));
    all.add(part);
    Arrays.sort(nanos);
    for (double share : new double[] {0.5, 0.99}) {
      assertThat(all.percentileMs(share))
          .isCloseTo(nanos[(int) Math.ceil(share * nanos.length) - 1] / 1e6, withinPercentage(7));
    }
  }

  @Test
  void aWindowForgetsWhatIsOlderThanItself() {
    UsageWindow window = new UsageWindow(Duration.ofMinutes(5), 10);
    UsageKey key = new UsageKey("shop", By.USER, "app");
    window.add(key, costing(1), 1_000);
    window.add(key, costing(10), 1_200);
    assertThat(window.sum(By.USER, same -> same, 1_300).get(key).serverNanos).isEqualTo(11);
    assertThat(window.sum(By.USER, same -> same, 1_330).get(key).serverNanos).isEqualTo(10);
    assertThat(window.sum(By.USER, same -> same, 1_530)).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 20_000})
  void keysAreBoundedTheCostliestStaysAndNoCallIsLost(int pools) {
    UsageWindow window = new UsageWindow(Duration.ofMinutes(5), 10);
    UsageKey late = new UsageKey("p0", By.STATEMENT, "costly");
    for (int n = 0; n < 20_000; n++) {
      window.add(
          n == 15_000 ? late : new UsageKey("p" + n % pools, By.STATEMENT, "s" + n),
          costing(n == 15_000 ? 1_000_000 : 1),
          0);
    }
    Map<UsageKey, Figures> sums = window.sum(By.STATEMENT, same -> same, 60);
    assertThat(sums).containsKey(late).hasSizeLessThanOrEqualTo(2 * UsageWindow.KEPT + 1);
    assertThat(sums.values().stream().mapToLong(figures -> figures.calls).sum()).isEqualTo(20_000);
  }

  @Test
  void aLoopCountsTooManyStatementsAsOthersUntilItsNextRound() {
    UsageCollector collector = new UsageCollector();
    IntStream.range(0, 3_000)
        .forEach(
            n ->
                collector.figuresOf(
                        collector.ofStatement(1, "shop", Analyzer.analyze("TABLE t" + n)))
                    .calls++);
    List<UsageCollector.Counted> counted = collector.endRound().counted();
    assertThat(counted).hasSize(2_001);
    assertThat(counted.get(2_000).figures().calls).isEqualTo(1_000);
    assertThat(collector.ofStatement(1, "shop", Analyzer.analyze("TABLE t2999")).name())
        .isEqualTo("TABLE t2999");
  }
}
