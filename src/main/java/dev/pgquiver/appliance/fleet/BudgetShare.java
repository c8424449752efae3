package dev.pgquiver.appliance.fleet;

import java.util.List;
import java.util.stream.IntStream;

/**
 * One appliance's share of one server's budget. It has no clock and does no I/O.
 *
 * <p>Nobody hands shares out. An appliance first raises its claim, then asks all others for theirs,
 * and takes only what those leave. Of two that raise at once, at least one sees the other's claim,
 * so the shares never add up to more than the budget.
 */
final class BudgetShare {
  private int budget;
  private int limit;
  private int claim;
  private int demand;
  private long raisedAt;

  /** What another appliance has answered, and when it was asked. */
  record Report(BudgetClaim claim, long askedAt) {}

  BudgetShare(int budget, int limit, long now) {
    this.budget = budget;
    this.limit = limit;
    this.claim = limit;
    this.raisedAt = now;
  }

  /** How many connections this appliance may have. */
  int limit() {
    return limit;
  }

  BudgetClaim claim() {
    return new BudgetClaim(claim, demand);
  }

  /** All appliances get a lower budget at once, so each falls back to an equal part of it. */
  void setBudget(int next, int appliances) {
    limit = next < budget ? Math.min(limit, equalPart(next, appliances)) : limit;
    budget = next;
  }

  static int equalPart(int budget, int appliances) {
    return Math.max(1, budget / appliances);
  }

  /**
   * Call it while another appliance is out of reach and may live. The share cannot grow then, but
   * an appliance that has none yet takes an equal part rather than serve nobody.
   */
  void hold(int held, int wanted, int appliances) {
    demand = wanted;
    limit = limit == 0 ? equalPart(budget, appliances) : limit;
    claim = Math.max(held, limit);
  }

  /**
   * @param held the connections that it has
   * @param others all other appliances that live
   * @param rank its place among all, which decides who gets what cannot be divided
   */
  void update(int held, int wanted, List<Report> others, int rank, long now) {
    demand = wanted;
    int free = budget - others.stream().mapToInt(other -> other.claim.slots()).sum();
    int fair = fairShare(others, rank);
    // Connections are taken from another appliance only for clients that wait.
    int aim = demand > limit ? fair : Math.min(fair, Math.max(limit, free));
    int target = Math.max(Math.min(limit, free), aim);
    if (target <= limit) {
      limit = target;
    } else if (others.stream().allMatch(other -> other.askedAt - raisedAt > 0)) {
      limit = Math.max(limit, Math.min(Math.min(claim, target), free));
    }
    int next = Math.max(held, target);
    raisedAt = next > claim ? now : raisedAt;
    claim = next;
  }

  /** Nobody gets more than it asks for while another lacks any. What is left is split evenly. */
  private int fairShare(List<Report> others, int rank) {
    int[] demands =
        IntStream.concat(
                IntStream.of(demand), others.stream().mapToInt(other -> other.claim.demand()))
            .sorted()
            .toArray();
    int left = budget;
    for (int served = 0; served < demands.length; served++) {
      int waiting = demands.length - served;
      if (demands[served] > left / waiting) {
        int level = left / waiting;
        return demand <= level ? demand : level + (rank < left % waiting ? 1 : 0);
      }
      left -= demands[served];
    }
    return demand + left / demands.length + (rank < left % demands.length ? 1 : 0);
  }
}
