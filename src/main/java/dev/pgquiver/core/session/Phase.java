package dev.pgquiver.core.session;

import org.jspecify.annotations.Nullable;

/** Where a session stands. {@link SessionMachine} has the diagram. */
sealed interface Phase {
  Idle IDLE = new Idle(null);
  Waiting WAITING = new Waiting(null);

  /** The server that the session has. */
  @Nullable BorrowedServer server();

  /** No transaction runs on a server. One that is pinned, or in session mode, keeps its server. */
  record Idle(@Nullable BorrowedServer server) implements Phase {}

  /** The session waits for the catalog, for a server connection, or for a pause to end. */
  record Waiting(@Nullable BorrowedServer server) implements Phase {}

  record Running(TransactionRunner runner) implements Phase {
    Transaction transaction() {
      return runner.transaction;
    }

    @Override
    public BorrowedServer server() {
      return transaction().server;
    }
  }

  /** A transaction has ended, and the shared listener or the edges have yet to hear of it. */
  record Concluding(Running ended) implements Phase {
    @Override
    public BorrowedServer server() {
      return ended.server();
    }
  }

  record Closed() implements Phase {
    @Override
    public @Nullable BorrowedServer server() {
      return null;
    }
  }

  /** Whether its server's next message belongs to a transaction that has paused. */
  default boolean expectsReply() {
    return this instanceof Concluding paused && paused.ended().transaction().isBusy();
  }

  /** {@code idle} says whether the client, too, believes that it is between transactions. */
  default SessionStatus status(boolean idle) {
    if (this instanceof Idle) {
      return idle ? SessionStatus.IDLE : SessionStatus.IDLE_IN_TRANSACTION;
    }
    if (this instanceof Running running && running.transaction().awaitsClient()) {
      return SessionStatus.IDLE_IN_TRANSACTION;
    }
    return this instanceof Waiting ? SessionStatus.WAITING : SessionStatus.ACTIVE;
  }

  /** Whether a cancel request is on its way to PostgreSQL. */
  default boolean isCancelling() {
    Running running = running();
    return running != null && running.transaction().cancel() == Transaction.Cancel.IN_FLIGHT;
  }

  /** The transaction that runs or concludes. */
  default @Nullable Running running() {
    return this instanceof Concluding concluding
        ? concluding.ended()
        : this instanceof Running running ? running : null;
  }
}
