package dev.pgquiver.pool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.Timeouts;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The connections of one account to one backend.
 *
 * <p>Each loop has a lane with its own idle servers and waiting claims, so borrowing takes no lock.
 * Lanes publish their counts. A free server moves to another loop when that lane has a claim and
 * this one has none, or when the claim there is clearly older.
 */
public final class ServerPool {
  /**
   * Claims this close in age count as equally old, which keeps servers from moving all the time.
   */
  private static final long FAIRNESS_NANOS = 5_000_000;

  private static final int MAX_OPENING = 8;
  private static final int AFFINITY_DEPTH = 8;

  private final Account account;
  private final Pool pool;
  private final Target target;
  private final Lane[] lanes;
  private final Set<ServerConnection> all = ConcurrentHashMap.newKeySet();
  private final AtomicInteger open = new AtomicInteger();
  private final AtomicInteger opening = new AtomicInteger();
  private volatile int failures;
  private volatile long retryAt = System.nanoTime();
  private volatile @Nullable PgError lastFailure;

  ServerPool(Account account, Target target) {
    this.account = account;
    this.pool = account.pool;
    this.target = target;
    this.lanes = new Lane[pool.services.loops().count()];
    Arrays.setAll(lanes, Lane::new);
  }

  public Target target() {
    return target;
  }

  public Collection<ServerConnection> connections() {
    return all;
  }

  /** Connections that are open or opening. */
  public int open() {
    return open.get();
  }

  public int opening() {
    return opening.get();
  }

  public int idle() {
    int idle = 0;
    for (Lane lane : lanes) {
      idle += lane.spare;
    }
    return idle;
  }

  int waiting() {
    int waiting = 0;
    for (Lane lane : lanes) {
      waiting += lane.waiters.size();
    }
    return waiting;
  }

  int outstanding() {
    return open() - idle() + waiting();
  }

  /** Whether a claim made now would have to wait for another client. */
  boolean isExhausted() {
    return open() >= account.size && idle() == 0;
  }

  void request(Claim claim) {
    lanes[claim.loop].request(claim);
  }

  /** Takes back a clean server. */
  void release(ServerConnection server, long now) {
    Lane lane = lanes[server.loop];
    server.idleSince = now;
    if (isUnwanted(server, now, lane)) {
      retire(server);
    } else {
      Mirror.attend(pool, account, server, now);
      lane.idle.addLast(server);
      lane.dispatch();
    }
  }

  private boolean isUnwanted(ServerConnection server, long now, Lane lane) {
    PoolConfig config = pool.config();
    return server.doomed
        || !server.channel.isActive()
        || account.retired
        || target.isStale(server)
        || open.get() > account.size + (lane.waiters.size() > 0 ? config.reserveSize() : 0)
        || Timeouts.passed(config.timeouts().serverLifetimeMs(), now - server.openedAt)
        || pool.quota.wantsBack(this, server)
        || account.quota.wantsBack(this, server);
  }

  /** Frees the slot at once, so that no other connection is closed for the same reason. */
  private void retire(ServerConnection server) {
    server.close();
    closed(server);
  }

  void yieldTo(ServerPool starved, ServerConnection server) {
    // Holding back for a moment keeps this pool from taking the slot again.
    retryAt = System.nanoTime() + MILLISECONDS.toNanos(50);
    server.channel.eventLoop().execute(starved::wakeWaiters);
  }

  void closed(ServerConnection server) {
    if (!all.remove(server)) {
      return;
    }
    if (server.loop >= 0) {
      Lane lane = lanes[server.loop];
      lane.idle.remove(server);
      lane.spare = lane.idle.size();
    }
    freeSlot();
    if (!server.doomed) {
      target.monitor.checkSoon();
    }
    wakeWaiters();
  }

  private void wakeWaiters() {
    for (Lane lane : lanes) {
      if (lane.waiters.size() > 0) {
        lane.wake();
      }
    }
  }

