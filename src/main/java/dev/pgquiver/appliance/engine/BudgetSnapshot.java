package dev.pgquiver.appliance.engine;

import dev.pgquiver.appliance.backend.DatabaseServer;
import dev.pgquiver.appliance.backend.ServerBudget;
import org.jspecify.annotations.Nullable;

/**
 * What all pools together have on one server.
 *
 * @param maxConnections its budget, if it has one
 * @param waiting how many logins of pools, and connections of the pooler's own, wait for a slot
 */
public record BudgetSnapshot(
    String address, @Nullable Integer maxConnections, int connections, int waiting) {
  static BudgetSnapshot of(DatabaseServer server) {
    ServerBudget budget = server.budget();
    return new BudgetSnapshot(
        server.address().toString(),
        budget.configured(),
        budget.quota().used(),
        budget.quota().waiting());
  }

  /** The same server, for two appliances together. */
  public BudgetSnapshot plus(BudgetSnapshot other) {
    return new BudgetSnapshot(
        address, maxConnections, connections + other.connections, waiting + other.waiting);
  }
}
