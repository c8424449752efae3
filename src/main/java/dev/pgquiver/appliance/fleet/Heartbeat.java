package dev.pgquiver.appliance.fleet;

import java.util.List;
import java.util.Map;

/**
 * What two appliances tell each other twice a second, as the question and as its answer.
 *
 * @param members the others that it knows, so that news spreads while the store is down
 * @param invalidations how many it has passed on in this run
 * @param budgets by the address of each server that has one, and by the name of each rule that
 *     limits
 * @param marks by the name of each {@link Replicated}
 */
record Heartbeat(
    Member from,
    List<Member> members,
    long invalidations,
    Map<String, BudgetClaim> budgets,
    Map<String, String> marks) {}
