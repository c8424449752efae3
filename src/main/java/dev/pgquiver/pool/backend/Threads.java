package dev.pgquiver.pool.backend;

import dev.pgquiver.memory.MemoryBudget;
import dev.pgquiver.transport.Loops;
import io.netty.channel.EventLoop;
import java.util.concurrent.Executor;

/**
 * The threads that all pools share.
 *
 * @param workers for what must not run on an event loop: DNS and PBKDF2
 */
public record Threads(Loops loops, Executor workers, MemoryBudget budget) {
  /** The index of the loop that runs health checks, auth queries and the shared listener. */
  public static final int MONITOR_LOOP = 0;

  public EventLoop monitorLoop() {
    return loops.get(MONITOR_LOOP);
  }
}
