package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.routing.Destination;
import dev.pgquiver.core.state.Disposal;
import dev.pgquiver.core.state.ServerNeeds;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the machine asks of its driver, to be done after the bytes so far have been flushed. */
public sealed interface Command {
  Borrow BORROW_PRIMARY = new Borrow(Destination.PRIMARY, null);
  Release RELEASE_CLEAN = new Release(Disposal.CLEAN, false, false);

  /** Answered by {@code granted} or {@code refused}. */
  record Borrow(Destination destination, @Nullable ServerNeeds needs) implements Command {}

  /** A transaction is to start on the server that the session kept. Answered as a Borrow is. */
  record Resume() implements Command {}

  /** Answered by {@code catalogArrived}, within a few seconds. */
  record AwaitCatalog() implements Command {}

  /** Answered by {@code catalogRefreshed}, within a few seconds. */
  record RefreshCatalog(int shard) implements Command {}

  /** The last Borrow, Resume or AwaitCatalog needs no answer any more. */
  record Withdraw() implements Command {}

  /** The transaction is over, and its server stays with the session. */
  record Keep() implements Command {}

  /**
   * Ends the loan.
   *
   * @param rollback whether a transaction is open on the server
   * @param cancel whether a statement runs there, which would not notice a closed connection
   */
  record Release(Disposal disposal, boolean rollback, boolean cancel) implements Command {}

  /** Answered by {@code cancelSettled}. */
  record SendCancel() implements Command {}

  /** Answered by {@code subscribed}, once all earlier notifications have been passed on. */
  record Subscribe(Set<String> channels) implements Command {}

  /** Answered by {@code epochEnded}, once no edge can answer from what it had learnt. */
  record EndEpoch(int shard) implements Command {}

  record Unsubscribe(Set<String> channels) implements Command {}

  /** Asks for a {@code tick} after this long. A session with a server gets them unasked. */
  record Wake(long afterMs) implements Command {}

  /** The last command: close the client's connection. */
  record Close(@Nullable PgError error) implements Command {}
}
