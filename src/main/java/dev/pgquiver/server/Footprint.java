package dev.pgquiver.server;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.sql.Effect;
import dev.pgquiver.sql.Quoting;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Step;
import dev.pgquiver.state.StatementCache;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;

/** What a transaction's statements may have left in the session, and so what to ask the server. */
final class Footprint {
  private static final int MAX_NAMES = 1_000;
  static final String UNLISTEN_MARK = "pgquiver unlisten ";

  final Set<String> settings = new HashSet<>();
  final Set<String> functions = new HashSet<>();

  /** ClientConnection's statements that exist on the server under their own names for now. */
  final Set<String> aliases = new HashSet<>();

  /** The channels of UNLISTEN statements. The server listens to a mark for each that commits. */
  final List<String> unlistened = new ArrayList<>();

  final Set<Pin> pins = EnumSet.noneOf(Pin.class);
  boolean anySetting;
  boolean holdings;
  boolean channels;
  boolean notified;
  boolean parsingChanged;
  boolean discarded;

  /** Some of its statements came with a Bind, so values may have come as parameters. */
  boolean bound;

  /** Whether the server must be asked before it can be given up. */
  boolean needsInspection() {
    return anySetting
        || holdings
        || channels
        || notified
        || discarded
        || !settings.isEmpty()
        || !pins.isEmpty()
        || !aliases.isEmpty();
  }

  /** Call it when a statement is about to run. */
  void note(Sql sql, Exchange exchange) {
    Session session = exchange.session;
    sql.settings().forEach(this::noteSetting);
    anySetting |= sql.has(Effect.ANY_SETTING);
    parsingChanged |= sql.has(Effect.PARSING);
    holdings |=
        sql.has(Effect.HOLDS) || (sql.has(Effect.RELEASES) && !session.carried.pins.isEmpty());
    channels |= sql.has(Effect.LISTENS) || sql.has(Effect.READS_CHANNELS);
    notified |= sql.has(Effect.NOTIFIES) && !session.listening.channels().isEmpty();
    if (sql.has(Effect.UNNAMED_SETTING)) {
      pins.add(Pin.UNNAMED_SETTING);
    }
    if (sql.has(Effect.SEEDS_RANDOM)) {
      pins.add(Pin.RANDOM_SEED);
    }
    if (sql.has(Effect.LOADS_LIBRARY)) {
      pins.add(Pin.LIBRARY);
    }
    if (sql.has(Effect.READS_SEQUENCES)) {
      session.pool.readsSequences = true;
    }
    exchange.session.mustClose |=
        sql.has(Effect.LOADS_LIBRARY) || sql.has(Effect.HIDDEN_DEALLOCATE);
    exchange.server.tainted |= sql.has(Effect.OPAQUE) || !sql.functions().isEmpty();
    for (String function : sql.functions()) {
      if (sql.has(Effect.HOLDS)) {
        session.pool.functions.distrust(function);
      }
      if (functions.size() < MAX_NAMES && session.pool.functions.needsInspection(function)) {
        functions.add(function);
        anySetting = true;
        holdings = true;
        channels = true;
      }
    }
    sql.steps().forEach(step -> note(step, exchange));
  }

  private void note(Step step, Exchange exchange) {
    Carried carried = exchange.session.carried;
    String name = step.name();
    switch (step.kind()) {
      case RESET -> {
        exchange.server.noteReset();
        boolean nothingToReset = carried.settings == carried.startup && settings.isEmpty();
        if (SettingNames.isCustom(name)) {
          noteSetting(name);
        } else {
          anySetting |= !nothingToReset || name.equals(SettingNames.SESSION_USER);
        }
        parsingChanged |= !nothingToReset;
      }
      case RESET_LOCAL -> parsingChanged |= SettingNames.affectsParsing(name);
      case UNLISTEN ->
          channels |=
              !exchange.session.listening.channels().isEmpty() || carried.pins.contains(Pin.LISTEN);
      case PREPARE -> carried.noteServerName(name, carried.statement(name) == null);
      case DEALLOCATE -> exchange.session.mustClose |= name.startsWith(StatementCache.PREFIX);
      default -> {}
    }
  }

  void noteSetting(String name) {
    parsingChanged |= SettingNames.affectsParsing(name);
    if (name.equals("seed")) {
      pins.add(Pin.RANDOM_SEED);
    } else if (settings.size() >= MAX_NAMES) {
      pins.add(Pin.UNNAMED_SETTING);
    } else if (SettingNames.outlivesTransaction(name)) {
      settings.add(name);
    }
    if (name.equals(SettingNames.SESSION_USER)) {
      settings.add(SettingNames.ROLE);
    }
  }

  /** After a rollback, a named setting may be at its default, which only pg_settings tells. */
  void noteRollback() {
    anySetting |= !settings.stream().allMatch(SettingNames::isCustom);
  }

  /**
   * A reported parameter that changed without being named was changed by code that we cannot see.
   */
  void noteReported(String name) {
    String lower = name.toLowerCase(Locale.ROOT);
    anySetting |=
        !discarded && !settings.contains(lower.equals("is_superuser") ? SettingNames.ROLE : lower);
  }

  /** The SQL that must follow a step for it to mean what it would on a direct connection. */
  List<String> followUps(Step step, Session session) {
    if (step.kind() == Step.Kind.RESET || step.kind() == Step.Kind.RESET_LOCAL) {
      return session.carried.startup.restore(step.name(), step.kind() == Step.Kind.RESET_LOCAL);
    }
    if (step.kind() != Step.Kind.UNLISTEN || session.listening.channels().isEmpty()) {
      return List.of();
    }
    String channel = new String(step.name().getBytes(ISO_8859_1), UTF_8);
    if (!unlistened.contains(channel)
        && (channel.isEmpty() || session.listening.channels().contains(channel))) {
      unlistened.add(channel);
    }
    return unlistened.contains(channel)
        ? List.of("LISTEN " + Quoting.identifier(UNLISTEN_MARK + unlistened.indexOf(channel)))
        : List.of();
  }
}
