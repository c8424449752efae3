package dev.pgquiver.core.session;

import dev.pgquiver.core.earlyreply.RequestKind;
import dev.pgquiver.core.earlyreply.SessionSummary;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.FollowUp;
import org.jspecify.annotations.Nullable;

/**
 * Shows that a transaction has only read, so that an edge may answer its COMMIT. The catalog tells
 * that it has taken no lock but a reader's. The server is asked whether it has written or is
 * serializable, since the catalog may be a moment behind.
 */
final class ReadOnlyCheck {
  private static final Effects HARMLESS =
      Effects.of(Effect.PARSING, Effect.RENAMES, Effect.FOLDS, Effect.FOLDS_STYLE);

  private final PoolView pool;
  private final PoolCommands commands;
  private final int shard;
  private boolean onlyReads;

  /** Whether the edge knows all its settings, and so could go on answering from the cache. */
  private boolean keepsSettings;

  private boolean readsCommitted;

  /** The {@link Sql#opening} of the transaction's latest read, or 0. */
  private long lastRead;

  private int steps;
  private int shownSteps;

  ReadOnlyCheck(PoolView pool, PoolCommands commands, int shard, boolean wanted) {
    this.commands = commands;
    this.pool = pool;
    this.shard = shard;
    this.onlyReads = wanted;
    this.keepsSettings = wanted && pool.readCache().isOn();
  }

  /** A statement is parsed or described, which takes the locks that running it would. */
  void notePlanned(@Nullable Sql sql) {
    onlyReads = onlyReads && sql != null && (sql.ending() != Sql.Ending.NONE || isRead(sql));
  }

  private boolean leavesSettings(Sql sql) {
    RequestKind kind = RequestKind.of(sql);
    return kind == RequestKind.BEGIN
        || (kind == RequestKind.SAVEPOINT && sql.statements() == 1)
        || pool.readCache().verdictOn(sql).onlyReads();
  }

  private boolean isRead(Sql sql) {
    return sql.reads()
        && pool.isCatalogFresh(shard)
        && pool.catalog(shard).takesOnlyReadersLocks(sql)
        && pool.catalog(shard).effectsOf(sql).without(HARMLESS).bits() == 0;
  }

  /**
   * A statement is about to run in a transaction block. {@code answered} says whether the edge has
   * followed it.
   */
  void noteRun(Sql sql, boolean answered) {
    keepsSettings = keepsSettings && (answered || leavesSettings(sql));
    boolean ends = sql.ending() != Sql.Ending.NONE;
    boolean reads = sql.runs().mentions().length > 0;
    if (onlyReads && lastRead != 0 && (ends || reads)) {
      commands.add(new PoolCommand.NoteFollowUp(FollowUp.END, lastRead, ends));
    }
    onlyReads = onlyReads && !ends && isRead(sql);
    lastRead = reads ? sql.opening() : lastRead;
    noteStep();
  }

  /** Before a read, a question would take the snapshot that SET TRANSACTION must precede. */
  void noteStep() {
    steps += lastRead == 0 ? 0 : 1;
  }

  void refute() {
    onlyReads = false;
  }

  /**
   * What to ask behind the batch at hand, if the transaction's end or a cached read may come next.
   */
  DueReply.@Nullable Proof question() {
    return onlyReads
            && steps != shownSteps
            && (keepsSettings || pool.precedes(FollowUp.END, lastRead))
        ? new DueReply.Proof(steps)
        : null;
  }

  void noteConfirmed(DueReply.Proof question, boolean isReadCommitted) {
    readsCommitted = isReadCommitted;
    shownSteps = question.steps();
  }

  /**
   * Those of {@link SessionSummary}. The end of a transaction can take a reported parameter's
   * change back.
   */
  int flags(boolean reportsAsBefore) {
    boolean holds = onlyReads && steps == shownSteps;
    return (holds && reportsAsBefore ? SessionSummary.MAY_END : 0)
        | (holds && keepsSettings && readsCommitted ? SessionSummary.MAY_READ : 0);
  }
}
