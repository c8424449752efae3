package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.catalog.Reach;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Reference;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Step;
import dev.pgquiver.core.state.FollowUp;
import dev.pgquiver.core.state.LeftoverState;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.PendingEffects.Flag;
import dev.pgquiver.core.state.Pin;
import dev.pgquiver.core.state.ServerNeeds;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SessionState;
import io.netty.buffer.ByteBuf;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Judges each of a transaction's statements by the catalog, and notes what it may leave. */
final class EffectTracker {
  private static final int MAX_SETTING_NAME = 200;

  private static final Effects MAY_RUN_DDL =
      Effects.of(
          Effect.CHANGES_SCHEMA,
          Effect.CHANGES_RIGHTS,
          Effect.OPAQUE,
          Effect.DYNAMIC,
          Effect.COMPUTED_SQL,
          Effect.RUNS_TEXT,
          Effect.RUNS_ARGUMENT);

  private final Transaction transaction;
  private final SessionState session;
  private final SequenceKeeper sequences;
  private final PoolView pool;
  private final PoolCommands commands;

  private final CodeCheck code;

  /** A statement is looked at several times on its way. */
  private @Nullable Sql lastJudged;

  private @Nullable Catalog lastCatalog;
  private @Nullable Reach lastReach;

  /** What must follow the prologue of the Query at hand. */
  private List<String> afterPrologue = List.of();

  /** What the pool has been told that this transaction does, and must be told the end of. */
  private boolean changesCatalog;

  private boolean notifies;

  /** Whether a commit of this transaction, or a COMMIT PREPARED in it, could bring DDL to light. */
  boolean mayCommitDdl;

  EffectTracker(
      Transaction transaction,
      SessionState session,
      SequenceKeeper sequences,
      PoolView pool,
      PoolCommands commands) {
    this.commands = commands;
    this.transaction = transaction;
    this.session = session;
    this.sequences = sequences;
    this.pool = pool;
    this.code = new CodeCheck(transaction);
  }

  Catalog catalog() {
    return pool.catalog(transaction.server.shard());
  }

  /** With those of the statements that it executes by name. */
  Reach reachOf(Sql sql) {
    Catalog catalog = catalog();
    if (sql != lastJudged || catalog != lastCatalog) {
      lastReach = catalog.reachOf(sql);
      lastJudged = sql;
      lastCatalog = catalog;
    }
    Reach reach = requireNonNull(lastReach);
    for (int i = 0; i < sql.steps().size(); i++) {
      Step step = sql.steps().get(i);
      Sql executed = step.kind() == Step.Kind.EXECUTE ? session.textOf(step.name()) : null;
      if (executed != null) {
        Reach more = catalog.reachOf(executed);
        code.note(executed, catalog);
        reach = reach.plus(more);
        // Its parameters are among the words of the EXECUTE.
        reach =
            executed.settingParameters().isEmpty()
                ? reach
                : reach.plus(Effects.of(Effect.ANY_SETTING, Effect.UNNAMED_SETTING));
        reach = more.effects().has(Effect.RUNS_TEXT) ? catalog.withLiterals(reach, sql) : reach;
      } else if (step.kind() == Step.Kind.EXECUTE && session.isPinned()) {
        reach = reach.plus(Effects.OPAQUE);
      }
    }
    return reach;
  }

  /**
   * Adds what a Bind's values do, if the statement's code runs them. Null stands for any values.
   */
  Reach withValues(Reach reach, @Nullable List<String> values) {
    Effects own = reach.effects();
    if (values == null) {
      return own.hasAnyOf(Catalog.TAKES_ARGUMENT)
          ? reach.plus(Effects.of(Effect.COMPUTED_SQL))
          : reach;
    }
    Reach all = reach.with(own.bind(values));
    for (String value : own.has(Effect.RUNS_TEXT) ? values : List.<String>of()) {
      all = all.plus(catalog().reachOfValue(value, own));
    }
    return all;
  }

