package dev.pgquiver.appliance.fleet;

/**
 * One appliance's part in a server's budget.
 *
 * @param slots it has at most so many connections there, until it has told the others of more
 * @param demand how many it has lately had use for
 */
record BudgetClaim(int slots, int demand) {}
