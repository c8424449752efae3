package dev.pgquiver.pool;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.config.Timeouts;
import dev.pgquiver.protocol.PgError;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Sends one loop's claims to the lanes of a backend. It holds those that have none to go to, during
 * a pause or while there is no primary. Confined to that loop.
 */
final class ClaimRouter {
  private final PoolContext pool;
  private final ClientLogins logins;
  private final int loop;
  private final WaitQueue<Claim> held = new WaitQueue<>();
  private final WaitQueue<Claim> refused = new WaitQueue<>();

  ClaimRouter(PoolContext pool, ClientLogins logins, int loop) {
    this.pool = pool;
    this.logins = logins;
    this.loop = loop;
  }

  /** Returns a lease if the claim can be served at once, and never calls its claimant. */
  @Nullable Lease route(@Nullable PoolUser user, Claim claim, long now) {
    assert pool.inLoop(loop);
    if (user == null || user.removal != null) {
      refuseLater(claim, logins.removalOf(claim.user));
      return null;
    }
    if (claim.kept != null && claim.kept.resume()) {
      return claim.kept;
    }
    boolean paused = claim.kept != null || pool.gate().isPaused();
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
    for (LoginPool loginPool : logins.loginPools()) {
      loginPool.serverPools().forEach(servers -> servers.drainWaiters(loop, claims));
    }
    claims.sort(Comparator.comparingLong(claim -> claim.since - now));
    // In a queue, a claim can still be withdrawn while those before it are answered.
    WaitQueue<Claim> unrouted = new WaitQueue<>();
    claims.forEach(unrouted::add);
    long resumedAt = pool.gate().resumedAt();
    for (Claim claim = unrouted.poll(); claim != null; claim = unrouted.poll()) {
      if (resumedAt - claim.limitFrom > 0) {
        claim.limitFrom = resumedAt;
      }
      Lease lease = route(logins.user(claim.user), claim, now);
      if (lease != null) {
        claim.claimant.granted(lease);
      }
    }
  }

  void tick(long waitMs, long now) {
    assert pool.inLoop(loop);
    if (pool.gate().isPaused() || !Timeouts.passed(waitMs, now - pool.gate().resumedAt())) {
      return;
    }
    for (Claim claim = held.pollOverdue(waitMs, now);
        claim != null;
        claim = held.pollOverdue(waitMs, now)) {
      claim.claimant.refused(
          unavailable(
              "has had no primary for "
                  + Timeouts.inWords(waitMs)
                  + "; check its backends, or promote one"));
    }
  }
}
