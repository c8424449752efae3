package dev.pgquiver.pool;

import java.util.ArrayList;
import java.util.List;

/**
 * A cap on server connections that several takers share. Those who find it full can stand in line,
 * and a slot that comes free is then theirs. Only opening and closing take its lock.
 */
final class Quota {
  /** One who can stand in line. */
  interface Taker {
    /** Its turn has come. Called from any thread, under the quota's lock. */
    void slotFreed();
  }

  private final List<Taker> line = new ArrayList<>();
  private int limit = Integer.MAX_VALUE;
  private int used;
  private volatile int free = limit;
  private volatile int shortfall = -limit;

  synchronized void setLimit(int next) {
    limit = next;
    publishAndWake();
  }

  boolean isFull() {
    return free <= 0;
  }

  /** Whether more is in use than a lowered limit allows. */
  boolean isOverdrawn() {
    return free < 0;
  }

  /** How many connections must close before all who stand in line have a slot. */
  int shortfall() {
    return shortfall;
  }

  synchronized boolean take(Taker taker, boolean standInLine) {
    int place = line.indexOf(taker);
    boolean taken = (place < 0 ? line.size() : place) < limit - used;
    if (taken) {
      used++;
      line.remove(taker);
    } else if (standInLine && place < 0) {
      line.add(taker);
    }
    publish();
    return taken;
  }

  synchronized void giveBack() {
    used--;
    publishAndWake();
  }

  synchronized void leaveLine(Taker taker) {
    line.remove(taker);
    publishAndWake();
  }

  private void publish() {
    free = limit - used;
    shortfall = line.size() - free;
  }

  private void publishAndWake() {
    publish();
    for (int place = 0; place < Math.min(line.size(), limit - used); place++) {
      line.get(place).slotFreed();
    }
  }
}
