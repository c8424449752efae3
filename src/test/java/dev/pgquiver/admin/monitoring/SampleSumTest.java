package dev.pgquiver.admin.monitoring;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pgquiver.admin.store.Measured;
import dev.pgquiver.admin.store.Sample;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class SampleSumTest {
  private static List<Measured> series(int clients, long... times) {
    return LongStream.of(times)
        .mapToObj(
            time -> new Measured(new Sample(time, clients, null, null, 0, 0, 0, clients), 2, null))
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
}
