package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.routing.Destination;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.ServerNeeds;
import dev.pgquiver.core.state.SessionState;
import org.jspecify.annotations.Nullable;

/** Says whether a transaction whose server did not take the session's state may try another. */
final class Retries {
  /** How many server connections in a row may fail the replay. */
  private static final int MAX_REPLAYS = 10;

  private int failedReplays;

  /** What the last server lacked for the transaction at hand. */
  private @Nullable ServerNeeds needs;

  boolean allowsAnother(Transaction transaction, SessionState session, PgError error) {
    boolean greeted = session.reported() != Reported.NONE;
    if (transaction.refusedCustomSetting()) {
      // It was set before its library was loaded, as it may still not be in a new process.
      needs = ServerNeeds.unused(session);
    }
    boolean refusesState = !error.isFatal() && !error.code().equals(PgError.CANCELED);
    // What a server refuses twice, or at a login, no other will take.
    failedReplays += !refusesState ? 1 : greeted || needs != null ? MAX_REPLAYS / 2 : MAX_REPLAYS;
    return failedReplays < MAX_REPLAYS
        && !session.isPinned()
        && (transaction.resend() != null || !greeted);
  }

  /** Returns whether there is anything that the server lacks. */
  boolean noteLacking(@Nullable ServerNeeds unmet) {
    needs = unmet;
    return unmet != null;
  }

  Command.Borrow borrow(Destination destination) {
    ServerNeeds wanted = needs;
    needs = null;
    return destination == Destination.PRIMARY && wanted == null
        ? Command.BORROW_PRIMARY
        : new Command.Borrow(destination, wanted);
  }

  void noteSettled() {
    failedReplays = 0;
  }
}