  /**
   * The error for a statement whose code would reset a setting to another value than the session's
   * startup gave it. Only a transaction's first batch gets to choose a server that was opened with
   * that.
   */
  @Nullable PgError objection(Reach reach) {
    Set<String> resets = reach.effects().named(Reference.Kind.RESETS_SETTING);
    if (resets.isEmpty()) {
      return null;
    }
    resets = ServerNeeds.startupSettings(session, resets);
    if (new ServerNeeds(session, resets, Set.of(), false).isMetBy(transaction.server.state())) {
      return null;
    }
    commands.add(new PoolCommand.NoteFollowUp(FollowUp.RESET_IN_CODE, session.startupKey(), true));
    return PgError.error(
        PgError.NOT_SUPPORTED,
        "this code may reset "
            + String.join(", ", new TreeSet<>(resets))
            + ", and this transaction's server does not know the value that the session started"
            + " with; "
            + (session.isPinned() ? "connect" : "run the transaction")
            + " again, or SET the value instead");
  }

  /**
   * Call it before a Query or Bind is sent. Returns whether it has sent something ahead of that.
   *
   * @param inBlock whether a transaction block is known to be open
   */
  boolean beforePlanning(Sql sql, Reach reach, boolean inBlock) {
    code.note(sql, requireNonNull(lastCatalog));
    note(reach);
    mayCommitDdl |= sql.ending() == Sql.Ending.OTHER;
    PendingEffects pending = transaction.effectsIfAny();
    if (pending != null
        && pending.has(Flag.CHANGES_EFFECTS)
        && (!inBlock || sql.ending() != Sql.Ending.NONE)) {
      announceChange();
    }
    String forSequences = sequences.note(sql, reach, catalog(), transaction);
    boolean foreignPlans = hasForeignPlans(reach.effects());
    if (sql.has(Step.Kind.PROLOGUE)) {
      afterPrologue =
          Stream.of(forSequences, foreignPlans ? OwnStatement.FORGET_PLANS.sql() : null)
              .filter(Objects::nonNull)
              .toList();
      if (foreignPlans) {
        transaction.server.state().doubtPlans();
      }
      return false;
    }
    if (foreignPlans) {
      transaction.runAside(OwnStatement.FORGET_PLANS, new DueReply.ForgetPlans());
    }
    if (OwnStatement.FORGET_SEQUENCES.sql().equals(forSequences)) {
      transaction.runAside(OwnStatement.FORGET_SEQUENCES, new DueReply.ForgetSequences());
    } else if (forSequences != null) {
      transaction.runAside(forSequences);
    }
    return foreignPlans || forSequences != null;
  }

  List<String> afterPrologue() {
    return afterPrologue;
  }

  private boolean hasForeignPlans(Effects effects) {
    ServerState server = transaction.server.state();
    boolean opaque = effects.has(Effect.OPAQUE);
    boolean foreign =
        (effects.has(Effect.FOLDS) || (opaque && catalog().foldsValues()))
            && server.foldFor(session.tenure());
    if (effects.has(Effect.FOLDS_STYLE)) {
      // What this transaction has made of its settings is not known yet.
      boolean changed = transaction.effects().has(Flag.PARSING_CHANGED);
      foreign |= server.foldIn(changed ? session.tenure() : session.settings().foldingStyle());
    }
    return foreign;
  }

  /** Whether {@link #beforePlanning} may have to send something ahead of this statement. */
  boolean mayPrecede(Sql sql) {
    Effects effects = reachOf(sql).effects();
    return effects.has(Effect.READS_SEQUENCES)
        || effects.has(Effect.OPAQUE)
        || effects.has(Effect.FOLDS)
        || effects.has(Effect.FOLDS_STYLE)
        || pool.precedes(FollowUp.LAST_VALUE, sql.opening());
  }

  private void note(Reach reach) {
    note(reach.effects());
    if (!reach.watch().isEmpty()) {
      transaction.effects().watch(reach.watch());
    }
  }

  private void define(String setting) {
    session.mayHaveDefined().add(setting);
    transaction.server.state().placeholders().add(setting);
  }

  void note(Effects effects) {
    if (!effects.references().isEmpty()) {
      effects.named(Reference.Kind.DEFINES_SETTING).forEach(this::define);
    }
    if (effects.isEmpty()) {
      return;
    }
    mayCommitDdl |= effects.hasAnyOf(MAY_RUN_DDL);
    if (effects.has(Effect.UNNAMED_SETTING) || effects.has(Effect.COMPUTED_SQL)) {
      define(Reference.ANY);
    }
    if (effects.has(Effect.TELLS_PID)) {
      session.noteToldPid(transaction.server.pid());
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
      notifies = true;
      commands.add(new PoolCommand.StartNotifying(transaction.server.pid(), session.pid()));
    }
  }

