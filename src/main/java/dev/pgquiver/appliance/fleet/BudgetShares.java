package dev.pgquiver.appliance.fleet;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.appliance.backend.DatabaseServer;
import dev.pgquiver.appliance.backend.DatabaseServers;
import dev.pgquiver.appliance.rules.ActiveRule;
import dev.pgquiver.appliance.rules.RuleBook;
import dev.pgquiver.transport.HostPort;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Keeps this appliance's share of each server's budget, and of each rule's limit, in step with the
 * others'.
 */
final class BudgetShares implements DatabaseServers.Sharing, RuleBook.Sharing {
  /** A pool needs one connection for its clients and one of its own. */
  private static final int LEAST_DEMAND = 2;

  /** Demand counts by its peak over one to two such spans, so that shares do not flap. */
  private static final long PEAK_NANOS = SECONDS.toNanos(2);

  /** Where a budget is smaller than the fleet, appliances take turns of this length. */
  private static final long TURN_MS = 3_000;

  private static final class Tracked {
    final String key;
    final BudgetShare share;
    final int leastDemand;
    int peak;
    int formerPeak;
    long peakSince;

    Tracked(String key, BudgetShare share, int leastDemand, long now) {
      this.key = key;
      this.leastDemand = leastDemand;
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
      return Math.max(leastDemand, Math.max(peak, formerPeak));
    }
  }

  private final DatabaseServers servers;
  private final RuleBook rules;
  private final Peers peers;
  private final Map<ActiveRule, Tracked> limits = new HashMap<>();
  private final Map<HostPort, Tracked> tracked = new HashMap<>();
  private boolean started;

  BudgetShares(DatabaseServers servers, RuleBook rules, Peers peers) {
    this.rules = rules;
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
                server.address(),
                address ->
                    new Tracked(
                        address.toString(), new BudgetShare(budget, first, now), LEAST_DEMAND, now))
            .share;
    share.setBudget(budget, appliances);
    server.budget().setLimit(budget, share.limit(), appliances);
  }

  /** A limit that is smaller than the fleet starts with nobody, and goes where clients wait. */
  @Override
  public synchronized void configure(ActiveRule limit, int maxServers) {
    int appliances = living().size() + 1;
    long now = System.nanoTime();
    BudgetShare first = new BudgetShare(maxServers, started ? maxServers / appliances : 0, now);
    BudgetShare share =
        limits.computeIfAbsent(limit, rule -> new Tracked(rule.toString(), first, 0, now)).share;
    share.setBudget(maxServers, appliances);
    limit.setLimit(share.limit());
  }

  synchronized Map<String, BudgetClaim> claims() {
    Map<String, BudgetClaim> claims = new HashMap<>();
    Stream.concat(tracked.values().stream(), limits.values().stream())
        .forEach(each -> claims.put(each.key, each.share.claim()));
    return claims;
  }

  synchronized void tick() {
    started = true;
    List<Peer> living = living();
    for (DatabaseServer server : servers.all()) {
      Tracked each = tracked.get(server.address());
      Integer budget = server.budget().configured();
      if (each != null && budget != null) {
        update(each, budget, server.budget().quota().held(), server.budget().demand(), living);
        server.budget().setLimit(budget, each.share.limit(), living.size() + 1);
      }
    }
    limits.keySet().retainAll(rules.all());
    limits.forEach(
        (limit, each) -> {
          int maxServers = requireNonNull(limit.rule().maxServers());
          update(each, maxServers, limit.used(), limit.demand(), living);
          limit.setLimit(each.share.limit());
        });
  }

  private void update(Tracked each, int budget, int held, int wanted, List<Peer> living) {
    long now = System.nanoTime();
    int appliances = living.size() + 1;
    int demand = each.demand(Math.min(budget, wanted), now);
    if (living.stream().anyMatch(Peer::isSilent)) {
      each.share.hold(held, demand, appliances);
      return;
    }
    // One that has yet to get this budget will start with an equal part.
    BudgetClaim assumed =
        new BudgetClaim(BudgetShare.equalPart(budget, appliances), each.leastDemand);
    List<BudgetShare.Report> reports = new ArrayList<>();
    for (Peer peer : living) {
      Peer.Heard heard = peer.heard();
      if (heard == null) {
        return;
      }
      BudgetClaim claim = heard.beat().budgets().getOrDefault(each.key, assumed);
      reports.add(new BudgetShare.Report(claim, heard.askedAt()));
    }
    long ahead =
        living.stream().filter(peer -> peer.name().compareTo(peers.self().name()) < 0).count();
    long turn = budget < appliances ? System.currentTimeMillis() / TURN_MS : 0;
    each.share.update(held, demand, reports, (int) ((ahead + turn) % appliances), now);
  }
}
