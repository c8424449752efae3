package dev.pgquiver.core.session;

import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/** The commands that a session has given and its driver has yet to take. */
final class PoolCommands {
  private final Queue<PoolCommand> pending = new ArrayDeque<>(0);

  void add(PoolCommand command) {
    pending.add(command);
  }

  @Nullable PoolCommand poll() {
    return pending.poll();
  }

  /** If so, the pool still offers replies that this session knows to be in doubt. */
  boolean doubtsReplies() {
    return !pending.isEmpty() && pending.contains(new PoolCommand.DoubtReplies());
  }
}
