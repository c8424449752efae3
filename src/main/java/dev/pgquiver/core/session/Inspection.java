package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.core.catalog.Watch;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.session.DueReply.Origin;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.PendingEffects.Flag;
import dev.pgquiver.core.state.Pin;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Settings;
import io.netty.buffer.ByteBufUtil;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Asks a server what a transaction really left behind, while the client waits for its
 * ReadyForQuery. Settings and channels become the session's to carry; the rest pins the server.
 */
final class Inspection {
  private static final String TIMEOUT = "statement_timeout";
  private static final String DEFERRABLE = "default_transaction_deferrable";
  private static final Map<Pin, OwnStatement> FINDERS =
      Map.of(
          Pin.ADVISORY_LOCK,
          OwnStatement.FIND_LOCK,
          Pin.TEMPORARY_TABLE,
          OwnStatement.FIND_TEMPORARY,
          Pin.HELD_CURSOR,
          OwnStatement.FIND_CURSOR,
          Pin.REPLICATION_SLOT,
          OwnStatement.FIND_SLOT,
          Pin.PREPARED_STATEMENT,
          OwnStatement.FIND_PREPARED);

  private Inspection() {}

  /**
   * Asks in the write of the batch that should end the transaction. Should it not, the questions do
   * no harm there, and their answers are dropped.
   *
   * @param echoed the setting whose value the batch itself returns
   */
  static void askBlind(Transaction transaction, SessionState session, @Nullable String echoed) {
    PendingEffects effects = transaction.effects();
    boolean mayStall =
        effects.assigned().contains(DEFERRABLE)
            || "on".equals(session.settings().values().get(DEFERRABLE));
    // What the batch does to prepared statements is known only from its replies.
    if (effects.raisesQuestions() && !mayStall && effects.aliases().isEmpty()) {
      InspectionResult result = new InspectionResult(true, effects, false);
      transaction.beginInspection(result);
      if (echoed != null && effects.extent() == 0 && effects.assigned().equals(Set.of(echoed))) {
        result.awaitEcho(echoed);
      } else {
        ask(transaction, session);
      }
    }
  }

  /**
   * Asks ahead of the Sync that commits the batch, if only its code is in question. That spares the
   * server a transaction and a write. Returns whether it has.
   */
  static boolean askInBatch(Transaction transaction) {
    PendingEffects effects = transaction.effects();
    if (effects.watch().isEmpty()
        || effects.mayHaveLeftState()
        || transaction.server.state().mayHaveStrayStatements()) {
      return false;
    }
    InspectionResult result = new InspectionResult(true, effects, false);
    transaction.beginInspection(result);
    result.inBatch = true;
    check(transaction, effects.watch(), Origin.CHECK);
    return true;
  }

  private static void check(Transaction transaction, Watch watch, Origin origin) {
    check(
        transaction,
        OwnStatement.CHECK_FUNCTION,
        OwnStatement.CHECK_FUNCTIONS,
        watch.functions(),
        origin);
    check(
        transaction,
        OwnStatement.CHECK_RELATION,
        OwnStatement.CHECK_RELATIONS,
        watch.relations(),
        origin);
    if (!watch.visibleRelations().isEmpty()) {
      transaction.check(
          OwnStatement.CHECK_VISIBLE_RELATIONS,
          origin,
          String.join(OwnStatement.SEPARATOR, watch.visibleRelations()));
    }
    if (watch.functions().contains(Watch.EVENT_TRIGGERS)) {
      transaction.check(OwnStatement.CHECK_EVENT_TRIGGERS, origin);
    }
    if (watch.functions().contains(Watch.DOMAINS)) {
      transaction.check(OwnStatement.CHECK_DOMAINS, origin);
    }
  }

