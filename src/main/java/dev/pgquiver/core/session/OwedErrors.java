package dev.pgquiver.core.session;

import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.protocol.PgError;
import org.jspecify.annotations.Nullable;

/**
 * The errors that a client must get for its next request, because the request that they belong to
 * was answered by its edge and can no longer fail.
 */
final class OwedErrors {
  /** Why the transaction has failed, if the client was told that its statement had succeeded. */
  private @Nullable PgError failure;

  /** The error for a request that was canceled or refused before any server had it. */
  private @Nullable PgError canceled;

  /** The name of a COMMIT that was prepared while an error was owed. */
  private @Nullable String parsedCommit;

  boolean hasFailure() {
    return failure != null;
  }

  boolean isEmpty() {
    return failure == null && canceled == null;
  }

  void noteCheckStarted() {
    parsedCommit = null;
  }

  void noteTransactionEnded() {
    failure = null;
  }

  /** A batch that the edge answered has failed. The first such failure is the one that is owed. */
  PgError noteFailed(RequestKind rule, PgError error) {
    if (failure == null) {
      failure =
          PgError.error(
              error.code(),
              "an earlier "
                  + rule.label()
                  + " statement, which was answered early, has failed: "
                  + error.message());
    }
    return failure;
  }

  void noteCanceled(PgError error) {
    canceled = error;
  }

  /** It is the COMMIT itself that must fail, and a failed transaction lets it be prepared. */
  void noteCommitPrepared(@Nullable String name) {
    parsedCommit = name;
  }

  boolean isPreparedCommit(String name) {
    return name.equals(parsedCommit);
  }

  @Nullable PgError take() {
    PgError error = failure != null ? failure : canceled;
    failure = null;
    canceled = null;
    return error;
  }
}
