package dev.pgquiver.appliance.rules;

import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;

/** Lets so many sessions have a server at once, and the others in the order in which they came. */
public final class Turns {
  /** Stands in line. */
  public interface Waiter {
    /** It has a turn now, which it must give back. Called from any thread, under the lock. */
    void granted();
  }

  private final Set<Waiter> line = new LinkedHashSet<>();
  private int limit;
  private int held;
  private boolean open;

  /** Returns false if the waiter has been put in line instead. */
  public synchronized boolean take(Waiter waiter) {
    boolean free = open && line.isEmpty() && held < limit;
    if (free) {
      held++;
    } else {
      line.add(waiter);
    }
    return free;
  }

  /** Counts a session that had its server before the rule, even beyond the limit. */
  public synchronized void seize() {
    held++;
  }

  /** All those have been counted, so turns can be given. */
  public synchronized void open() {
    open = true;
    serve();
  }

  public synchronized void giveBack() {
    held--;
    serve();
  }

  public synchronized void leave(Waiter waiter) {
    line.remove(waiter);
  }

  public synchronized void setLimit(int next) {
    limit = next;
    serve();
  }

  private void serve() {
    for (Iterator<Waiter> waiters = line.iterator(); open && held < limit && waiters.hasNext(); ) {
      Waiter first = waiters.next();
      waiters.remove();
      held++;
      first.granted();
    }
  }

  public synchronized int held() {
    return held;
  }

  public synchronized int waiting() {
    return line.size();
  }
}