  private boolean takeSlot(int limit) {
    if (open.getAndUpdate(count -> count < limit ? count + 1 : count) >= limit) {
      return false;
    }
    if (pool.quota.take(this)) {
      if (account.quota.take(this)) {
        return true;
      }
      pool.quota.giveBack();
    }
    open.decrementAndGet();
    return false;
  }

  private void freeSlot() {
    pool.quota.giveBack();
    account.quota.giveBack();
    open.decrementAndGet();
  }

  List<Claim> takeWaiters(int loop) {
    return lanes[loop].waiters.removeAll();
  }

  void tick(int loop, long now) {
    lanes[loop].tick(now);
  }

  private PgError waitedTooLong() {
    PgError failure = lastFailure;
    String start =
        "pool \""
            + pool.name()
            + "\" has had no free server for "
            + Timeouts.inWords(pool.config().timeouts().waitMs());
    if (failure != null) {
      return PgError.error(
          PgError.CANNOT_CONNECT, start + ": " + failure.message() + "; check that backend");
    }
    String remedy =
        open() < account.size
            ? "raise maxServerConnections"
            : "raise its size or end idle transactions";
    return PgError.error(
        PgError.TOO_MANY_CONNECTIONS,
        start
            + " ("
            + (open() - idle())
            + " of "
            + account.size
            + " busy, "
            + pool.stats.pinned.get()
            + " pinned); "
            + remedy);
  }

  private final class Lane {
    final int loop;
    final ArrayDeque<ServerConnection> idle = new ArrayDeque<>();
    final WaitQueue waiters = new WaitQueue();
    final AtomicInteger arriving = new AtomicInteger();
    final AtomicBoolean awake = new AtomicBoolean();
    volatile int spare;
    int connecting;
    boolean dispatching;

    Lane(int loop) {
      this.loop = loop;
    }

    void request(Claim claim) {
      waiters.add(claim);
      dispatch();
    }

    void wake() {
      if (awake.compareAndSet(false, true)) {
        pool.services
            .loops()
            .get(loop)
            .execute(
                () -> {
                  awake.set(false);
                  dispatch();
                });
      }
    }

    void dispatch() {
      // A claimant may give its server back before its callback returns.
      if (dispatching) {
        return;
      }
      dispatching = true;
      try {
        do {
          // Publishing before looking at the others means that they or we see the match.
          spare = idle.size();
        } while (!idle.isEmpty() && lendOne());
      } finally {
        dispatching = false;
      }
      if (waiters.size() > connecting + arriving.get()) {
        seek();
      }
    }

    private boolean lendOne() {
      Lane needier = needier();
      Claim claim = waiters.peek();
      if (needier != null) {
        move(idle.removeFirst(), needier);
      } else if (claim == null) {
        return false;
      } else {
        waiters.remove(claim);
        if (pool.enter(claim)) {
          ServerConnection server = pick(claim);
          spare = idle.size();
          claim.claimant.granted(server);
        }
      }
      return true;
    }

