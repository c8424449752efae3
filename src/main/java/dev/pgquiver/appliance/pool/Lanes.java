package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.Quota;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Decides who gets the connections of one login to one backend, and when they open and close. It
 * does no I/O and reads no clock: events come in, and a {@link LaneDriver} does what follows.
 *
 * <p>Each loop has a lane with its own idle servers and waiting claims, so borrowing takes no lock.
 * Lanes publish their counts. A free server moves to another loop when that lane has a claim and
 * this one has none, or when the claim there is clearly older.
 *
 * <p>Claims are answered only in {@link #woken}, {@link #tick} and {@link #openFailed}, so never on
 * the stack of one who requests or releases.
 */
final class Lanes<C extends WaitQueue.Entry, S extends Lanes.Member> {
  /**
   * Claims this close in age count as equally old, which keeps servers from moving all the time.
   */
  private static final long FAIRNESS_NANOS = 5_000_000;

  private static final int AFFINITY_DEPTH = 8;

  /** What the lanes keep about a server. */
  static class Member {
    private static final int NOWHERE = -1;

    private volatile int loop = NOWHERE;
    private long openedAt;
    private long idleSince;
    private boolean parked;

    /** False while it moves, and once it is closed. */
    final boolean isOn(int index) {
      return loop == index;
    }

    public final long idleSince() {
      return idleSince;
    }

    /** Another thread may be a moment behind. */
    final boolean isParked() {
      return parked;
    }

    /** Negative while it moves, and once it is closed. */
    final int loop() {
      return loop;
    }
  }

  private final LaneDriver<C, S> driver;
  private final Capacity capacity;
  private final List<Lane> lanes = new ArrayList<>();

  /** A refused login fails every claim that was queued before the attempt began. */
  private record Refusal(PgError error, long at) {}

  private volatile @Nullable Refusal refusal;

  Lanes(int loops, List<Quota> quotas, LaneDriver<C, S> driver, long now) {
    this.driver = driver;
    this.capacity = new Capacity(quotas, this::wakeWaiters, now);
    for (int loop = 0; loop < loops; loop++) {
      lanes.add(new Lane(loop));
    }
  }

  /** Connections that are open or opening. */
  int open() {
    return capacity.open();
  }

  int opening() {
    return capacity.opening();
  }

  int idle() {
    int idle = 0;
    for (int loop = 0; loop < lanes.size(); loop++) {
      idle += lanes.get(loop).idleCount;
    }
    return idle;
  }

  int waiting() {
    int waiting = 0;
    for (int loop = 0; loop < lanes.size(); loop++) {
      waiting += lanes.get(loop).waiters.size();
    }
    return waiting;
  }

  private Lane lane(int loop) {
    assert driver.inLoop(loop);
    return lanes.get(loop);
  }

  /** Returns a server if one is free and nobody is ahead. Otherwise the claim waits. */
  @Nullable S request(C claim, long now) {
    Lane lane = lane(claim.loop);
    boolean first = lane.waiters.size() == 0 && !lane.idle.isEmpty() && lane.needier() == null;
    S server = first ? lane.take(claim) : null;
    if (server == null) {
      lane.waiters.add(claim);
      if (!lane.idle.isEmpty()) {
        lane.wake();
      }
      lane.seek(now);
    }
    return server;
  }

  /** Takes back a server that was lent. One that is no longer usable is closed. */
  void release(int loop, S server, long now) {
    Lane lane = lane(loop);
    if (!server.isOn(loop)) {
      return;
    }
    if (isUnwanted(server, now)) {
      close(server);
    } else {
      lane.park(server, now);
    }
  }

  /** A new connection takes the slot of one that was lent. */
  void replaced(int loop, S former, S server, long now) {
    assert driver.inLoop(loop) && former.isOn(loop);
    ((Member) former).loop = Member.NOWHERE;
    ((Member) server).loop = loop;
    ((Member) server).openedAt = now;
  }

  /**
   * Whether claims wait, here or for a slot that these lanes hold, and no connection can be opened.
   */
  boolean isShort() {
    return (waiting() > opening() && !capacity.hasRoom(driver.limits().size()))
        || capacity.isAskedFor();
  }

  void opened(int loop, S server, long now) {
    Lane lane = lane(loop);
    lane.connecting--;
    if (driver.isUsable(server)) {
      refusal = null;
      capacity.opened(now);
      ((Member) server).openedAt = now;
      lane.admit(server, now);
    } else {
      // Whatever spoiled this one may spoil the next, so it counts towards the back-off.
      driver.close(server);
      capacity.failed(false, now);
    }
    wakeWaiters();
  }

  /** {@code refused} means that PostgreSQL was reached, and rejected the login. */
  void openFailed(int loop, PgError error, boolean refused, long now) {
    Lane lane = lane(loop);
    lane.connecting--;
    if (capacity.failed(refused, now)) {
      refusal = new Refusal(error, now);
    }
    wakeWaiters();
    lane.passOnRefusal();
  }

  /** Tries again at once, since the cause of a refusal may be gone. Any thread may call this. */
  void forgetFailures(long now) {
    refusal = null;
    capacity.forgetFailures(now);
  }

  /** Closes a server if it is idle, and another needs its slot. */
  void reclaim(int loop, S server, long now) {
    Lane lane = lane(loop);
    if (server.isOn(loop)
        && server.isParked()
        && waiting() == 0
        && capacity.mustYield(false, now)) {
      lane.unpark(server);
      close(server);
    }
  }

  void arrived(int loop, S server, long now) {
    Lane lane = lane(loop);
    lane.admit(server, now);
    lane.arriving.decrementAndGet();
    // A server that was promised to this lane may have kept others from sending theirs.
    lane.wake();
  }

  /** A server's connection has closed, whether it was idle or lent. */
  void lost(int loop, S server) {
    Lane lane = lane(loop);
    if (server.isOn(loop)) {
      lane.unpark(server);
      close(server);
    }
  }

  void woken(int loop, long now) {
    Lane lane = lane(loop);
    lane.awake.set(false);
    lane.passOnRefusal();
    lane.dispatch(now);
  }

  /** Takes all of a loop's claims out, so that they can be routed anew. */
  void drainWaiters(int loop, List<C> claims) {
    lane(loop).waiters.drainTo(claims);
  }

  /** Applies the time limits. Call it ten times a second on each loop. */
  void tick(int loop, long now) {
    Lane lane = lane(loop);
    lane.dispatch(now);
    LaneLimits limits = driver.limits();
    for (S server : List.copyOf(lane.idle)) {
      boolean surplus =
          open() > limits.minSize()
              && Timeouts.passed(limits.timeouts().serverIdleMs(), now - server.idleSince());
      if (surplus || isUnwanted(server, now)) {
        lane.unpark(server);
        close(server);
      }
    }
    long waitMs = limits.timeouts().waitMs();
    for (C claim = lane.waiters.pollOverdue(waitMs, now);
        claim != null;
        claim = lane.waiters.pollOverdue(waitMs, now)) {
      driver.timeOut(claim);
    }
    capacity.reviewPlace(waiting() > 0, now);
  }

  /** Opens one connection if there are fewer than {@code minSize}. */
  void keepMinimum(int loop, long now) {
    LaneLimits limits = driver.limits();
    lane(loop).tryOpen(Math.min(limits.minSize(), limits.size()), Capacity.Need.SPARE, now);
  }

  private boolean isUnwanted(S server, long now) {
    long lifetimeMs = driver.limits().timeouts().serverLifetimeMs();
    boolean needed = waiting() > 0;
    return !driver.isUsable(server)
        || isOversized(needed)
        || Timeouts.passed(lifetimeMs, now - ((Member) server).openedAt)
        || capacity.mustYield(needed, now);
  }

  private boolean isOversized(boolean needed) {
    LaneLimits limits = driver.limits();
    return open() > limits.size() + (needed ? limits.reserveSize() : 0);
  }

  /** Frees the slot at once, so that no other connection is closed for the same reason. */
  private void close(S server) {
    ((Member) server).loop = Member.NOWHERE;
    driver.close(server);
    capacity.closed();
    wakeWaiters();
  }

  private void wakeWaiters() {
    for (Lane lane : lanes) {
      if (lane.waiters.size() > 0) {
        lane.wake();
      }
    }
  }

  private final class Lane {
    final int loop;
    final ArrayDeque<S> idle = new ArrayDeque<>();
    final WaitQueue<C> waiters = new WaitQueue<>();
    final AtomicInteger arriving = new AtomicInteger();
    final AtomicBoolean awake = new AtomicBoolean();
    volatile int idleCount;
    int connecting;

    Lane(int loop) {
      this.loop = loop;
    }

    void wake() {
      if (!awake.get() && awake.compareAndSet(false, true)) {
        driver.wake(loop);
      }
    }

    /** Neither age nor quotas count here: a server that came for a claim gets to serve it. */
    void admit(S server, long now) {
      ((Member) server).loop = loop;
      if (!driver.isUsable(server) || isOversized(waiting() > 0)) {
        close(server);
      } else {
        park(server, now);
      }
    }

    void park(S server, long now) {
      ((Member) server).idleSince = now;
      ((Member) server).parked = true;
      idle.addLast(server);
      // Publishing before looking at the others means that they or we see the match.
      idleCount = idle.size();
      if (waiting() > 0) {
        wake();
      }
    }

    void unpark(S server) {
      ((Member) server).parked = false;
      idle.removeLastOccurrence(server);
      idleCount = idle.size();
    }

    /** Claims beyond the servers that are here or on their way from another lane. */
    int unmet() {
      return waiters.size() - idleCount - arriving.get();
    }

    void passOnRefusal() {
      Refusal last = refusal;
      for (int left = last == null ? 0 : waiters.size(); left > 0; left--) {
        C claim = waiters.peek();
        if (last != null && claim != null && claim.since - last.at <= 0) {
          claim.leaveQueue();
          driver.refuse(claim, last.error);
        }
      }
    }

    void dispatch(long now) {
      boolean gaveAway = false;
      while (!idle.isEmpty() && giveOneAway()) {
        gaveAway = true;
      }
      seek(now);
      // Another lane may have counted on a server that has now gone elsewhere.
      if (gaveAway && idle.isEmpty() && capacity.hasRoom(driver.limits().size())) {
        wakeWaiters();
      }
      capacity.reviewPlace(waiting() > 0, now);
    }

    private boolean giveOneAway() {
      Lane needier = needier();
      if (needier != null) {
        S server = idle.removeFirst();
        ((Member) server).parked = false;
        needier.arriving.incrementAndGet();
        idleCount = idle.size();
        ((Member) server).loop = Member.NOWHERE;
        driver.move(server, needier.loop);
        return true;
      }
      C claim = waiters.peek();
      S server = claim == null ? null : take(claim);
      if (claim == null || server == null) {
        return false;
      }
      claim.leaveQueue();
      driver.lend(claim, server);
      return true;
    }

    @Nullable Lane needier() {
      Lane best = null;
      for (int index = 0; index < lanes.size(); index++) {
        Lane other = lanes.get(index);
        if (other == this || other.unmet() <= 0) {
          continue;
        }
        long since = other.waiters.oldest();
        if (best != null
            ? since - best.waiters.oldest() < 0
            : waiters.size() == 0 || waiters.oldest() - since > FAIRNESS_NANOS) {
          best = other;
        }
      }
      return best;
    }

    /** Null if no idle server is usable, or the claim may not begin. */
    @Nullable S take(C claim) {
      while (!idle.isEmpty()) {
        S server = idle.size() == 1 ? idle.getLast() : bestFor(claim);
        boolean usable = driver.isUsable(server);
        if (usable && !driver.begin(claim)) {
          return null;
        }
        unpark(server);
        if (usable) {
          return server;
        }
        close(server);
      }
      return null;
    }

    /** Looks only at those used last, so that the others can grow idle and close. */
    private S bestFor(C claim) {
      Iterator<S> recent = idle.descendingIterator();
      S best = recent.next();
      LaneDriver.Fit bestFit = driver.fit(best, claim);
      for (int depth = 1;
          depth < AFFINITY_DEPTH && bestFit != LaneDriver.Fit.SAME_SESSION && recent.hasNext();
          depth++) {
        S server = recent.next();
        LaneDriver.Fit fit = driver.fit(server, claim);
        if (fit.compareTo(bestFit) > 0) {
          best = server;
          bestFit = fit;
        }
      }
      return best;
    }

    /** Finds servers for the claims that have none coming: in another lane, or by connecting. */
    void seek(long now) {
      if (unmet() <= connecting) {
        return;
      }
      for (int index = 0; index < lanes.size(); index++) {
        Lane other = lanes.get(index);
        if (other != this && other.idleCount > other.waiters.size()) {
          other.wake();
          return;
        }
      }
      LaneLimits limits = driver.limits();
      long waited = now - waiters.oldest();
      boolean reserve = Timeouts.passed(limits.timeouts().reserveAfterMs(), waited);
      int limit = limits.size() + (reserve ? limits.reserveSize() : 0);
      boolean opened = true;
      while (opened && unmet() > connecting) {
        boolean urgent = open() == 0 || waited > Capacity.TURN_NANOS;
        opened = tryOpen(limit, urgent ? Capacity.Need.URGENT : Capacity.Need.CLAIM, now);
      }
    }

    boolean tryOpen(int limit, Capacity.Need need, long now) {
      if (open() >= limit || !driver.mayOpen() || !capacity.tryOpen(limit, need, now)) {
        return false;
      }
      connecting++;
      driver.open(loop);
      return true;
    }
  }
}
