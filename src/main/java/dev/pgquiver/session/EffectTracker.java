package dev.pgquiver.session;

import dev.pgquiver.catalog.Catalog;
import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.sql.Effect;
import dev.pgquiver.sql.Effects;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Step;
import dev.pgquiver.state.OwnStatement;
import dev.pgquiver.state.PendingEffects;
import dev.pgquiver.state.PendingEffects.Flag;
import dev.pgquiver.state.Precaution;
import dev.pgquiver.state.Sequel;
import dev.pgquiver.state.SessionState;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Judges each of a transaction's statements by the catalog, and notes what it may leave. */
final class EffectTracker {
  private final Transaction transaction;
  private final SessionState session;
  private final SequenceKeeper sequences;
  private final PoolKnowledge pool;
  private @Nullable Vacancy vacancy;

  /** The catalog by which the first statement that ran any code was judged. */
  private @Nullable Catalog judgedBy;

  /** Ends the change of effects that this transaction has announced. */
  private @Nullable Runnable change;

  EffectTracker(
      Transaction transaction, SessionState session, SequenceKeeper sequences, PoolKnowledge pool) {
    this.transaction = transaction;
    this.session = session;
    this.sequences = sequences;
    this.pool = pool;
  }

  /** Call it just before a statement with steps is sent to run. */
  void beforeRunning(Sql sql) {
    if (sql.has(Step.Kind.VACATE)) {
      vacancy = vacancy == null ? new Vacancy(transaction, pool) : vacancy;
      // The replies before its own must come at once, to show that the server has reached it.
      Frontend.flush(transaction.server.out().buffer());
    }
  }

  /** Whether a statement must wait for the pools to leave a database. */
  boolean holdsBack(Sql sql) {
    if (!sql.has(Step.Kind.VACATE_AHEAD)) {
      return false;
    }
    vacancy = vacancy == null ? new Vacancy(transaction, pool) : vacancy;
    return !vacancy.isReadyFor(sql);
  }

  boolean isHeldCanceled() {
    return vacancy != null && vacancy.isCanceled();
  }

  /** The message at hand will not run, whether or not it is {@link #holdsBack held back}. */
  void forgetHeld() {
    if (vacancy != null) {
      vacancy.forget();
    }
  }

  /** Null unless a statement has needed a database to itself. */
  @Nullable Vacancy vacancy() {
    return vacancy;
  }

  Catalog catalog() {
    return pool.catalog(transaction.server.shard());
  }

  /** With those of the statements that it executes by name. */
  Effects effectsOf(Sql sql) {
    Catalog catalog = catalog();
    Effects effects = catalog.effectsOf(sql);
    for (int i = 0; i < sql.steps().size(); i++) {
      Step step = sql.steps().get(i);
      Sql executed = step.kind() == Step.Kind.EXECUTE ? session.textOf(step.name()) : null;
      if (executed != null) {
        effects = effects.plus(catalog.effectsOf(executed));
        effects =
            executed.settingParameters().isEmpty()
                ? effects
                : effects.plus(Effects.of(Effect.ANY_SETTING, Effect.UNNAMED_SETTING));
      } else if (step.kind() == Step.Kind.EXECUTE && session.isPinned()) {
        effects = effects.plus(Effects.OPAQUE);
      }
    }
    if (judgedBy == null && (sql.runs().mentions().length > 0 || !effects.isEmpty())) {
      judgedBy = catalog;
    }
    return effects;
  }

  /**
   * Call it before a Query or Bind is sent. Returns whether it has sent something ahead of that.
   *
   * @param inBlock whether a transaction block is known to be open
   */
  boolean beforePlanning(Sql sql, Effects effects, boolean inBlock) {
    note(effects);
    PendingEffects pending = transaction.effects;
    if (pending != null
        && pending.has(Flag.CHANGES_EFFECTS)
        && (!inBlock || sql.ending() != Sql.Ending.NONE)) {
      announceChange(pending);
    }
    // Whatever goes ahead of SET TRANSACTION makes it fail.
    boolean mayForget = transaction.status != Backend.FAILED && !(inBlock && sql.setsTransaction());

    boolean forgets = sequences.note(sql, effects, catalog(), transaction, mayForget);
    if (forgets) {
      transaction.runAside(OwnStatement.FORGET_SEQUENCES, new DueReply.ForgetSequences());
    }
    return forgets;
  }

  /** Whether {@link #beforePlanning} may send something ahead of this statement. */
  boolean mayPrecede(Sql sql) {
    return effectsOf(sql).has(Effect.READS_SEQUENCES)
        || pool.precedes(Sequel.LAST_VALUE, sql.opening());
  }

  void note(Effects effects) {
    if (effects.isEmpty()) {
      return;
    }
    PendingEffects pending = transaction.effects();
    Catalog catalog = catalog();
    pending.note(effects, session, transaction.server.state());
    effects.settings().forEach(this::noteSetting);
    if (effects.has(Effect.OPAQUE)) {
      pending.suspect(catalog.customSettings());
    }
    if (effects.has(Effect.NOTIFIES) && transaction.server.shard() == 0 && pool.hasListeners()) {
      pending.add(Flag.NOTIFIED);
      pool.noteNotifier(transaction.server.pid(), session.pid());
    }
  }

  void noteSetting(String name) {
    transaction.effects().noteSetting(name);
    if (!session.isSuperuserLogin() && catalog().isPrivileged(name)) {
      // Only pg_settings tells whether it has been set, and so must be set again elsewhere.
      transaction.effects().add(Flag.ANY_SETTING);
    }
    if (name.equals(SettingNames.TEMP_BUFFERS)) {
      pool.noteNeeded(Precaution.REPLACE_SERVER);
    }
  }

  private void announceChange(PendingEffects pending) {
    if (change == null) {
      change = pool.changeEffects(transaction.server.shard(), Set.copyOf(pending.assigned()));
    }
  }

  /** The client's part is over, and nothing has been asked or answered on the strength of it. */
  void conclude() {
    Catalog now = catalog();
    if (judgedBy != null && now != judgedBy && !(now.isCurrent() && now.hasEffectsOf(judgedBy))) {
      // A statement may have waited for the lock of the very DDL that has changed what it does.
      note(Effects.OPAQUE);
    }
    PendingEffects pending = transaction.effects;
    if (pending == null) {
      return;
    }
    if (pending.has(Flag.CHANGES_EFFECTS)) {
      announceChange(pending);
    }
    if (pending.has(Flag.CHANGES_DEFAULTS) && !pending.isRolledBack()) {
      pool.noteDefaultsChanged(transaction.server.shard());
    }
    endChange();
    pending.conclude();
    transaction.endsEpoch |= pending.has(Flag.ENDS_EPOCH);
  }

  private void endChange() {
    Runnable ended = change;
    change = null;
    if (ended != null) {
      ended.run();
    }
  }

  /** The transaction is settled, or given up. */
  void close() {
    endChange();
    if (vacancy != null) {
      vacancy.end();
    }
    if (transaction.effects != null && transaction.effects.has(Flag.ENDS_EPOCH)) {
      pool.doubtFacts();
    }
    pool.forgetNotifier(transaction.server.pid());
  }
}
