package dev.pgquiver.pool;

import dev.pgquiver.journal.Journal;
import dev.pgquiver.pool.backend.Backends;
import dev.pgquiver.pool.backend.Invalidation;
import dev.pgquiver.pool.backend.Quota;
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
    Consumer<Invalidation> invalidations) {
  boolean inLoop(int loop) {
    return loops.get(loop).inEventLoop();
  }
}