    private @Nullable Lane needier() {
      Lane best = null;
      for (Lane other : lanes) {
        if (other == this || other.waiters.size() <= other.arriving.get()) {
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

    /** The session's last server if it is near the top, else one that needs no change. */
    private ServerConnection pick(Claim claim) {
      ServerConnection best = idle.getLast();
      if (idle.size() == 1 || best.lastSession == claim.session) {
        return idle.removeLast();
      }
      boolean fits = false;
      Iterator<ServerConnection> recent = idle.descendingIterator();
      for (int depth = 0; depth < AFFINITY_DEPTH && recent.hasNext(); depth++) {
        ServerConnection server = recent.next();
        if (server.lastSession == claim.session
            || (!fits && server.settings == claim.settings && !server.tainted)) {
          best = server;
          fits = true;
          if (server.lastSession == claim.session) {
            break;
          }
        }
      }
      idle.removeLastOccurrence(best);
      return best;
    }

    private void move(ServerConnection server, Lane to) {
      to.arriving.incrementAndGet();
      server.loop = -1;
      // Not from inside a read of this channel, which would go on using it on the old loop.
      server
          .channel
          .eventLoop()
          .execute(
              () -> {
                if (!server.channel.isActive()) {
                  server.loop = loop;
                  to.arriving.decrementAndGet();
                  to.wake();
                  return;
                }
                server
                    .channel
                    .deregister()
                    .addListener(
                        left ->
                            pool.services
                                .loops()
                                .get(to.loop)
                                .register(server.channel)
                                .addListener(
                                    joined -> {
                                      server.loop = to.loop;
                                      to.arriving.decrementAndGet();
                                      release(server, System.nanoTime());
                                    }));
              });
    }

    private void seek() {
      for (Lane other : lanes) {
        if (other != this && other.spare > 0) {
          other.wake();
          return;
        }
      }
      PoolConfig config = pool.config();
      if (open.get() >= account.size + config.reserveSize()) {
        return;
      }
      long now = System.nanoTime();
      int limit =
          account.size
              + (Timeouts.passed(config.timeouts().reserveAfterMs(), now - waiters.oldest())
                  ? config.reserveSize()
                  : 0);
      while (waiters.size() > connecting + arriving.get() && mayConnect(now) && takeSlot(limit)) {
        connect();
      }
    }

    private boolean mayConnect(long now) {
      return now - retryAt >= 0 && opening.get() < (failures > 0 ? 1 : MAX_OPENING);
    }

    private void connect() {
      connecting++;
      opening.incrementAndGet();
      target
          .open(loop, account.credential, Map.of())
          .thenCompose(this::runConnectQuery)
          .whenComplete(
              (server, failure) -> {
                connecting--;
                opening.decrementAndGet();
                if (failure != null) {
                  failed(PgException.errorOf(failure));
                  return;
                }
                failures = 0;
                lastFailure = null;
                server.home = ServerPool.this;
                all.add(server);
                release(server, System.nanoTime());
                wakeWaiters();
              });
    }

    private CompletableFuture<ServerConnection> runConnectQuery(ServerConnection server) {
      String query = target.connectQuery();
      if (query == null) {
        return CompletableFuture.completedFuture(server);
      }
      return server
          .ask(query)
          .whenComplete(
              (rows, failure) -> {
                if (failure != null) {
                  server.close();
                }
              })
          .thenApply(rows -> server);
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // A lost increment only shortens one back-off.
    private void failed(PgError cause) {
      freeSlot();
      PgError error =
          PgError.error(cause.code(), "backend \"" + target.name() + "\": " + cause.message());
      lastFailure = error;
      retryAt =
          System.nanoTime() + MILLISECONDS.toNanos(Math.min(1_000, 50L << Math.min(5, failures++)));
      target.monitor.checkSoon();
      if (Target.isRefusal(cause) && all.isEmpty()) {
        retryAt = System.nanoTime();
        waiters.removeAll().forEach(claim -> claim.claimant.refused(error));
      }
    }

    void tick(long now) {
      PoolConfig config = pool.config();
      for (ServerConnection server : all) {
        if (server.loop == loop) {
          server.tick(now);
        }
      }
      for (ServerConnection server : List.copyOf(idle)) {
        boolean surplus =
            open.get() > config.minSize()
                && Timeouts.passed(config.timeouts().serverIdleMs(), now - server.idleSince);
        if (surplus || isUnwanted(server, now, this)) {
          retire(server);
        }
      }
      for (Claim claim = waiters.peek();
          claim != null
              && !pool.isPaused()
              && Timeouts.passed(config.timeouts().waitMs(), now - claim.limitFrom);
          claim = waiters.peek()) {
        waiters.remove(claim);
        claim.claimant.refused(waitedTooLong());
      }
      boolean inService =
          !target.retired
              && !target.drained
              && !account.retired
              && !pool.isPaused()
              && account.credential.canLogIn();
      if (loop == 0
          && inService
          && mayConnect(now)
          && takeSlot(Math.min(config.minSize(), account.size))) {
        connect();
      }
      dispatch();
    }
  }
}
