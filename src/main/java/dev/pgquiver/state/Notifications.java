package dev.pgquiver.state;

import dev.pgquiver.memory.SharedCharge;
import java.util.List;

/**
 * Notifications that came together, in order. All sessions that listen on the same channels get the
 * same ones.
 *
 * @param charge retained for each session that gets them, which releases it when it is done
 */
public record Notifications(List<Notification> all, int weight, SharedCharge charge) {
  public Notifications(List<Notification> all, SharedCharge charge) {
    this(all, weightOf(all), charge);
  }

  public static int weightOf(List<Notification> all) {
    return all.stream().mapToInt(Notification::weight).sum();
  }
}
