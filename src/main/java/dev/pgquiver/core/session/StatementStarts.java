package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Sql;
import org.jspecify.annotations.Nullable;

/**
 * Says whether the rules let a transaction's next statement run, and notes whose time then begins.
 */
final class StatementStarts {
  private final Transaction transaction;
  private final ClientStream client;
  private final RuleGuard rules;
  private final Batch batch;
  private final SessionObserver observer;
  private final Cursors cursors;

  /** The portal that the latest Bind has made, until it is executed or the batch ends. */
  private @Nullable String justBound;

  StatementStarts(Transaction transaction, RuleGuard rules, Batch batch, SessionObserver observer) {
    this.transaction = transaction;
    this.client = rules.client();
    this.rules = rules;
    this.batch = batch;
    this.observer = observer;
    this.cursors = new Cursors(transaction);
  }

  /** Whether it must wait for a limit's turn. */
  boolean holdsBack(@Nullable Sql sql) {
    boolean held = sql != null && rules.holdsBack(cursors.behind(sql), transaction);
    if (held) {
      observer.announced(requireNonNull(sql));
    }
    return held;
  }

  @Nullable PgError denialOf(Sql sql) {
    boolean statusIsKnown = !transaction.due.awaitsReady() && !batch.hasExecuted();
    return rules.denial(cursors.behind(sql), statusIsKnown ? transaction.status() : 0);
  }

  void noteQuery(Sql sql) {
    cursors.noteRun(sql);
    Sql behind = cursors.behind(sql);
    if (behind == sql) {
      observer.started(sql, transaction.openBatches(), transaction.now());
    } else {
      observer.resumed(behind, transaction.openBatches(), transaction.now());
    }
  }

  void noteBind(String portal, Sql sql) {
    noteQuery(sql);
    cursors.put(portal, sql);
    justBound = portal;
  }

  /** The portal that the Execute at hand names. */
  String executedPortal() {
    Inbox in = client.in;
    return in.length() > 0 && in.bytes().getByte(in.bodyStart()) == 0
        ? ""
        : Wire.readName(in.body());
  }

  @Nullable Sql statementOf(String portal) {
    return cursors.get(portal);
  }

  /** Returns the error if the portal must not run. */
  @Nullable PgError noteExecute(String portal) {
    Sql sql = cursors.get(portal);
    if (sql != null && !portal.equals(justBound)) {
      observer.resumed(cursors.behind(sql), transaction.openBatches(), transaction.now());
    }
    justBound = null;
    return sql == null ? null : denialOf(sql);
  }

  void noteClose(String portal) {
    cursors.remove(portal);
  }

  void endBatch() {
    justBound = null;
  }
}