  private static void check(
      Transaction transaction,
      OwnStatement forOne,
      OwnStatement forMany,
      Set<String> names,
      Origin origin) {
    if (!names.isEmpty()) {
      String all = String.join(OwnStatement.SEPARATOR, names);
      transaction.check(
          names.size() == 1 && ByteBufUtil.utf8Bytes(all) == all.length() ? forOne : forMany,
          origin,
          all);
    }
  }

  /** Asks a server that is between transactions, in one of the pooler's own. */
  static void askAfter(Transaction transaction, SessionState session, boolean lastResort) {
    PendingEffects effects = transaction.effects();
    transaction.beginInspection(new InspectionResult(false, effects, lastResort));
    for (String alias : effects.aliases()) {
      if (session.statement(alias) != null) {
        ClientMessages.close(transaction.send('C', Origin.INSPECTION), 'S', alias);
      }
    }
    transaction.run(OwnStatement.BEGIN, Origin.INSPECTION);
    if (lastResort) {
      transaction.run(OwnStatement.READ_SETTING, Origin.INSPECTION, TIMEOUT);
      transaction.run(OwnStatement.NO_TIMEOUT, Origin.INSPECTION);
    }
    ask(transaction, session);
    transaction.run(OwnStatement.ROLLBACK, Origin.UPKEEP);
    ClientMessages.sync(transaction.send('S', Origin.UPKEEP));
  }

  private static void ask(Transaction transaction, SessionState session) {
    PendingEffects effects = transaction.effects();
    Set<String> names = effects.assigned();
    if (effects.has(Flag.ANY_SETTING)) {
      transaction.run(OwnStatement.READ_ALL_SETTINGS, Origin.INSPECTION);
      names = new TreeSet<>(names);
      names.addAll(session.settings().values().keySet());
      names.addAll(session.mentionedSettings());
      names.addAll(effects.suspected());
      names.addAll(effects.reset());
      names.removeIf(name -> !SettingNames.isCustom(name));
      names.addAll(List.of(SettingNames.ROLE, SettingNames.SESSION_USER));
    }
    for (String name : names) {
      transaction.run(OwnStatement.READ_SETTING, Origin.INSPECTION, name);
    }
    if (effects.doubtfulPins().contains(Pin.TEMPORARY_TABLE)
        && !transaction.server.state().usedTemporary()) {
      transaction.run(OwnStatement.FIND_TEMP_SCHEMA, Origin.INSPECTION);
    }
    for (Pin pin : effects.doubtfulPins()) {
      transaction.run(requireNonNull(FINDERS.get(pin)), Origin.INSPECTION);
    }
    if (effects.has(Flag.CHANNELS)) {
      transaction.run(OwnStatement.READ_CHANNELS, Origin.INSPECTION);
    }
    check(transaction, effects.watch(), Origin.INSPECTION);
    ClientMessages.sync(transaction.send('S', Origin.INSPECTION));
  }

  /** Whether the inspection has asked about all the state that the transaction may have left. */
  static boolean suffice(@Nullable InspectionResult inspected, PendingEffects effects) {
    return !effects.raisesQuestions()
        || (inspected != null && !inspected.hasFailed() && inspected.extent >= effects.extent());
  }

