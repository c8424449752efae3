package dev.pgquiver.appliance.backend;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.backend.Probe.Finding;
import dev.pgquiver.core.config.Timeouts;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Checks a server once for all backends that are on it. One of them leads, on its own connection,
 * and the others take what it finds. A backend checks for itself only to prove its login, and for
 * as long as it finds something else. Confined to the monitor loop.
 */
final class SharedHealth {
  private static final int MAX_OWN_CHECKS = 4;
  private static final long MAX_DOWN_BACK_OFF_MS = 2_000;
  private static final long MAX_REFUSED_BACK_OFF_MS = 5_000;

  /** The wildcard's pools share their users, so after a refusal they take turns this far apart. */
  private static final long WILDCARD_TURN_NANOS = SECONDS.toNanos(1);

  private final Set<HealthCheck> members = new LinkedHashSet<>();
  private final DatabaseServer server;
  private @Nullable HealthCheck leader;

  /** What the shared check found last. Null while no backend runs it. */
  private @Nullable Finding latest;

  private boolean requested = true;
  private boolean positions;
  private boolean checking;
  private int failures;
  private int ownChecks;
  private long checkedAt;
  private long wildcardTurnAt;

  /** Whether the last pass over the members left nothing to do but the next check. */
  private boolean settled;

  private boolean allHaveLatest;

  private int stirsSeen;
  private long intervalMs;

  SharedHealth(DatabaseServer server, long now) {
    this.server = server;
    wildcardTurnAt = now;
  }

  boolean isEmpty() {
    return members.isEmpty();
  }

  void add(HealthCheck member) {
    members.add(member);
  }

  void remove(HealthCheck member) {
    members.remove(member);
    settled = false;
    if (member == leader) {
      lead(null);
    }
  }

  /** A backend that is new, or back, need not wait for the next check. */
  void hurry(HealthCheck member, long now) {
    settled = false;
    if (member.backend.health() != Health.UNCHECKED || !member.isActive()) {
      return;
    }
    if (latest != null
        && leader != null
        && leader.isActive()
        && leader != member
        && !member.apart) {
      member.adopt(latest, false);
    } else {
      tick(now);
    }
  }

  void tick(long now) {
    int stirs = server.stirs.get();
    if (!settled
        || stirs != stirsSeen
        || failures > 0
        || (leader != null && (requested || !leader.isActive()))) {
      stirsSeen = stirs;
      review(now);
    } else if (leader != null && !checking && Timeouts.passed(intervalMs, now - checkedAt)) {
      checkForAll(leader, now);
    }
  }

  private void review(long now) {
    members.removeIf(member -> member.backend.isRetired());
    settled = !checking;
    allHaveLatest = false;
    boolean anyActive = false;
    positions = false;
    intervalMs = Long.MAX_VALUE;
    HealthCheck best = leader != null && leader.isActive() && leader.canCheck() ? leader : null;
    for (HealthCheck member : members) {
      if (member.isActive()) {
        anyActive = true;
        intervalMs = Math.min(intervalMs, member.config().timeouts().healthCheckMs());
        positions = positions || member.config().hasReplicas();
        settled &= !member.apart && !member.checking;
        requested |= member.backend.takeCheckRequest() && !member.apart;
        best =
            !checking && member != best && isBetter(member, best, now) && member.canCheck()
                ? member
                : best;
      }
    }
    if (!checking) {
      lead(best);
      long waitMs = failures == 0 ? intervalMs : downBackOffMs(failures);
      if (best != null && (requested || Timeouts.passed(waitMs, now - checkedAt))) {
        checkForAll(best, now);
      }
    }
    settled &= leader != null || !anyActive;
    for (HealthCheck member : members) {
      if (member.isActive() && !member.checking && member != leader) {
        attend(member, now);
        settled &= member.proven || member.isFromWildcard();
      }
    }
  }

  private boolean isBetter(HealthCheck member, @Nullable HealthCheck best, long now) {
    if (member.apart || member.checking || (member.isFromWildcard() && now - wildcardTurnAt < 0)) {
      return false;
    }
    if (best == null) {
      return true;
    }
    // While the server seems down, each gets its turn to find otherwise.
    if (failures > 0) {
      return member.checkedAt - best.checkedAt < 0;
    }
    return (member.proven || leader == null) && rank(member) > rank(best);
  }

