package dev.pgquiver.core.memory;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import io.netty.util.internal.PlatformDependent;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * Counts heap, direct and native memory alike. Any thread may use it.
 *
 * <p>Up to half of it, windows grow. From three quarters, they shrink and large messages wait. Past
 * all of it, the largest holder is evicted.
 */
public final class MemoryBudget {
  /** For connections whose number and appetite the operator decides, such as those to servers. */
  public static final MemoryBudget UNLIMITED = new MemoryBudget("pgquiver", Long.MAX_VALUE / 4);

  public static final int MIN_MB = 8;

  /** What an idle session costs. */
  private static final int SESSION_BYTES = 2 * 1024;

  private static final int TLS_SESSION_BYTES = 16 * 1024;

  /** Ending a session that holds less would free too little to be worth it. */
  private static final int WORTH_EVICTING = 4 * 1024;

  private static final class Waiter {
    final long bytes;
    final Runnable admitted;
    boolean promised;

    Waiter(long bytes, Runnable admitted) {
      this.bytes = bytes;
      this.admitted = admitted;
    }
  }

  final String owner;
  private final long limit;
  private final long tight;
  private final Set<MemoryUse> holders = new HashSet<>();
  private final Set<Waiter> waiters = new LinkedHashSet<>();
  private volatile long used;

  /** Held by sessions that are on their way out. */
  private long leaving;

  /** To waiters that have been admitted, and have yet to count it. */
  private long promised;

  /** Large messages are read up to this. It rises while they wait in vain. */
  private long ceiling;

  private long evictions;

  /** {@code owner} is what errors call the process. */
  public MemoryBudget(String owner, long limit) {
    this.owner = owner;
    this.limit = limit;
    this.tight = limit / 4 * 3;
    this.ceiling = tight;
  }

  /**
   * Half of the heap's limit, which the JVM takes from the container's, unless direct memory is
   * scarcer.
   */
  public static long defaultLimit() {
    return Math.min(
        Runtime.getRuntime().maxMemory() / 2, PlatformDependent.maxDirectMemory() / 4 * 3);
  }

  public long limit() {
    return limit;
  }

  public long used() {
    return used;
  }

  public synchronized long evictions() {
    return evictions;
  }

  /** How many sessions are not read from until there is room for their message. */
  public synchronized int waiting() {
    return waiters.size();
  }

  /** Whether so much can be spent on speed alone. */
  public boolean canSpare(long bytes) {
    return used + bytes <= limit / 2;
  }

  public boolean isTight() {
    return used > tight;
  }

  /** Whether a large message may be read now. */
  public synchronized boolean hasRoomFor(long bytes) {
    return used + promised + bytes <= ceiling;
  }

  /** Throws if the budget is used up by holders that are too small to evict. */
  public synchronized void requireRoomForSession() {
    if (used - leaving + SESSION_BYTES > limit && holders.isEmpty()) {
      throw new PgException(
          PgError.OUT_OF_MEMORY,
          exhausted()
              + " by the number of its sessions; close some, or give "
              + owner
              + " more memory");
    }
  }

  public synchronized void addSession(boolean ownTls) {
    add(ownTls ? TLS_SESSION_BYTES : SESSION_BYTES);
  }

  public synchronized void removeSession(boolean ownTls) {
    add(-(ownTls ? TLS_SESSION_BYTES : SESSION_BYTES));
  }

  synchronized void addShared(long bytes) {
    add(bytes);
  }

  synchronized void update(MemoryUse memory, long charged, long weight) {
    if (weight < WORTH_EVICTING) {
      leaving -= memory.leaving;
      memory.leaving = 0;
    }
    long growth = charged - memory.charged;
    memory.charged = charged;
    memory.weight = weight;
    if (weight >= WORTH_EVICTING && !memory.evicted) {
      holders.add(memory);
    } else {
      holders.remove(memory);
    }
    add(growth);
  }

  private void add(long bytes) {
    used += bytes;
    if (bytes > 0) {
      evict();
    } else {
      admitThoseThatFit();
    }
  }

  private void evict() {
    while (used - leaving > limit && !holders.isEmpty()) {
      MemoryUse largest = largest();
      holders.remove(largest);
      largest.evicted = true;
      leaving += largest.leaving;
      evictions++;
      largest.evictor.run();
    }
  }

  /**
   * Also notes how much would go with it. A fair share is costly to find, and never over the
   * weight.
   */
  private MemoryUse largest() {
    List<MemoryUse> byWeight =
        holders.stream().sorted(Comparator.comparingLong(memory -> -memory.weight)).toList();
    MemoryUse largest = byWeight.get(0);
    long most = 0;
    for (MemoryUse memory : byWeight) {
      long held = memory.weight <= most ? 0 : memory.charged + memory.fairShare.getAsLong();
      if (held > most) {
        largest = memory;
        most = held;
      }
    }
    largest.leaving = most;
    return largest;
  }

  /**
   * {@code admitted} runs on any thread and under a lock. Returns what must be run once the room
   * has been counted, or is not wanted any more.
   */
  public synchronized Runnable awaitRoom(long bytes, Runnable admitted) {
    Waiter waiter = new Waiter(bytes, admitted);
    waiters.add(waiter);
    return () -> withdraw(waiter);
  }

  private synchronized void withdraw(Waiter waiter) {
    waiters.remove(waiter);
    promised -= waiter.promised ? waiter.bytes : 0;
  }

  private void admitThoseThatFit() {
    if (!waiters.isEmpty() && hasRoomFor(0)) {
      for (Waiter waiter : List.copyOf(waiters)) {
        if (hasRoomFor(waiter.bytes)) {
          admit(waiter);
        }
      }
    }
  }

  private void admit(Waiter waiter) {
    waiters.remove(waiter);
    waiter.promised = true;
    promised += waiter.bytes;
    waiter.admitted.run();
  }

  /**
   * Call it ten times a second. The oldest waiter goes on even without room, so that sessions which
   * never let go cannot hold up the rest.
   */
  public synchronized void tick() {
    // An evicted session may have freed less than its share.
    evict();
    if (!waiters.isEmpty()) {
      admit(waiters.iterator().next());
      ceiling = Math.min(limit, Math.max(ceiling, used + promised));
      admitThoseThatFit();
    } else if (!isTight()) {
      ceiling = tight;
    }
  }

  String exhausted() {
    return "the memory budget of " + owner + " (" + inWords(limit) + ") is used up";
  }

  static String inWords(long bytes) {
    return bytes < 10 << 20 ? (bytes >> 10) + " KB" : (bytes >> 20) + " MB";
  }
}
