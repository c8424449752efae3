package dev.pgquiver.state;

import dev.pgquiver.sql.Effect;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Step;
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
  private static final Set<Pin> HOLDINGS =
      EnumSet.of(Pin.ADVISORY_LOCK, Pin.TEMPORARY_TABLE, Pin.HELD_CURSOR, Pin.PREPARED_STATEMENT);

  private final Set<String> assigned = new TreeSet<>();
  private final Set<String> reset = new HashSet<>();
  private final Set<String> functions = new TreeSet<>();
  private final Set<String> aliases = new TreeSet<>();
  private final List<String> unlistened = new ArrayList<>();
  private final Set<Pin> certainPins = EnumSet.noneOf(Pin.class);
  private final Set<Pin> doubtfulPins = EnumSet.noneOf(Pin.class);
  private final Set<Flag> flags = EnumSet.noneOf(Flag.class);

  public enum Flag {
    /** Only pg_settings can tell what has changed. */
    ANY_SETTING,
    /** The session's parse scope does not describe the server any more. */
    PARSING_CHANGED,
    /** The server may listen. */
    CHANNELS,
    /** The session may be due a notification of its own. */
    NOTIFIED,
    /** Values may have come as parameters. */
    BOUND,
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

  /** The stored functions whose source may name settings. */
  public Set<String> functions() {
    return Collections.unmodifiableSet(functions);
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

  /** Whether the server has to be asked anything. */
  public boolean raisesQuestions() {
    return has(Flag.ANY_SETTING)
        || has(Flag.CHANNELS)
        || !assigned.isEmpty()
        || !doubtfulPins.isEmpty()
        || !aliases.isEmpty();
  }

  /** Whether the session's state is as it was before the transaction. */
  public boolean isEmpty() {
    return !raisesQuestions() && !has(Flag.NOTIFIED) && reset.isEmpty() && certainPins.isEmpty();
  }

  /** Call it when a statement is about to be planned or run. */
  public void note(Sql sql, SessionState session, ServerState server) {
    for (String name : sql.settings()) {
      noteSetting(name);
    }
    addIf(sql.has(Effect.ANY_SETTING), Flag.ANY_SETTING);
    addIf(sql.has(Effect.PARSING), Flag.PARSING_CHANGED);
    addIf(sql.has(Effect.LISTENS) || sql.has(Effect.READS_CHANNELS), Flag.CHANNELS);
    addIf(sql.has(Effect.NOTIFIES) && !session.channels().isEmpty(), Flag.NOTIFIED);
    if (sql.has(Effect.HOLDS)) {
      doubtfulPins.addAll(HOLDINGS);
    } else if (sql.has(Effect.RELEASES)) {
      session.pins().stream().filter(HOLDINGS::contains).forEach(doubtfulPins::add);
    }
    if (sql.has(Effect.UNNAMED_SETTING)) {
      certainPins.add(Pin.UNNAMED_SETTING);
    }
    if (sql.has(Effect.SEEDS_RANDOM)) {
      certainPins.add(Pin.RANDOM_SEED);
    }
    if (sql.has(Effect.LOADS_LIBRARY)) {
      certainPins.add(Pin.LIBRARY);
      server.note(Residue.LIBRARY);
    }
    if (sql.has(Effect.HIDDEN_DEALLOCATE)) {
      server.note(Residue.UNKNOWN_STATEMENTS);
    }
    if (sql.has(Effect.OPAQUE) || !sql.functions().isEmpty()) {
      add(Flag.MAY_HAVE_COMMITTED);
      server.note(Residue.UNSEEN_STATE);
    }
  }

  /** Call it when a statement is about to run, before {@link #note}. */
  public void noteSteps(Sql sql, SessionState session, ServerState server) {
    for (Step step : sql.steps()) {
      String name = step.name();
      switch (step.kind()) {
        case RESET -> {
          server.note(Residue.CONNECT_QUERY_UNDONE);
          noteReset(name, session);
        }
        case RESET_LOCAL -> addIf(SettingNames.affectsParsing(name), Flag.PARSING_CHANGED);
        case UNLISTEN ->
            addIf(
                !session.channels().isEmpty() || session.pins().contains(Pin.LISTEN),
                Flag.CHANNELS);
        case PREPARE ->
            session.putOnServer(name, session.statement(name) == null ? Sql.UNKNOWN : null);
        case DEALLOCATE -> {
          if (name.startsWith(StatementCache.PREFIX)) {
            server.note(Residue.UNKNOWN_STATEMENTS);
          }
        }
        default -> {}
      }
    }
  }

  private void noteReset(String name, SessionState session) {
    Map<String, String> values = session.settings().values();
    if (name.isEmpty()) {
      Stream.concat(values.keySet().stream(), assigned.stream())
          .filter(
              each -> !each.equals(SettingNames.ROLE) && !each.equals(SettingNames.SESSION_USER))
          .toList()
          .forEach(each -> noteReset(each, session));
      return;
    }
    boolean changed =
        assigned.contains(name)
            || !Objects.equals(values.get(name), session.startup().values().get(name));
    if (name.equals(SettingNames.SESSION_USER)
        || (SettingNames.isCustom(name) && !"".equals(values.get(name)))) {
      // The one also changes the role, and the other goes on to exist with a value.
      noteSetting(name);
    } else if (changed && !SettingNames.isCustom(name)) {
      addIf(SettingNames.affectsParsing(name), Flag.PARSING_CHANGED);
      assigned.remove(name);
      reset.add(name);
    }
  }

  public void noteSetting(String name) {
    addIf(SettingNames.affectsParsing(name), Flag.PARSING_CHANGED);
    if (name.equals("seed")) {
      certainPins.add(Pin.RANDOM_SEED);
    } else if (assigned.size() >= MAX_NAMES) {
      certainPins.add(Pin.UNNAMED_SETTING);
    } else if (SettingNames.outlivesTransaction(name)) {
      assigned.add(name);
      reset.remove(name);
    }
    if (name.equals(SettingNames.SESSION_USER)) {
      noteSetting(SettingNames.ROLE);
    }
  }

  /** A stored function runs that has not shown itself harmless. */
  public void noteSuspect(String function) {
    if (functions.size() < MAX_NAMES) {
      functions.add(function);
    }
    assumeAnything();
  }

  public void assumeAnything() {
    flags.addAll(List.of(Flag.ANY_SETTING, Flag.CHANNELS, Flag.MAY_HAVE_COMMITTED));
    doubtfulPins.addAll(HOLDINGS);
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

  /** The transaction has ended. */
  public void conclude() {
    if (has(Flag.ENDS_IN_ROLLBACK) && !has(Flag.MAY_HAVE_COMMITTED)) {
      assigned.clear();
      reset.clear();
      flags.remove(Flag.ANY_SETTING);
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