  /** A role that may read the log's positions is likeliest in a pool that needs them. */
  private static int rank(HealthCheck member) {
    return member.isFromWildcard() ? 0 : member.config().hasReplicas() ? 2 : 1;
  }

  private void lead(@Nullable HealthCheck next) {
    HealthCheck former = leader;
    leader = next;
    if (former != null && former != next) {
      former.monitor.reserved = false;
      former.monitor.closeIfUnused();
    }
    if (next == null) {
      latest = null;
      requested = true;
    } else {
      next.monitor.reserved = true;
    }
  }

  private void checkForAll(HealthCheck member, long now) {

    requested = false;
    checking = true;
    checkedAt = now;
    member.takeChange();
    member.run(
        positions,
        false,
        now,
        finding -> {
          checking = false;
          if (finding == null) {
            settled = false;
          } else {
            foundForAll(member, finding);
          }
        });
  }

  private void foundForAll(HealthCheck finder, Finding finding) {
    failures = finding.isUp() || finding.isRefusal() ? 0 : failures + 1;
    // One database can hang by itself, so it takes two to say that the server is down.
    boolean doubtful =
        failures == 1
            && members.stream()
                .anyMatch(
                    each -> each != finder && each.isActive() && !each.apart && each.canCheck());
    if (finding.isRefusal() || doubtful) {
      setApart(finder, finding);
      lead(null);
      return;
    }
    // A replica's lag can grow while nothing changes at its own server.
    if (allHaveLatest && finding.equals(latest) && !positions) {
      return;
    }
    allHaveLatest = settled;
    latest = finding;
    for (HealthCheck member : members) {
      member.apart &=
          member.refused ? !member.isFromWildcard() : finding.isUp() || member.failures == 0;
      if (member != finder && !member.apart && member.isActive()) {
        member.adopt(finding, false);
      }
    }
  }

  private void setApart(HealthCheck member, Finding finding) {
    member.apart = true;
    settled = false;
    if (finding.isRefusal() && member.isFromWildcard()) {
      wildcardTurnAt = System.nanoTime() + WILDCARD_TURN_NANOS;
    }
  }

  /** Runs the own check of a backend other than the leader, if that is due. */
  private void attend(HealthCheck member, long now) {
    if (member.isFromWildcard()
        && (!member.apart || (member.refused && now - wildcardTurnAt < 0))) {
      return;
    }
    if (ownChecks >= MAX_OWN_CHECKS || !isDue(member, now) || !member.canCheck()) {
      return;
    }
    settled = false;
    ownChecks++;
    if (member.isFromWildcard() && member.refused) {
      wildcardTurnAt = now + WILDCARD_TURN_NANOS;
    }
    boolean vouchedFor = latest != null && latest.isUp();
    member.run(
        positions || member.config().hasReplicas(),
        vouchedFor,
        now,
        finding -> {
          ownChecks--;
          if (finding == null) {
            return;
          }
          Finding shared = latest;
          if (vouchedFor && finding.isFull()) {
            member.apart = false;
            if (shared != null) {
              member.adopt(shared, false);
            }
            return;
          }
          member.apart =
              !finding.isUp()
                  || (shared != null
                      && shared.isUp()
                      && shared.inRecovery() != finding.inRecovery());
          if (!member.apart && leader != null) {
            member.monitor.closeIfUnused();
          }
          requested |= finding.isUp() && failures > 0;
        });
  }

  private boolean isDue(HealthCheck member, long now) {
    if (!member.apart) {
      boolean changed = member.takeChange();
      return !member.proven
          && latest != null
          && latest.isUp()
          && (changed
              || member.failures == 0
              || Timeouts.passed(refusedBackOffMs(member), now - member.checkedAt));
    }
    long waitMs =
        member.failures == 0
            ? member.config().timeouts().healthCheckMs()
            : member.refused ? refusedBackOffMs(member) : downBackOffMs(member.failures);
    return member.takeChange() || Timeouts.passed(waitMs, now - member.checkedAt);
  }

  private static long downBackOffMs(int failures) {
    return Math.min(MAX_DOWN_BACK_OFF_MS, 100L << Math.min(failures, 5));
  }

  /** It waits only once each of its users has been tried. */
  private static long refusedBackOffMs(HealthCheck member) {
    int users = Math.max(1, member.monitor.candidates());
    return member.failures % users != 0
        ? 1
        : Math.min(MAX_REFUSED_BACK_OFF_MS, 250L << Math.min(member.failures / users, 5));
  }
}
