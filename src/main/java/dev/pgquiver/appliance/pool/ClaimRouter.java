package dev.pgquiver.appliance.pool;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.appliance.backend.Quota;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.PgError;
import io.netty.channel.EventLoop;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Sends one loop's claims to the lanes of a backend. It holds those that have none to go to, during
 * a pause or while there is no primary, and those whose user is at its cap. Confined to that loop.
 */
final class ClaimRouter {
  private final PoolContext pool;
  private final ClientLogins logins;
  private final int loop;
  private long routedSince;
  private final WaitQueue<Claim> held = new WaitQueue<>();
  private final WaitQueue<Claim> refused = new WaitQueue<>();
  private final Map<PoolUser, Line> lines = new HashMap<>();

  ClaimRouter(PoolContext pool, ClientLogins logins, int loop) {
    this.pool = pool;
    this.logins = logins;
    this.loop = loop;
    this.routedSince = pool.gate().resumedAt();
  }

  /** Returns a loan if the claim can be served at once, and never calls its claimant. */
  @Nullable Loan route(@Nullable PoolUser user, Claim claim, long now) {
    assert pool.inLoop(loop);
    if (user == null || user.removal != null) {
      refuseLater(claim, logins.removalOf(claim.user));
      return null;
    }
    boolean awake = pool.lease().isAwake(now);
    if (claim.kept != null && awake && claim.kept.resume()) {
      return claim.kept;
    }
    claim.ownLimitMs = user.waitMs;
    if (user.capped
        && claim.kept == null
        && !claim.hasTurn()
        && !lines.computeIfAbsent(user, Line::new).enter(claim)) {
      return null;
    }
    boolean paused = claim.kept != null || !awake || pool.gate().isPaused();
    ServerPool servers = paused ? null : user.loginPool.choose(claim);
    if (servers != null) {
      return servers.request(claim, now);
    }
    List<String> primaries = paused ? List.of() : pool.backends().primaries(claim.shard);
    if (primaries.size() > 1) {
      refuseLater(
          claim,
          unavailable(
              "has two primaries at once ("
                  + String.join(", ", primaries)
                  + "), so writes are stopped; demote, drain or remove one"));
    } else {
      held.add(claim);
    }
    return null;
  }

  private PgError unavailable(String reason) {
    return PgError.error(PgError.CANNOT_CONNECT_NOW, "pool \"" + pool.name() + "\" " + reason);
  }

  private void refuseLater(Claim claim, PgError error) {
    claim.dropTurn();
    claim.refusal = error;
    refused.add(claim);
    pool.loops().get(loop).execute(this::refuseNext);
  }

  private void refuseNext() {
    Claim claim = refused.poll();
    if (claim != null) {
      claim.claimant.refused(requireNonNull(claim.refusal));
    }
  }

  /** Lets every waiting claim choose again, in the order in which they came. */
  void routeAgain(long now) {
    assert pool.inLoop(loop);
    List<Claim> claims = new ArrayList<>();
    held.drainTo(claims);
    List.copyOf(lines.values()).forEach(line -> line.drainTo(claims));
    for (LoginPool loginPool : logins.loginPools()) {
      loginPool.serverPools().forEach(servers -> servers.drainWaiters(loop, claims));
    }
    claims.sort(Comparator.comparingLong(claim -> claim.since - now));
    // In a queue, a claim can still be withdrawn while those before it are answered.
    WaitQueue<Claim> unrouted = new WaitQueue<>();
    claims.forEach(unrouted::add);
    long resumedAt = pool.gate().resumedAt();
    routedSince = resumedAt;
    for (Claim claim = unrouted.poll(); claim != null; claim = unrouted.poll()) {
      if (resumedAt - claim.limitFrom > 0) {
        claim.limitFrom = resumedAt;
      }
      routeWaiting(claim, now);
    }
  }

  private void routeWaiting(Claim claim, long now) {
    Loan loan = route(logins.user(claim.user), claim, now);
    if (loan != null) {
      claim.claimant.granted(loan);
    }
  }

  boolean isEmpty() {
    return held.size() == 0 && lines.isEmpty();
  }

  void tick(long waitMs, long now) {
    assert pool.inLoop(loop);
    // A resume postpones the limits from a task of its own, which may not have run yet.
    if (isEmpty() || pool.gate().isPaused() || routedSince != pool.gate().resumedAt()) {
      return;
    }
    List.copyOf(lines.values()).forEach(line -> line.tick(waitMs, now));
    for (Claim claim = held.pollOverdue(waitMs, now);
        claim != null;
        claim = held.pollOverdue(waitMs, now)) {
      claim.dropTurn();
      claim.claimant.refused(
          unavailable(
              "has had no primary for "
                  + Timeouts.inWords(claim.limitMs(waitMs))
                  + "; check its backends, or promote one"));
    }
  }

  /** The claims of one user that wait for it to give a server back. */
  private final class Line implements Quota.Taker {
    private final PoolUser user;
    private final WaitQueue<Claim> claims = new WaitQueue<>();

    Line(PoolUser user) {
      this.user = user;
    }

    /** Returns whether the claim may go on at once. */
    boolean enter(Claim claim) {
      if (claims.size() == 0 && user.turns.take(this, true)) {
        claim.holdTurn(user.turns);
        return true;
      }
      claims.add(claim);
      return false;
    }

    @Override
    public void slotFreed() {
      EventLoop executor = pool.loops().get(loop);
      if (!executor.isShuttingDown()) {
        executor.execute(this::advance);
      }
    }

    private void advance() {
      while (claims.size() > 0 && user.turns.take(this, true)) {
        Claim claim = requireNonNull(claims.poll());
        claim.holdTurn(user.turns);
        routeWaiting(claim, System.nanoTime());
      }
      leaveIfEmpty();
    }

    private void leaveIfEmpty() {
      if (claims.size() == 0) {
        lines.remove(user, this);
        user.turns.leaveLine(this);
      }
    }

    void drainTo(List<Claim> all) {
      claims.drainTo(all);
      leaveIfEmpty();
    }

    void tick(long waitMs, long now) {
      for (Claim claim = claims.pollOverdue(waitMs, now);
          claim != null;
          claim = claims.pollOverdue(waitMs, now)) {
        claim.claimant.refused(
            PgError.error(
                PgError.TOO_MANY_CONNECTIONS,
                "user \"%s\" has held as many servers of pool \"%s\" as it may for %s; end its idle transactions, or raise its size or maxServerConnections"
                    .formatted(user.name, pool.name(), Timeouts.inWords(claim.limitMs(waitMs)))));
      }
      leaveIfEmpty();
    }
  }
}
