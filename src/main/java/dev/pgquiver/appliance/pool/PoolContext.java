package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.Backends;
import dev.pgquiver.appliance.backend.FleetLease;
import dev.pgquiver.appliance.backend.Quota;
import dev.pgquiver.appliance.invalidation.Invalidation;
import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.transport.Loops;
import java.util.function.Consumer;

/** What all parts of one pool share. {@code quota} is its {@code maxServerConnections}. */
record PoolContext(
    String name,
    Loops loops,
    Backends backends,
    PauseGate gate,
    Quota quota,
    PoolStats stats,
    Journal journal,
    FleetLease lease,
    Consumer<Invalidation> invalidations) {
  boolean inLoop(int loop) {
    return loops.get(loop).inEventLoop();
  }
}
