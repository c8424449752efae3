package dev.pgquiver.state;

import dev.pgquiver.memory.SharedCharge;
import java.util.List;

/**
 * Notifications that came together, in order. All sessions that listen on the same channels get the
 * same ones.
 */
public final class Notifications {
  private final List<Notification> all;
  private final List<SharedCharge> charges;
  private final int weight;
  private final int fairShare;

  /** {@code charges} are one for each channel, retained for every session that is to get it. */
  public Notifications(List<Notification> all, List<SharedCharge> charges) {
    this.all = all;
    this.charges = charges;
    this.weight = (int) charges.stream().mapToLong(SharedCharge::bytes).sum();
    this.fairShare = (int) charges.stream().mapToLong(SharedCharge::fairShare).sum();
  }

  public List<Notification> all() {
    return all;
  }

  public int weight() {
    return weight;
  }

  /** What fell to each session when they came. */
  public int fairShare() {
    return fairShare;
  }

  /** Each session calls it once, when it is done with them. */
  public void release() {
    charges.forEach(SharedCharge::release);
  }
}
