package dev.pgquiver.core.state;

import dev.pgquiver.core.catalog.Watch;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Step;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * What a transaction's statements may have left in the session, and so what its server must be
 * asked.
 */
public final class PendingEffects {
  public static final int MAX_NAMES = 1_000;

  /** The pins that a server can be asked about. */
  private static final Map<Effect, Pin> HOLDINGS =
      Map.of(
          Effect.LOCKS,
          Pin.ADVISORY_LOCK,
          Effect.TEMPORARY,
          Pin.TEMPORARY_TABLE,
          Effect.CURSOR,
          Pin.HELD_CURSOR,
          Effect.PREPARES,
          Pin.PREPARED_STATEMENT,
          Effect.SLOTS,
          Pin.REPLICATION_SLOT);

  /** Those that it cannot. */
  private static final Map<Effect, Pin> PINS =
      Map.of(
          Effect.UNNAMED_SETTING,
          Pin.UNNAMED_SETTING,
          Effect.SEEDS_RANDOM,
          Pin.RANDOM_SEED,
          Effect.LOADS_LIBRARY,
          Pin.LIBRARY,
          Effect.BINDS_CONNECTION,
          Pin.CONNECTION,
          Effect.COMPUTED_SQL,
          Pin.COMPUTED_SQL,
          Effect.INTERPRETER_MEMORY,
          Pin.INTERPRETER,
          Effect.EXTENSION_MEMORY,
          Pin.EXTENSION);

  private static final Map<Effect, LeftoverState> LEFTOVERS =
      Map.of(
          Effect.TELLS_PID,
          LeftoverState.KNOWN_PID,
          Effect.HIDDEN_DEALLOCATE,
          LeftoverState.UNKNOWN_STATEMENTS,
          Effect.OPAQUE,
          LeftoverState.UNSEEN_STATE);

  private static final Map<Effect, Flag> FLAGS =
      Map.of(
          Effect.ANY_SETTING,
          Flag.ANY_SETTING,
          Effect.PARSING,
          Flag.PARSING_CHANGED,
          Effect.LISTENS,
          Flag.CHANNELS,
          Effect.READS_CHANNELS,
          Flag.CHANNELS,
          Effect.RENAMES,
          Flag.RENAMED,
          Effect.CHANGES_SCHEMA,
          Flag.ENDS_EPOCH,
          Effect.CHANGES_RIGHTS,
          Flag.ENDS_EPOCH,
          Effect.COMMITS,
          Flag.MAY_HAVE_COMMITTED,
          Effect.CHANGES_EFFECTS,
          Flag.CHANGES_EFFECTS,
          Effect.CHANGES_DEFAULTS,
          Flag.CHANGES_DEFAULTS);

  private final Set<String> assigned = new TreeSet<>();
  private final Set<String> reset = new HashSet<>();
  private final Set<String> suspected = new TreeSet<>();
  private final Set<String> aliases = new TreeSet<>();
  private final List<String> unlistened = new ArrayList<>();
  private final Set<Pin> certainPins = EnumSet.noneOf(Pin.class);
  private final Set<Pin> doubtfulPins = EnumSet.noneOf(Pin.class);
  private final Set<Flag> flags = EnumSet.noneOf(Flag.class);
  private Watch watch = Watch.NONE;

  public enum Flag {
    /** Only pg_settings can tell what has changed. */
    ANY_SETTING,
    /** The session's parse scope does not describe the server any more. */
    PARSING_CHANGED,
    /** The server may listen. */
    CHANNELS,
    /** The shared listener may be due a notification from this server. */
    NOTIFIED,
    /** Values may have come as parameters. */
    BOUND,
    /** Names may mean something else in this transaction than in others. */
    RENAMED,
    /** What servers have answered so far may not hold once it has committed. */
    ENDS_EPOCH,
    CHANGES_EFFECTS,
    CHANGES_DEFAULTS,
    MAY_HAVE_COMMITTED,
    ROLLED_BACK,
    /** Nothing has succeeded since the last rollback. */
    ENDS_IN_ROLLBACK
  }

  public boolean has(Flag flag) {
    return flags.contains(flag);
  }

  public void add(Flag flag) {
    flags.add(flag);
  }

  /** The settings whose values must be read. */
  public Set<String> assigned() {
    return Collections.unmodifiableSet(assigned);
  }

