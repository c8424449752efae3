package dev.pgquiver.appliance.backend;

import dev.pgquiver.appliance.journal.Journal;
import dev.pgquiver.core.config.SecretFiles;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.transport.Loops;
import io.netty.channel.EventLoop;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Function;

/**
 * The threads, the budget, the journal and the files that all pools share.
 *
 * @param workers for what must not run on an event loop: DNS and PBKDF2
 */
public record Threads(
    Loops loops, Executor workers, MemoryBudget budget, Journal journal, SecretFiles files) {
  /** The index of the loop that runs health checks, auth queries and the shared listener. */
  public static final int MONITOR_LOOP = 0;

  public EventLoop monitorLoop() {
    return loops.get(MONITOR_LOOP);
  }

  /** The same outcome, good or bad, from a later task of that loop. */
  public static <T> CompletableFuture<T> onLoop(CompletableFuture<T> pending, EventLoop loop) {
    return pending.handleAsync((value, failure) -> pending, loop).thenCompose(Function.identity());
  }
}
