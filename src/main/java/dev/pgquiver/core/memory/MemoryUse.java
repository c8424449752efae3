package dev.pgquiver.core.memory;

import dev.pgquiver.core.protocol.PgError;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.LongSupplier;

/** What one session holds. Confined to its loop; the budget hears of whole kilobytes. */
public final class MemoryUse {
  private static final int GRAIN_BITS = 10;
  private static final Holding[] HOLDINGS = Holding.values();

  private final MemoryBudget budget;
  private final int[] parts = new int[HOLDINGS.length];
  private long own;
  private long sharedTexts;
  private long sharedNotifications;

  // Guarded by the budget.
  long charged;
  long weight;
  long leaving;
  boolean evicted;

  /** Its part of what it shares, which any thread may ask for when a session must be chosen. */
  volatile LongSupplier fairShare = () -> 0;

  /**
   * Ends the session. It runs once, on any thread and under a lock, so it only passes the news on.
   */
  volatile Runnable evictor;

  public MemoryUse(MemoryBudget budget, Runnable evictor) {
    this.budget = budget;
    this.evictor = evictor;
  }

  public MemoryBudget budget() {
    return budget;
  }

  public void onEviction(Runnable next) {
    evictor = next;
  }

  public void set(Holding holding, long bytes) {
    int grains = (int) (bytes >> GRAIN_BITS);
    int before = parts[holding.ordinal()];
    if (grains != before) {
      parts[holding.ordinal()] = grains;
      own += (long) (grains - before) << GRAIN_BITS;
      publish();
    }
  }

  /** It also holds so much that has a {@link SharedCharge}, and so is counted already. */
  public void setShared(long texts, long notifications) {
    boolean changed =
        (texts + notifications) >> GRAIN_BITS != (sharedTexts + sharedNotifications) >> GRAIN_BITS;
    sharedTexts = texts;
    sharedNotifications = notifications;
    if (changed) {
      publish();
    }
  }

  public void findFairShareWith(LongSupplier share) {
    fairShare = share;
  }

  private void publish() {
    budget.update(this, own, own + sharedTexts + sharedNotifications);
  }

  private long bytesOf(Holding holding) {
    return ((long) parts[holding.ordinal()] << GRAIN_BITS)
        + (holding == Holding.STATEMENTS
            ? sharedTexts
            : holding == Holding.NOTIFICATIONS ? sharedNotifications : 0);
  }

  /** What to tell a session that is evicted. */
  public PgError evictionError() {
    Holding most = Collections.max(List.of(HOLDINGS), Comparator.comparingLong(this::bytesOf));
    return PgError.fatal(
        PgError.OUT_OF_MEMORY,
        budget.exhausted()
            + ", and this session held the most: "
            + MemoryBudget.inWords(own + sharedTexts + sharedNotifications)
            + ", mainly "
            + most.description
            + "; "
            + most.remedy
            + ", or give "
            + budget.owner
            + " more memory");
  }
}