  /** The settings that are back at their defaults, or their startup values. */
  public Set<String> reset() {
    return Collections.unmodifiableSet(reset);
  }

  /** Custom settings that code which cannot be followed may have set. */
  public Set<String> suspected() {
    return Collections.unmodifiableSet(suspected);
  }

  /** The client's statements that exist on the server under their own names for now. */
  public Set<String> aliases() {
    return Collections.unmodifiableSet(aliases);
  }

  /** The channels of UNLISTEN statements, with the empty name for all. */
  public List<String> unlistened() {
    return Collections.unmodifiableList(unlistened);
  }

  public Set<Pin> certainPins() {
    return Collections.unmodifiableSet(certainPins);
  }

  public Set<Pin> doubtfulPins() {
    return Collections.unmodifiableSet(doubtfulPins);
  }

  /** The objects that may have changed since the catalog was read. */
  public Watch watch() {
    return watch;
  }

  public void watch(Watch more) {
    watch = watch.plus(more);
  }

  public void endWatch() {
    watch = Watch.NONE;
  }

  /** Whether the server has to be asked anything. */
  public boolean raisesQuestions() {
    return !watch.isEmpty() || mayHaveLeftState();
  }

  public boolean mayHaveLeftState() {
    return has(Flag.ANY_SETTING)
        || has(Flag.CHANNELS)
        || !assigned.isEmpty()
        || !doubtfulPins.isEmpty()
        || !aliases.isEmpty();
  }

  /** A number that changes whenever there is something new to ask. */
  public int extent() {
    return (has(Flag.ANY_SETTING) ? 1 : 0)
        + (has(Flag.CHANNELS) ? 1 : 0)
        + doubtfulPins.size()
        + suspected.size()
        + watch.size();
  }

  /** Whether the session's state is as it was before the transaction. */
  public boolean isEmpty() {
    return !raisesQuestions()
        && !has(Flag.NOTIFIED)
        && !has(Flag.ENDS_EPOCH)
        && reset.isEmpty()
        && certainPins.isEmpty();
  }

  /** Notes all but the settings that are named. */
  public void note(Effects effects, SessionState session, ServerState server) {
    if (effects.bits() == 0) {
      return;
    }
    FLAGS.forEach((effect, flag) -> addIf(effects.has(effect), flag));
    if (effects.hasAnyOf(Effects.LASTING)) {
      server.note(LeftoverState.PROCESS_STATE);
    }
    if (effects.has(Effect.DEFINES_CODE)) {
      session.noteDefinesCode();
    }
    HOLDINGS.forEach(
        (effect, pin) -> {
          if (effects.has(effect)
              || (effects.has(Effect.RELEASES) && session.pins().contains(pin))) {
            doubtfulPins.add(pin);
          }
        });
    PINS.forEach(
        (effect, pin) -> {
          if (effects.has(effect)) {
            certainPins.add(pin);
          }
        });
    LEFTOVERS.forEach(
        (effect, leftover) -> {
          if (effects.has(effect)) {
            server.note(leftover);
          }
        });
  }

  /** Call it when a statement is about to run, before {@link #note}. */
  public void noteSteps(Sql sql, SessionState session, ServerState server) {
    for (Step step : sql.steps()) {
      String name = step.name();
      switch (step.kind()) {
        case RESET -> {
          server.note(LeftoverState.CONNECT_QUERY_UNDONE);
          noteDefined(name, session, server);
          noteReset(name, session);
        }
        case RESET_LOCAL -> {
          noteDefined(name, session, server);
          noteScope(name);
        }
        case UNLISTEN ->
            addIf(
                !session.channels().isEmpty() || session.pins().contains(Pin.LISTEN),
                Flag.CHANNELS);
        case PREPARE -> session.putOnServer(name, session.statement(name) == null ? sql : null);
        case DEALLOCATE -> {
          if (name.startsWith(StatementCache.PREFIX)) {
            server.note(LeftoverState.UNKNOWN_STATEMENTS);
          }
        }
        default -> {}
      }
    }
  }

  private static void noteDefined(String name, SessionState session, ServerState server) {
    if (SettingNames.isCustom(name)) {
      session.mayHaveDefined().add(name);
      server.placeholders().add(name);
    }
  }

