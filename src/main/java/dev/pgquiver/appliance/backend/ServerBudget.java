package dev.pgquiver.appliance.backend;

import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.HostPort;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.util.Comparator;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Caps all connections to one server. When it is full, it takes back those that have been idle for
 * longest. Any thread may use it.
 */
public final class ServerBudget {
  private static final long SLACK_NANOS = MILLISECONDS.toNanos(500);

  /** After "too many clients", the connections that are open count as the budget for this long. */
  private static final long LEARNT_NANOS = SECONDS.toNanos(3);

  /** Without a budget, the pooler closes its own idle connections when it has this many. */
  private static final int MAX_COMFORTABLE_OWN = 32;

  /** An open connection. What it says of itself may be a moment behind. */
  public interface Occupant {
    /** Whether clients borrow it, so that its slot comes free sooner or later. */
    boolean isPooled();

    boolean isIdle();

    /** Whether it is taken only if nothing else can make room. */
    default boolean isReserved() {
      return false;
    }

    long idleSince();

    /** Closes it soon, if it is still idle and there is still a shortfall. */
    void giveUp();
  }

  /** The wait for a slot has run out, which says nothing of the server's health. */
  static final class Exhausted extends RuntimeException {
    private static final long serialVersionUID = 1;

    Exhausted(PgException cause) {
      super(cause);
    }
  }

  private final Quota quota = new Quota(this::reclaimSoon);
  private final HostPort address;
  private final EventLoop loop;
  private final Set<Occupant> occupants = ConcurrentHashMap.newKeySet();
  private final AtomicBoolean reclaiming = new AtomicBoolean();
  private final AtomicInteger own = new AtomicInteger();
  private volatile int configured = Integer.MAX_VALUE;
  private int share = Integer.MAX_VALUE;
  private volatile int appliances = 1;
  private int learnt = Integer.MAX_VALUE;
  private long learntAt;
  private final AtomicInteger listeners = new AtomicInteger();

  ServerBudget(HostPort address, EventLoop loop) {
    this.address = address;
    this.loop = loop;
  }

  public Quota quota() {
    return quota;
  }

  public @Nullable Integer configured() {
    return configured == Integer.MAX_VALUE ? null : configured;
  }

  /** {@code own} is this appliance's share of the budget, among so many appliances. */
  public synchronized void setLimit(int budget, int own, int among) {
    configured = budget;
    appliances = among;
    if (share != own) {
      share = own;
      applyLimit();
    }
  }

  private void applyLimit() {
    quota.setLimit(Math.min(share, learnt));
  }

  /** How many connections this appliance has use for; any number while one is waited for. */
  public int demand() {
    long idle = occupants.stream().filter(each -> each.isIdle() && !each.isReserved()).count();
    return quota.waiting() > 0 || (quota.isFull() && idle == 0)
        ? Integer.MAX_VALUE
        : quota.used() - (int) idle;
  }

  /** Call it while the refused connection still has its slot. */
  synchronized void noteServerFull(long now) {
    learnt = Math.max(1, Math.min(learnt, quota.used() - 1));
    learntAt = now;
    applyLimit();
  }

  /** Whether a connection that is not needed now had better close. */
  boolean isCrowded() {
    return quota.isFull() || (configured == Integer.MAX_VALUE && own.get() > MAX_COMFORTABLE_OWN);
  }

  /** What a client that has waited in vain is told, if this is the cause. */
  public @Nullable String obstacle() {
    return quota.isFull() && configured != Integer.MAX_VALUE
        ? "all "
            + configured
            + " connections that "
            + address
            + " may have are in use"
            + (listeners.get() == 0 ? "" : ", " + listeners + " of them for LISTEN")
            + "; raise its maxConnections in servers, or end long transactions"
        : null;
  }

  /** A listener never gives its slot back, so a quarter is kept for others, and two at least. */
  private int maxListeners() {
    int part = configured / appliances;
    return Math.max(1, part - Math.max(2, part / 4));
  }

  /** Call it on the monitor loop. */
  boolean addListener(boolean regardless) {
    boolean fits = regardless || listeners.get() < maxListeners();
    listeners.addAndGet(fits ? 1 : 0);
    return fits;
  }

  void removeListener() {
    listeners.decrementAndGet();
  }

  PgException tooManyListeners() {
    return new PgException(
        PgError.TOO_MANY_CONNECTIONS,
        "LISTEN takes a connection for each database, and "
            + address
            + " may have only "
            + maxListeners()
            + " such; raise its maxConnections in servers");
  }

  public void enter(Occupant occupant, Channel channel) {
    occupants.add(occupant);
    channel.closeFuture().addListener(closed -> occupants.remove(occupant));
  }

  /**
   * A slot for a connection that is in no pool. Call it on that loop. The result gives it back,
   * once.
   */
  CompletableFuture<Runnable> take(EventLoop on, long limitMs) {
    CompletableFuture<Runnable> slot = new CompletableFuture<>();
    var taker =
        new Quota.Taker() {
          @Override
          public void slotFreed() {
            if (!on.isShuttingDown()) {
              on.execute(this::ask);
            }
          }

          void ask() {
            if (!slot.isDone() && quota.take(this, true)) {
              slot.complete(ownSlot());
            }
          }
        };
    taker.ask();
    if (!slot.isDone()) {
      Future<?> limit =
          on.schedule(
              () -> {
                quota.leaveLine(taker);
                slot.completeExceptionally(
                    new Exhausted(
                        new PgException(
                            PgError.TOO_MANY_CONNECTIONS,
                            requireNonNullElse(
                                obstacle(), address + " has no connection to spare"))));
              },
              limitMs,
              MILLISECONDS);
      slot.thenRun(() -> limit.cancel(false));
    }
    return slot;
  }

  private Runnable ownSlot() {
    own.incrementAndGet();
    AtomicBoolean held = new AtomicBoolean(true);
    return () -> {
      if (held.getAndSet(false)) {
        own.decrementAndGet();
        quota.giveBack();
      }
    };
  }

  public static boolean isExhausted(@Nullable Throwable failure) {
    return failure != null && (failure instanceof Exhausted || isExhausted(failure.getCause()));
  }

  void reclaimSoon() {
    if (!loop.isShuttingDown() && reclaiming.compareAndSet(false, true)) {
      loop.execute(this::reclaim);
    }
  }

  private void reclaim() {
    reclaiming.set(false);
    int shortfall = quota.shortfall();
    if (shortfall <= 0) {
      return;
    }
    boolean stuck =
        occupants.stream().noneMatch(Occupant::isPooled) && quota.used() <= occupants.size();
    record Idle(Occupant occupant, long nanos) {}
    long now = System.nanoTime();
    occupants.stream()
        .filter(each -> each.isIdle() && (stuck || !each.isReserved()))
        .map(each -> new Idle(each, each.isReserved() ? -1 : now - each.idleSince()))
        .sorted(Comparator.comparingLong(idle -> -idle.nanos))
        .limit(shortfall)
        .forEach(idle -> idle.occupant.giveUp());
  }

  void tick(long now) {
    synchronized (this) {
      if (learnt != Integer.MAX_VALUE && now - learntAt > LEARNT_NANOS) {
        learnt = Integer.MAX_VALUE;
        applyLimit();
      }
    }
    quota.setSlack(
        quota.isFull()
            && occupants.stream()
                .anyMatch(
                    each ->
                        each.isIdle()
                            && !each.isReserved()
                            && now - each.idleSince() > SLACK_NANOS));
    reclaim();
  }
}