  /** {@code wanted} are the parameters, from 1, whose values name settings. */
  void noteBoundSettings(List<Integer> wanted, ByteBuf values) {
    List<String> texts = BoundValues.asText(values, Collections.max(wanted));
    if (texts == null) {
      note(Effects.of(Effect.UNNAMED_SETTING));
      return;
    }
    for (int number : wanted) {
      if (number > 0
          && number <= texts.size()
          && texts.get(number - 1).length() < MAX_SETTING_NAME) {
        noteSetting(texts.get(number - 1).toLowerCase(Locale.ROOT));
      }
    }
  }

  private void noteSetting(String name) {
    if (name.equals("seed")) {
      note(Effects.of(Effect.SEEDS_RANDOM));
      return;
    }
    if (SettingNames.isCustom(name)) {
      define(name);
    }
    transaction.effects().noteSetting(name);
    if (!session.isSuperuserLogin() && catalog().isPrivileged(name)) {
      // Only pg_settings tells whether it has been set, and so must be set again elsewhere.
      transaction.effects().add(Flag.ANY_SETTING);
    }
    if (name.equals(SettingNames.TEMP_BUFFERS) && transaction.server.state().usedTemporary()) {
      commands.add(new PoolCommand.NoteFollowUp(FollowUp.TEMP_BUFFERS, session.startupKey(), true));
    }
  }

  private void announceChange() {
    if (!changesCatalog) {
      changesCatalog = true;
      commands.add(new PoolCommand.StartCatalogChange(transaction.server.shard()));
    }
  }

  /**
   * Returns whether the catalog must be read again, to be followed by {@link #catalogRefreshed}.
   */
  boolean takeRefresh() {
    return code.takeRefresh();
  }

  void catalogRefreshed(boolean read) {
    PendingEffects pending = transaction.effects();
    Catalog current = catalog();
    boolean changed = code.hasFoundChange();
    if (read) {
      current.accept(transaction.inspected() == null ? Set.of() : transaction.inspected().marks);
    } else if (changed) {
      // Nobody knows what has run. The next transaction asks about everything, by a newer catalog.
      pending.pin(Pin.UNREAD);
      transaction.server.state().note(LeftoverState.PROCESS_STATE);
    }
    if (changed) {
      sequences.noteUnknownCode(transaction.server.state());
    }
    note(code.judgeAgain(current));
    transaction.dropInspection();
    pending.endWatch();
    conclude(pending);
  }

  /**
   * Call it when the client's last statement has ended, before the inspection's answers are used.
   */
  void conclude() {
    Catalog current = catalog();
    if (code.isBehind(current)) {
      // A statement may have waited for the lock of the very DDL that has changed what it does.
      note(code.judgeAgain(current));
      if (transaction.inspected() != null) {
        transaction.inspected().fail();
      }
    }
    PendingEffects pending = transaction.effectsIfAny();
    if (pending == null) {
      return;
    }
    if (pending.has(Flag.CHANGES_EFFECTS)) {
      announceChange();
    }
    if (pending.has(Flag.CHANGES_DEFAULTS) && !pending.isRolledBack()) {
      commands.add(new PoolCommand.NoteDefaultsChanged(transaction.server.shard()));
    }
    endChange(!pending.isRolledBack());
    conclude(pending);
  }

  private void conclude(PendingEffects pending) {
    pending.conclude();
    if (pending.has(Flag.ENDS_EPOCH)) {
      transaction.noteDdl();
    }
  }

  private void endChange(boolean mayHaveCommitted) {
    if (changesCatalog) {
      changesCatalog = false;
      commands.add(new PoolCommand.EndCatalogChange(mayHaveCommitted));
    }
  }

  /** The transaction is settled, or given up. */
  void close() {
    endChange(true);

    if (transaction.effectsIfAny() != null && transaction.effectsIfAny().has(Flag.ENDS_EPOCH)) {
      commands.add(new PoolCommand.DoubtReplies());
    }
    if (notifies) {
      commands.add(new PoolCommand.StopNotifying(transaction.server.pid()));
    }
  }
}