  private void noteReset(String name, SessionState session) {
    Map<String, String> values = session.settings().values();
    if (name.isEmpty()) {
      Stream.concat(values.keySet().stream(), assigned.stream())
          .filter(each -> !SettingNames.isRoleOrUser(each))
          .toList()
          .forEach(each -> noteReset(each, session));
      return;
    }
    boolean changed = isChanged(name, session);
    if (name.equals(SettingNames.SESSION_USER)) {
      // It also changes the role.
      if (changed || isChanged(SettingNames.ROLE, session)) {
        noteSetting(name);
      }
    } else if (changed || SettingNames.isCustom(name)) {
      noteScope(name);
      assigned.remove(name);
      reset.add(name);
    }
  }

  private boolean isChanged(String name, SessionState session) {
    return assigned.contains(name)
        || !Objects.equals(
            session.settings().values().get(name), session.startup().values().get(name));
  }

  public void noteSetting(String name) {
    noteScope(name);
    if (assigned.size() >= MAX_NAMES) {
      certainPins.add(Pin.UNNAMED_SETTING);
    } else if (SettingNames.outlivesTransaction(name)) {
      assigned.add(name);
      reset.remove(name);
    }
    if (name.equals(SettingNames.SESSION_USER)) {
      noteSetting(SettingNames.ROLE);
    }
  }

  private void noteScope(String name) {
    addIf(SettingNames.affectsParsing(name), Flag.PARSING_CHANGED);
    addIf(SettingNames.isInScope(name), Flag.RENAMED);
  }

  /** Whether a statement still means what it meant before the transaction. */
  public boolean keepsScope() {
    return !has(Flag.RENAMED)
        && !has(Flag.PARSING_CHANGED)
        && !has(Flag.ANY_SETTING)
        && !has(Flag.ENDS_EPOCH)
        && !doubtfulPins.contains(Pin.TEMPORARY_TABLE);
  }

  /** Whether the server has no statement of the client's under the client's own name. */
  public boolean keepsNames() {
    return aliases.isEmpty() && !doubtfulPins.contains(Pin.PREPARED_STATEMENT);
  }

  public void suspect(Set<String> settings) {
    suspected.addAll(settings);
  }

  public void noteAlias(String name) {
    aliases.add(name);
  }

  /** Returns the channel's place in {@link #unlistened}. */
  public int noteUnlisten(String channel) {
    if (!unlistened.contains(channel)) {
      unlistened.add(channel);
    }
    return unlistened.indexOf(channel);
  }

  public void pin(Pin pin) {
    certainPins.add(pin);
  }

  public void doubt(Pin pin) {
    doubtfulPins.add(pin);
  }

  /** A statement has completed with this command tag. */
  public void noteCompleted(String tag) {
    flags.remove(Flag.ENDS_IN_ROLLBACK);
    addIf(tag.equals("COMMIT") || tag.equals("PREPARE TRANSACTION"), Flag.MAY_HAVE_COMMITTED);
    if (tag.equals("ROLLBACK")) {
      noteRollback();
    }
  }

  public void noteRollback() {
    add(Flag.ROLLED_BACK);
    add(Flag.ENDS_IN_ROLLBACK);
  }

  public boolean isRolledBack() {
    return has(Flag.ENDS_IN_ROLLBACK) && !has(Flag.MAY_HAVE_COMMITTED);
  }

  /** The transaction has ended. */
  public void conclude() {
    if (isRolledBack()) {
      assigned.clear();
      reset.clear();
      flags.remove(Flag.ANY_SETTING);
      flags.remove(Flag.ENDS_EPOCH);
    } else if (has(Flag.ROLLED_BACK) && !(assigned.isEmpty() && reset.isEmpty())) {
      // Some changes stand and some do not.
      add(Flag.ANY_SETTING);
    }
  }

  /** A reported parameter has changed. If it was not named, code that we cannot see has run. */
  public void noteReported(String name) {
    String lower = name.toLowerCase(Locale.ROOT);
    String cause = lower.equals("is_superuser") ? SettingNames.ROLE : lower;
    addIf(!assigned.contains(cause) && !reset.contains(cause), Flag.ANY_SETTING);
  }

  private void addIf(boolean condition, Flag flag) {
    if (condition) {
      flags.add(flag);
    }
  }
}
