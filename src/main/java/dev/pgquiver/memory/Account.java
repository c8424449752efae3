package dev.pgquiver.memory;

import dev.pgquiver.protocol.PgError;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;

/** What one session holds. Confined to its loop; the budget hears of whole kilobytes. */
public final class Account {
  private static final int GRAIN_BITS = 10;
  private static final Holding[] HOLDINGS = Holding.values();

  /**
   * Ends a session. It is called once, on any thread and under a lock, so it only passes the news
   * on.
   */
  public interface Evictor {
    void evict();
  }

  private final MemoryBudget budget;
  private final int[] parts = new int[HOLDINGS.length];
  private long total;
  private long shared;

  // Guarded by the budget.
  long charged;
  long weight;
  boolean evicted;

  volatile Evictor evictor;

  public Account(MemoryBudget budget, Evictor evictor) {
    this.budget = budget;
    this.evictor = evictor;
  }

  public MemoryBudget budget() {
    return budget;
  }

  public void onEviction(Evictor next) {
    evictor = next;
  }

  public void set(Holding holding, long bytes) {
    int grains = (int) (bytes >> GRAIN_BITS);
    int before = parts[holding.ordinal()];
    if (grains != before) {
      parts[holding.ordinal()] = grains;
      total += (long) (grains - before) << GRAIN_BITS;
      budget.update(this, Math.max(0, total - shared), total);
    }
  }

  /** So much of what it holds is a {@link SharedCharge}, which the budget counts only once. */
  public void setShared(long bytes) {
    long rounded = bytes >> GRAIN_BITS << GRAIN_BITS;
    if (rounded != shared) {
      shared = rounded;
      budget.update(this, Math.max(0, total - shared), total);
    }
  }

  /** What to tell a session that is evicted. */
  public PgError evictionError() {
    Holding most =
        Collections.max(
            List.of(HOLDINGS), Comparator.comparingInt(holding -> parts[holding.ordinal()]));
    return PgError.fatal(
        PgError.OUT_OF_MEMORY,
        budget.exhausted()
            + ", and this session held the most: "
            + MemoryBudget.inWords(total)
            + ", mainly "
            + most.description
            + "; "
            + most.remedy
            + ", or give "
            + budget.owner
            + " more memory");
  }
}