  /** Makes the settings and pins that were found the session's. */
  static void adopt(
      InspectionResult inspected,
      PendingEffects effects,
      Transaction transaction,
      SessionState session) {
    ServerState server = transaction.server.state();
    boolean wasKnown = !session.pins().contains(Pin.UNREAD);
    effects.certainPins().forEach(pin -> session.setPinned(pin, true));
    effects.doubtfulPins().forEach(pin -> session.setPinned(pin, inspected.pins.contains(pin)));
    session.setPinned(Pin.UNREAD, effects.certainPins().contains(Pin.UNREAD));
    session.mention(effects.assigned());
    if (inspected.usedTemporary) {
      server.noteUsedTemporary();
    }
    if (!effects.has(Flag.ANY_SETTING)
        && effects.assigned().isEmpty()
        && effects.reset().isEmpty()) {
      return;
    }
    Map<String, String> startup = session.startup().values();
    Map<String, String> values =
        effects.has(Flag.ANY_SETTING)
            ? allSettings(inspected, effects, server)
            : namedSettings(inspected, effects, server, startup);
    if (effects.has(Flag.ANY_SETTING) && wasKnown) {
      keepSpellings(values, server, transaction.expected());
    }
    if (!startup.containsKey(SettingNames.SESSION_USER)) {
      values.remove(SettingNames.SESSION_USER, transaction.policy.login());
    }
    Settings found = Settings.of(values);
    server.noteSettings(found);
    effects.reset().forEach(session.defined()::add);
    if (!values.keySet().containsAll(startup.keySet())) {
      startup.forEach(values::putIfAbsent);
      found = Settings.of(values);
    }
    pinIfPrivileged(inspected, found, session, server);
    boolean bound = effects.has(Flag.BOUND);
    session.changeSettings(found, name -> bound);
  }

  /** A setting that a function or an earlier role has made could not be made again elsewhere. */
  private static void pinIfPrivileged(
      InspectionResult inspected, Settings found, SessionState session, ServerState server) {
    if (session.isSuperuserLogin()
        || (inspected.privileged.isEmpty() && session.privileged().isEmpty())) {
      return;
    }
    Set<String> names = new HashSet<>(session.privileged());
    names.addAll(inspected.privileged);
    names.removeIf(
        name ->
            !found.values().containsKey(name)
                || found.values().get(name).equals(session.startup().values().get(name)));
    session.setPrivileged(names);
    session.setPinned(Pin.PRIVILEGED_SETTING, !names.isEmpty() && !server.reported().isSuperuser());
  }

  private static Map<String, String> namedSettings(
      InspectionResult inspected,
      PendingEffects effects,
      ServerState server,
      Map<String, String> startup) {
    Map<String, String> values = new HashMap<>(server.settings().values());
    // A RESET was followed by a SET to the startup value.
    effects.reset().forEach(name -> values.compute(name, (key, before) -> startup.get(key)));
    effects
        .assigned()
        .forEach(name -> values.compute(name, (key, before) -> inspected.settings.get(key)));
    return values;
  }

  private static Map<String, String> allSettings(
      InspectionResult inspected, PendingEffects effects, ServerState server) {
    Map<String, String> before = server.settings().values();
    Map<String, String> values = new HashMap<>(inspected.settings);
    values
        .keySet()
        .removeIf(
            name -> inspected.defaults.contains(name) || !SettingNames.outlivesTransaction(name));
    // An empty value is what any session that has used such a name leaves behind.
    values
        .entrySet()
        .removeIf(
            setting ->
                setting.getValue().isEmpty()
                    && effects.suspected().contains(setting.getKey())
                    && !effects.assigned().contains(setting.getKey())
                    && !before.containsKey(setting.getKey()));
    // The pool has lifted the default limit on its servers.
    if (!before.containsKey(SettingNames.IDLE_LIMIT)
        && !effects.assigned().contains(SettingNames.IDLE_LIMIT)) {
      values.remove(SettingNames.IDLE_LIMIT, "0");
    }
    // Only where it was set can "none" differ from the login's default.
    if (!before.containsKey(SettingNames.ROLE) && !effects.assigned().contains(SettingNames.ROLE)) {
      values.remove(SettingNames.ROLE, "none");
    }
    return values;
  }

  /** The server spells a value its own way. One that has not changed keeps the spelling it had. */
  private static void keepSpellings(
      Map<String, String> values, ServerState server, Reported earlier) {
    Map<String, String> before = server.settings().values();
    server
        .reported()
        .values()
        .forEach(
            (name, value) -> {
              String lower = name.toLowerCase(Locale.ROOT);
              if (before.containsKey(lower) && value.equals(earlier.values().get(name))) {
                values.replace(lower, before.get(lower));
              }
            });
  }
}
