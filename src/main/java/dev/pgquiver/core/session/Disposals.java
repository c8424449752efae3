package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.state.Disposal;
import org.jspecify.annotations.Nullable;

/** The one place that says what becomes of a server. */
final class Disposals {
  private Disposals() {}

  /**
   * @param unfinished the transaction, if the session leaves before it is settled
   * @param kept whether the server has been the session's own, to do with as it liked
   * @param cutOff whether it has been sent a part of a message
   */
  static Command.Release of(
      BorrowedServer server,
      @Nullable Transaction unfinished,
      boolean kept,
      boolean cutOff,
      Policy policy) {
    boolean unheard = server.in().size() > 0 || server.in().isMidMessage();
    // A cancel that is still on its way would hit the next borrower.
    boolean unsettled =
        unfinished != null
            && (cutOff
                || !unfinished.isQuiet()
                || unfinished.cancel() == Transaction.Cancel.IN_FLIGHT);
    if (unheard || unsettled || server.state().mustClose()) {
      return new Command.Release(Disposal.CLOSE, false, unfinished != null && unfinished.isBusy());
    }
    boolean rollback = unfinished != null && unfinished.status() != ServerMessages.IDLE;
    boolean uninspected =
        unfinished != null
            && (unfinished.effectsIfAny() != null
                || unfinished.replayError() != null
                || server.state().settings().idleLimitMs() > 0
                || server.state().reported() != unfinished.expected());
    Disposal disposal =
        kept || uninspected || policy.config().strict()
            ? Disposal.DISCARD
            : server.state().needsReset() ? Disposal.RESET : Disposal.CLEAN;
    return disposal == Disposal.CLEAN && !rollback
        ? Command.RELEASE_CLEAN
        : new Command.Release(disposal, rollback, false);
  }
}
