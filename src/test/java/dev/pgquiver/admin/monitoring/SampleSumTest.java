package dev.pgquiver.admin.monitoring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.pgquiver.admin.store.Measured;
import dev.pgquiver.admin.store.Sample;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class SampleSumTest {
  private static List<Measured> series(int clients, long... times) {
    return LongStream.of(times)
        .mapToObj(
            time -> new Measured(new Sample(time, 2, clients, null, null, 0, 0, 0, clients), null))
        .toList();
  }

  @Test
  void samplesThatAreOutOfStepAddUpWithoutASawtooth() {
    assertThat(SampleSum.of(List.of(series(1, 10, 12, 14, 16), series(10, 11, 13, 15))))
        .extracting(Sample::clients)
        .containsExactly(11, 11, 11, 11);
  }

  @Test
  void anApplianceThatHasStoppedCountsNoLonger() {
    assertThat(SampleSum.of(List.of(series(1, 10, 12, 14, 16), series(10, 10))))
        .extracting(Sample::clients)
        .containsExactly(11, 11, 1, 1);
  }

  @Test
  void thereIsAGapOnlyWhereNoApplianceRan() {
    assertThat(SampleSum.of(List.of(series(1, 10, 12, 30), series(10, 11, 13, 15, 31))))
        .extracting(Sample::start, Sample::time)
        .containsExactly(tuple(8L, 10L), tuple(10L, 12L), tuple(12L, 15L), tuple(28L, 30L));
  }
}
