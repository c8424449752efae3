package dev.pgquiver.appliance.pool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.appliance.backend.Quota;
import java.util.List;

/**
 * Says whether a set of lanes may open another connection, or must give one up for others. It
 * counts the connections, draws on the shared quotas, and backs off after failures. Only opening
 * and closing take its lock.
 */
final class Capacity implements Quota.Taker {
  static final int MAX_OPENING = 8;

  /**
   * Lanes that have connections ask others for a slot after waiting so long, and lanes that need
   * theirs give up one in so long. That bounds how often a full quota makes anyone reconnect.
   */
  static final long TURN_NANOS = MILLISECONDS.toNanos(250);

  /** A place in line is given up if the lanes have not asked again for so long. */
  private static final long PLACE_NANOS = MILLISECONDS.toNanos(500);

  private static final long FIRST_BACK_OFF_MS = 50;
  private static final long MAX_BACK_OFF_MS = 1_000;

  /**
   * A server that says no is asked less often, and still less for a connection that nobody waits
   * for.
   */
  private static final long FIRST_REFUSED_BACK_OFF_MS = 250;

  private static final long MAX_SPARE_BACK_OFF_MS = 30_000;

  /** How much a connection is needed. */
  enum Need {
    /** Only to keep {@code minSize}. */
    SPARE,
    CLAIM,
    /** For a claim that cannot count on the connections that there are. */
    URGENT
  }

  private final Quota[] quotas;
  private final Runnable wake;
  private volatile int open;
  private volatile int opening;
  private volatile int failures;
  private volatile long retryAt;
  private volatile long spareRetryAt;
  private volatile long turnStartedAt;
  private volatile long askedAt;

  /** The quota where it stands in line, holding a slot of each earlier one; or -1. */
  private volatile int inLineAt = -1;

  /** All takers must name the quotas that they share in the same order. */
  Capacity(List<Quota> quotas, Runnable wake, long now) {
    this.quotas = quotas.toArray(Quota[]::new);
    this.wake = wake;
    this.retryAt = now;
    this.spareRetryAt = now;
    this.turnStartedAt = now;
  }

  /** Connections that are open or opening. */
  int open() {
    return open;
  }

  int opening() {
    return opening;
  }

  @Override
  public void slotFreed() {
    wake.run();
  }

  /** Whether nothing that is known stands in the way of another connection. */
  boolean hasRoom(int limit) {
    if (open >= limit) {
      return false;
    }
    for (Quota quota : quotas) {
      if (quota.isFull()) {
        return false;
      }
    }
    return true;
  }

  /** Whether anybody stands in line for a slot of one of its quotas. */
  boolean isAskedFor() {
    for (Quota quota : quotas) {
      if (quota.shortfall() > 0) {
        return true;
      }
    }
    return false;
  }

  /** Counts a connection as opening, if there may be another. */
  boolean tryOpen(int limit, Need need, long now) {
    if (!mayTry(limit, need, now)) {
      return false;
    }
    if (need != Need.SPARE) {
      askedAt = now;
    }
    int place = inLineAt;
    Need pressing = need == Need.CLAIM && canTakeSlack() ? Need.URGENT : need;
    boolean pointless =
        place >= 0 ? quotas[place].isFull() : pressing != Need.URGENT && !hasRoom(limit);
    return !pointless && takeSlots(limit, pressing, now);
  }

  private boolean canTakeSlack() {
    boolean slack = false;
    for (Quota quota : quotas) {
      if (quota.isFull() && !quota.hasSlack()) {
        return false;
      }
      slack |= quota.hasSlack();
    }
    return slack;
  }

  private boolean mayTry(int limit, Need need, long now) {
    return open < limit
        && opening < (failures > 0 ? 1 : MAX_OPENING)
        && now - (need == Need.SPARE ? spareRetryAt : retryAt) >= 0;
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // Written under the lock.
  private synchronized boolean takeSlots(int limit, Need need, long now) {
    if (!mayTry(limit, need, now)) {
      return false;
    }
    for (int held = 0; held < inLineAt; held++) {
      if (quotas[held].isOverdrawn()) {
        leaveLine();
      }
    }
    boolean standInLine = need == Need.URGENT || inLineAt >= 0;
    for (int next = Math.max(0, inLineAt); next < quotas.length; next++) {
      if (!quotas[next].take(this, standInLine)) {
        if (standInLine) {
          inLineAt = next;
        } else {
          giveBack(next);
        }
        return false;
      }
    }
    inLineAt = -1;
    open++;
    opening++;
    return true;
  }

  private void giveBack(int count) {
    for (int index = 0; index < count; index++) {
      quotas[index].giveBack();
    }
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // Written under the lock.
  synchronized void opened(long now) {
    opening--;
    forgetFailures(now);
    turnStartedAt = now;
  }

  synchronized void forgetFailures(long now) {
    failures = 0;
    retryAt = now;
    spareRetryAt = now;
  }

  /**
   * Returns whether waiting is in vain: PostgreSQL refuses logins, and no connection is left to
   * share.
   */
  @SuppressWarnings("NonAtomicVolatileUpdate") // Written under the lock.
  synchronized boolean failed(boolean refused, long now) {
    opening--;
    leaveLine();
    closed();
    long backOffMs =
        Math.min(
            MAX_BACK_OFF_MS, (refused ? FIRST_REFUSED_BACK_OFF_MS : FIRST_BACK_OFF_MS) << failures);
    retryAt = now + MILLISECONDS.toNanos(backOffMs);
    spareRetryAt =
        refused
            ? now
                + MILLISECONDS.toNanos(Math.min(MAX_SPARE_BACK_OFF_MS, MAX_BACK_OFF_MS << failures))
            : retryAt;
    failures = Math.min(failures + 1, 10);
    return refused && open == opening;
  }

  @SuppressWarnings("NonAtomicVolatileUpdate") // Written under the lock.
  synchronized void closed() {
    open--;
    giveBack(quotas.length);
  }

  /** Whether a free connection must close, so that others can have its slot. */
  boolean mustYield(boolean needed, long now) {
    for (int index = 0; index < quotas.length; index++) {
      Quota quota = quotas[index];
      if (quota.shortfall() > (inLineAt == index ? 1 : 0)
          && (!needed || quota.isOverdrawn() || now - turnStartedAt > TURN_NANOS)) {
        turnStartedAt = now;
        // Or the slot would come straight back.
        leaveLine();
        return true;
      }
    }
    return false;
  }

  /** Gives up a place in line that is of no more use. */
  void reviewPlace(boolean needed, long now) {
    if (inLineAt >= 0 && (!needed || now - askedAt > PLACE_NANOS)) {
      leaveLine();
    }
  }

  private synchronized void leaveLine() {
    int place = inLineAt;
    if (place >= 0) {
      inLineAt = -1;
      quotas[place].leaveLine(this);
      giveBack(place);
    }
  }
}
