package dev.pgquiver.core.session;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Step;
import org.jspecify.annotations.Nullable;

/**
 * What a client has sent since its last Sync or Query, as far as it tells how the batch will end.
 */
final class Batch {
  private int messages;
  private int statements;
  private boolean opensBlock;
  private boolean endsBlock;
  private boolean changesCourse;
  private boolean needsOwnTransaction;
  private int executes;
  private boolean parsed;
  private @Nullable Sql last;

  /** The portal that would end the block, until it is executed. */
  private @Nullable String unexecuted;

  void noteMessage() {
    messages++;
  }

  /** Whether the message at hand is the batch's first. */
  boolean isEmpty() {
    return messages == 0;
  }

  void note(Sql sql) {
    statements++;
    last = sql;
    opensBlock |= sql.opensBlock();
    endsBlock = sql.ending() == Sql.Ending.COMMIT || sql.ending() == Sql.Ending.ROLLBACK;
    changesCourse |= changesCourse(sql);
    needsOwnTransaction |= sql.needsOwnTransaction();
  }

  void noteBind(String portal, Sql sql) {
    note(sql);
    unexecuted = endsBlock ? portal : null;
  }

  /** Whether it has run nothing but queries and changes of rows, which only its Sync commits. */
  boolean isPlain() {
    return statements > 0 && !needsOwnTransaction;
  }

  void noteParse() {
    parsed = true;
  }

  boolean hasParsed() {
    return parsed;
  }

  boolean hasOnlyDescribed() {
    return !parsed && statements == 0;
  }

  boolean hasExecuted() {
    return executes > 0;
  }

  void noteExecute(String portal) {
    executes++;
    if (portal.equals(unexecuted)) {
      unexecuted = null;
    }
  }

  /** Whether what the client sends next can be understood only once this has been answered. */
  static boolean changesCourse(Sql sql) {
    return sql.has(Step.Kind.DEALLOCATE)
        || sql.has(Step.Kind.DISCARD_ALL)
        || sql.has(Effect.COPY_IN);
  }

  boolean hasOneStatement() {
    return statements == 1;
  }

  /** The setting whose value is the batch's only row, if there is one. */
  @Nullable String echoed(Catalog catalog) {
    return hasOneStatement() && last != null ? catalog.echoOf(last) : null;
  }

  boolean changesCourse() {
    return changesCourse;
  }

  /** Whether a transaction block is open, as far as can be told without the replies. */
  boolean isInBlock(char statusBefore) {
    return opensBlock || statusBefore != ServerMessages.IDLE;
  }

  /** Whether the server should be between transactions afterwards, succeed or fail. */
  boolean endsIdle(char statusBefore) {
    return !opensBlock
        && !changesCourse
        && (statusBefore == ServerMessages.IDLE
            || (statements == 1 && endsBlock && unexecuted == null));
  }

  void clear() {
    messages = 0;
    statements = 0;
    last = null;
    opensBlock = false;
    endsBlock = false;
    unexecuted = null;
    changesCourse = false;
    needsOwnTransaction = false;
    executes = 0;
    parsed = false;
  }
}
