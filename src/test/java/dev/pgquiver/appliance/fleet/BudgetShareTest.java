package dev.pgquiver.appliance.fleet;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

/** Appliances with heartbeats of any delay, whose demand changes at any time. */
class BudgetShareTest {
  private static final class Appliance {
    final Map<Appliance, BudgetShare.Report> heard = new LinkedHashMap<>();
    final Map<Appliance, BudgetShare.Report> onItsWay = new HashMap<>();
    final Map<Appliance, Long> asked = new HashMap<>();
    BudgetShare share;
    int held;
    int demand;
  }

  private List<Appliance> fleet;
  private long now;

  @Property(seed = "1", tries = 300)
  void theSharesNeverExceedTheBudgetAndEndUpWhereTheyAreNeeded(
      @ForAll long seed,
      @ForAll @IntRange(min = 2, max = 5) int size,
      @ForAll @IntRange(min = 5, max = 40) int budget) {
    Random random = new Random(seed);
    fleet = Stream.generate(Appliance::new).limit(size).toList();
    fleet.forEach(
        each -> each.share = new BudgetShare(budget, BudgetShare.equalPart(budget, size), 0));
    for (int step = 0; step < 2_000; step++) {
      if (random.nextInt(20) == 0) {
        fleet.get(random.nextInt(size)).demand = random.nextInt(budget + 1);
      }
      step(random);
      assertThat(fleet.stream().mapToInt(each -> Math.max(each.held, each.share.limit())).sum())
          .isLessThanOrEqualTo(budget);
    }
    fleet.forEach(each -> each.demand = 1);
    fleet.get(0).demand = budget;
    IntStream.range(0, 5_000).forEach(step -> step(random));
    assertThat(fleet.get(0).held).isEqualTo(budget - (size - 1));
    assertThat(fleet).allMatch(each -> each.held >= 1);
  }

  private void step(Random random) {
    now++;
    Appliance one = fleet.get(random.nextInt(fleet.size()));
    Appliance other = fleet.get(random.nextInt(fleet.size()));
    if (one != other) {
      advanceHeartbeat(one, other);
    } else if (random.nextBoolean()) {
      one.held =
          one.held > one.share.limit() ? one.held - 1 : Math.min(one.demand, one.share.limit());
    } else if (one.heard.size() == fleet.size() - 1) {
      one.share.update(
          one.held, one.demand, List.copyOf(one.heard.values()), fleet.indexOf(one), now);
    }
  }

  private void advanceHeartbeat(Appliance asker, Appliance other) {
    if (asker.onItsWay.containsKey(other)) {
      asker.heard.put(other, asker.onItsWay.remove(other));
    } else if (asker.asked.containsKey(other)) {
      asker.onItsWay.put(
          other, new BudgetShare.Report(other.share.claim(), asker.asked.remove(other)));
    } else {
      asker.asked.put(other, now);
    }
  }
}
