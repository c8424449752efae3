package dev.pgquiver.core.state;

import dev.pgquiver.core.memory.SharedCharge;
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
  private final Backlog backlog;

  /** {@code charges} are one for each channel, retained for every session that is to get it. */
  public Notifications(List<Notification> all, List<SharedCharge> charges) {
    this.all = all;
    this.charges = charges;
    this.weight = (int) charges.stream().mapToLong(SharedCharge::bytes).sum();
    this.fairShare = (int) charges.stream().mapToLong(SharedCharge::fairShare).sum();
    this.backlog = new Backlog();
  }

  private Notifications(Notifications shared, Backlog backlog) {
    this.all = shared.all;
    this.charges = shared.charges;
    this.weight = shared.weight;
    this.fairShare = shared.fairShare;
    this.backlog = backlog;
  }

  /** The same for one session, in whose backlog they count until it releases them. */
  public Notifications countedIn(Backlog own) {
    own.add(weight);
    return new Notifications(this, own);
  }

  /** The session's client is taking some. */
  public void noteDelivery() {
    backlog.noteDelivery();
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
    backlog.add(-weight);
  }
}
