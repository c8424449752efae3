package dev.pgquiver.appliance.fleet;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.backend.DatabaseServer;
import dev.pgquiver.appliance.backend.DatabaseServers;
import dev.pgquiver.transport.HostPort;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Keeps this appliance's share of each server's budget in step with the others'. */
final class BudgetShares implements DatabaseServers.Sharing {
  /** A pool needs one connection for its clients and one of its own. */
  private static final int LEAST_DEMAND = 2;

  /** Demand counts by its peak over one to two such spans, so that shares do not flap. */
  private static final long PEAK_NANOS = SECONDS.toNanos(2);

  /** Where a budget is smaller than the fleet, appliances take turns of this length. */
  private static final long TURN_MS = 3_000;

  private static final class Tracked {
    final BudgetShare share;
    int peak;
    int formerPeak;
    long peakSince;

    Tracked(BudgetShare share, long now) {
      this.share = share;
      this.peakSince = now;
    }

    int demand(int current, long now) {
      if (now - peakSince > PEAK_NANOS) {
        formerPeak = peak;
        peak = 0;
        peakSince = now;
      }
      peak = Math.max(peak, current);
      return Math.max(LEAST_DEMAND, Math.max(peak, formerPeak));
    }
  }

  private final DatabaseServers servers;
  private final Peers peers;
  private final Map<HostPort, Tracked> tracked = new HashMap<>();
  private boolean started;

  BudgetShares(DatabaseServers servers, Peers peers) {
    this.servers = servers;
    this.peers = peers;
  }

  private List<Peer> living() {
    return peers.present().stream().filter(peer -> !peer.isDead()).toList();
  }

  /** A budget that is new to all is split evenly. An appliance that starts has to ask first. */
  @Override
  public synchronized void configure(DatabaseServer server, int budget) {
    int appliances = living().size() + 1;
    if (budget == Integer.MAX_VALUE) {
      tracked.remove(server.address());
      server.budget().setLimit(budget, budget, appliances);
      return;
    }
    long now = System.nanoTime();
    int first = started ? BudgetShare.equalPart(budget, appliances) : 0;
    BudgetShare share =
        tracked.computeIfAbsent(
                server.address(), address -> new Tracked(new BudgetShare(budget, first, now), now))
            .share;
    share.setBudget(budget, appliances);
    server.budget().setLimit(budget, share.limit(), appliances);
  }

  synchronized Map<String, BudgetClaim> claims() {
    Map<String, BudgetClaim> claims = new HashMap<>();
    tracked.forEach((address, each) -> claims.put(address.toString(), each.share.claim()));
    return claims;
  }

  synchronized void tick() {
    started = true;
    List<Peer> living = living();
    for (DatabaseServer server : servers.all()) {
      Tracked each = tracked.get(server.address());
      Integer budget = server.budget().configured();
      if (each != null && budget != null) {
        update(each, server, budget, living);
        server.budget().setLimit(budget, each.share.limit(), living.size() + 1);
      }
    }
  }

  private void update(Tracked each, DatabaseServer server, int budget, List<Peer> living) {
    long now = System.nanoTime();
    int appliances = living.size() + 1;
    int held = server.budget().quota().held();
    int demand = each.demand(Math.min(budget, server.budget().demand()), now);
    if (living.stream().anyMatch(Peer::isSilent)) {
      each.share.hold(held, demand, appliances);
      return;
    }
    // One that has yet to get this budget will start with an equal part.
    BudgetClaim assumed = new BudgetClaim(BudgetShare.equalPart(budget, appliances), LEAST_DEMAND);
    List<BudgetShare.Report> reports = new ArrayList<>();
    for (Peer peer : living) {
      Peer.Heard heard = peer.heard();
      if (heard == null) {
        return;
      }
      BudgetClaim claim = heard.beat().budgets().getOrDefault(server.address().toString(), assumed);
      reports.add(new BudgetShare.Report(claim, heard.askedAt()));
    }
    long ahead =
        living.stream().filter(peer -> peer.name().compareTo(peers.self().name()) < 0).count();
    long turn = budget < appliances ? System.currentTimeMillis() / TURN_MS : 0;
    each.share.update(held, demand, reports, (int) ((ahead + turn) % appliances), now);
  }
}
