package dev.pgquiver.appliance.backend;

import java.util.ArrayList;
import java.util.List;

/**
 * A cap that several takers share. Those who find it full can stand in line, and a slot that comes
 * free is then theirs.
 */
public final class Quota {
  /** Something that waits for a slot. */
  public interface Taker {
    /** Its turn has come. Called from any thread, under the quota's lock. */
    void slotFreed();
  }

  private final List<Taker> line = new ArrayList<>();
  private final Runnable shortage;
  private int limit = Integer.MAX_VALUE;
  private int used;

  /** Slots that have been given back, of connections that the server has yet to close. */
  private int lingering;

  private volatile int free = limit;
  private volatile boolean overdrawn;
  private volatile int shortfall = -limit;
  private volatile boolean slack;

  public Quota() {
    this(() -> {});
  }

  /** {@code shortage} runs, under the lock, whenever there is a {@link #shortfall}. */
  Quota(Runnable shortage) {
    this.shortage = shortage;
  }

  public synchronized void setLimit(int next) {
    limit = next;
    publishAndWake();
  }

  public synchronized int used() {
    return used;
  }

  /** With those that the server has yet to close. */
  public synchronized int held() {
    return used + lingering;
  }

  public synchronized int waiting() {
    return line.size();
  }

  public boolean isFull() {
    return free <= 0;
  }

  /** Whether more is in use than a lowered limit allows. */
  public boolean isOverdrawn() {
    return overdrawn;
  }

  /** How many connections must close before all who stand in line have a slot. */
  public int shortfall() {
    return shortfall;
  }

  /** Whether some slot has long been idle, so that asking for it harms nobody. */
  public boolean hasSlack() {
    return slack;
  }

  void setSlack(boolean now) {
    slack = now;
  }

  public synchronized boolean take(Taker taker, boolean standInLine) {
    int place = line.indexOf(taker);
    boolean taken = (place < 0 ? line.size() : place) < limit - used - lingering;
    if (taken) {
      used++;
      line.remove(taker);
    } else if (standInLine && place < 0) {
      line.add(taker);
    }
    publish();
    return taken;
  }

  public synchronized void giveBack() {
    used--;
    publishAndWake();
  }

  /** Call it before {@link #giveBack}. Nobody gets that slot until {@link #endLingering}. */
  synchronized void linger() {
    lingering++;
  }

  synchronized void endLingering() {
    lingering--;
    publishAndWake();
  }

  public synchronized void leaveLine(Taker taker) {
    line.remove(taker);
    publishAndWake();
  }

  private void publish() {
    free = limit - used - lingering;
    overdrawn = used > limit;
    shortfall = line.size() - (limit - used);
    if (shortfall > 0) {
      shortage.run();
    }
  }

  private void publishAndWake() {
    publish();
    for (int place = 0; place < Math.min(line.size(), free); place++) {
      line.get(place).slotFreed();
    }
  }
}
