package dev.pgquiver.memory;

import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import io.netty.util.internal.PlatformDependent;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.PriorityQueue;
import java.util.Queue;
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

  private record Waiter(long bytes, long turn, Runnable admitted) {}

  final String owner;
  private final long limit;
  private final Set<Account> holders = new HashSet<>();
  private final Queue<Waiter> waiters =
      new PriorityQueue<>(Comparator.comparingLong(Waiter::bytes).thenComparingLong(Waiter::turn));
  private volatile long used;

  /** Held by sessions that are on their way out. */
  private long leaving;

  private long turns;
  private long evictions;

  /** {@code owner} is what errors call the process. */
  public MemoryBudget(String owner, long limit) {
    this.owner = owner;
    this.limit = limit;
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
    return !hasRoomFor(0);
  }

  public boolean hasRoomFor(long bytes) {
    return used + bytes <= limit / 4 * 3;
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
    used -= ownTls ? TLS_SESSION_BYTES : SESSION_BYTES;
  }

  synchronized void addShared(long bytes) {
    add(bytes);
  }

  synchronized void update(Account account, long charged, long weight) {
    leaving += account.evicted ? weight - account.weight : 0;
    long growth = charged - account.charged;
    account.charged = charged;
    account.weight = weight;
    if (weight >= WORTH_EVICTING && !account.evicted) {
      holders.add(account);
    } else {
      holders.remove(account);
    }
    add(growth);
  }

  private void add(long bytes) {
    used += bytes;
    if (bytes > 0) {
      evict();
    }
  }

  private void evict() {
    while (used - leaving > limit && !holders.isEmpty()) {
      Account largest =
          Collections.max(holders, Comparator.comparingLong(account -> account.weight));
      holders.remove(largest);
      largest.evicted = true;
      leaving += largest.weight;
      evictions++;
      largest.evictor.evict();
    }
  }

  /**
   * {@code admitted} is called as an {@link Account.Evictor} is. Returns what withdraws the
   * request.
   */
  public synchronized Runnable awaitRoom(long bytes, Runnable admitted) {
    Waiter waiter = new Waiter(bytes, turns++, admitted);
    waiters.add(waiter);
    return () -> withdraw(waiter);
  }

  private synchronized void withdraw(Waiter waiter) {
    waiters.remove(waiter);
  }

  /**
   * Call it ten times a second. The smallest waiter goes on even without room, so that sessions
   * which never let go cannot hold up the rest for ever.
   */
  public synchronized void tick() {
    // An evicted session may have freed less than its weight, since others share what it held.
    evict();
    long promised = 0;
    while (!waiters.isEmpty()
        && (promised == 0 || hasRoomFor(promised + waiters.element().bytes))) {
      Waiter next = waiters.remove();
      promised += next.bytes;
      next.admitted.run();
    }
  }

  String exhausted() {
    return "the memory budget of " + owner + " (" + inWords(limit) + ") is used up";
  }

  static String inWords(long bytes) {
    return bytes < 10 << 20 ? (bytes >> 10) + " KB" : (bytes >> 20) + " MB";
  }
}
