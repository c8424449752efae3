package dev.pgquiver.appliance.rules;

import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Lets so many sessions go on at once, and the others in the order in which they came. */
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

  /** Returns false if there is none. The waiter, if one is given, has then been put in line. */
  public synchronized boolean take(@Nullable Waiter waiter) {
    boolean free = isFree();
    if (free) {
      held++;
    } else if (waiter != null) {
      line.add(waiter);
    }
    return free;
  }

  public synchronized boolean isFree() {
    return open && line.isEmpty() && held < limit;
  }

  /** Counts a session that has its server already, even beyond the limit. */
  public synchronized void seize() {
    held++;
  }

  /** All those have been counted, so turns can be given. */
  synchronized void open() {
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

  synchronized void setLimit(int next) {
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
