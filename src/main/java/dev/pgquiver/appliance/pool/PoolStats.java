package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.journal.LoginFailures;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;

/** A pool's counters. */
public final class PoolStats {
  public final AtomicInteger pinned = new AtomicInteger();
  public final LoginFailures loginFailures = new LoginFailures();
  public final LongAdder previousPasswordLogins = new LongAdder();

  /** Transactions that a mirror did not get, or got only in part. */
  public final LongAdder mirrorDrops = new LongAdder();

  private final Traffic[] byLoop;

  PoolStats(int loops) {
    byLoop = new Traffic[loops];
    Arrays.setAll(byLoop, loop -> new Traffic());
  }

  public Traffic on(int loop) {
    return byLoop[loop];
  }

  public List<Traffic> byLoop() {
    return List.of(byLoop);
  }
}
