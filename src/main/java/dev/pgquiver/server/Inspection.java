package dev.pgquiver.server;

import dev.pgquiver.pool.backend.ServerConnection;
import dev.pgquiver.sql.Quoting;
import dev.pgquiver.sql.SettingNames;
import dev.pgquiver.state.Settings;
import dev.pgquiver.state.StatementCache;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Asks a server what a transaction really left behind, while the client waits for its
 * ReadyForQuery. Settings and channels become the session's to carry; the rest pins the server.
 */
final class Inspection {
  private static final String IS = " OPERATOR(pg_catalog.=) ";
  private static final Map<Pin, String> HOLDINGS =
      new EnumMap<>(
          Map.of(
              Pin.ADVISORY_LOCK,
                  "pg_catalog.pg_locks WHERE locktype"
                      + IS
                      + "'advisory' AND pid"
                      + IS
                      + "pg_catalog.pg_backend_pid()",
              Pin.TEMPORARY_TABLE,
                  "pg_catalog.pg_depend WHERE refclassid"
                      + IS
                      + "'pg_catalog.pg_namespace'::pg_catalog.regclass::pg_catalog.oid AND"
                      + " refobjid"
                      + IS
                      + "pg_catalog.pg_my_temp_schema()",
              Pin.HELD_CURSOR, "pg_catalog.pg_cursors WHERE is_holdable",
              Pin.PREPARED_STATEMENT,
                  "pg_catalog.pg_prepared_statements WHERE from_sql OR name OPERATOR(pg_catalog.!~)"
                      + " '^"
                      + StatementCache.PREFIX
                      + "'"));

  private final Session session;
  private final ServerConnection server;
  private final Footprint footprint;
  private final Carried carried;
  private final Set<Pin> pins = EnumSet.noneOf(Pin.class);
  private final Runnable done;

  Inspection(Session session, ServerConnection server, Footprint footprint, Runnable done) {
    this.session = session;
    this.server = server;
    this.footprint = footprint;
    this.carried = session.carried;
    this.done = done;
  }

  void start() {
    pins.addAll(carried.pins);
    pins.addAll(footprint.pins);
    if (pins.remove(Pin.UNREAD)) {
      footprint.settings.addAll(carried.unread);
      footprint.anySetting = true;
      footprint.holdings = true;
      footprint.channels = true;
    }
    if (!footprint.aliases.isEmpty()) {
      server.closeStatements(
          footprint.aliases.stream().filter(name -> carried.statement(name) != null).toList());
    }
    server.onNotification(session.listening::fromServer);
    server.run(
        List.of(questions()),
        answer ->
            session.guard(
                () -> {
                  if (answer.error() == null) {
                    read(answer.rows());
                  } else {
                    pins.add(Pin.UNREAD);
                    carried.unread = footprint.settings;
                    finish();
                  }
                }));
  }

  private String questions() {
    List<String> questions = new ArrayList<>();
    Set<String> names = new TreeSet<>(footprint.settings);
    if (footprint.anySetting) {
      names.addAll(carried.settings.values().keySet());
      if (!pins.isEmpty()) {
        names.addAll(carried.unread);
      }
      names.removeIf(name -> !SettingNames.isCustom(name));
      names.addAll(List.of(SettingNames.ROLE, SettingNames.SESSION_USER));
      questions.add(settingsOf("name", "pg_catalog.pg_settings", "source" + IS + "'session'"));
    }
    if (!names.isEmpty()) {
      questions.add(
          settingsOf(
              "name",
              "pg_catalog.unnest(" + Quoting.textArray(names) + ") name",
              "pg_catalog.current_setting(name,true) IS NOT NULL"));
    }
    if (!footprint.functions.isEmpty()) {
      // pg_settings does not list custom settings, so their names are looked for in the source.
      questions.add(
          settingsOf(
              "word[1]",
              "pg_catalog.pg_proc,"
                  + " pg_catalog.regexp_matches(prosrc,'[a-z_][a-z0-9_]*[.][a-z0-9_.]+','gi') word",
              "proname"
                  + IS
                  + "ANY("
                  + Quoting.textArray(footprint.functions)
                  + "::pg_catalog.name[]) AND prosrc OPERATOR(pg_catalog.~*) 'set' AND"
                  + " pg_catalog.current_setting(word[1],true) OPERATOR(pg_catalog.<>) ''"));
    }
    if (footprint.holdings) {
      HOLDINGS.forEach(
          (pin, source) -> questions.add("SELECT 'pin','" + pin + "' FROM " + source + " LIMIT 1"));
    }
    if (footprint.channels) {
      questions.add(
          "SELECT 'channel',"
              + Quoting.hex("name")
              + " FROM pg_catalog.pg_listening_channels() name");
    }
    return String.join(";", questions);
  }

  private static String settingsOf(String name, String source, String condition) {
    return "SELECT 'setting',"
        + Quoting.hex(name)
        + ","
        + Quoting.hex("pg_catalog.current_setting(" + name + ",true)")
        + " FROM "
        + source
        + " WHERE "
        + condition;
  }

  private void read(List<List<String>> rows) {
    Map<String, String> values =
        new HashMap<>(footprint.anySetting ? Map.of() : server.settings.values());
    Set<String> channels = new HashSet<>();
    Set<Pin> held = EnumSet.noneOf(Pin.class);
    for (List<String> row : rows) {
      switch (row.get(0)) {
        case "setting" ->
            values.put(
                Quoting.unhex(row.get(1)).toLowerCase(Locale.ROOT), Quoting.unhex(row.get(2)));
        case "pin" -> held.add(Pin.valueOf(row.get(1)));
        default -> channels.add(Quoting.unhex(row.get(1)));
      }
    }
    Settings before = carried.settings;
    adoptSettings(values);
    if (footprint.bound) {
      carried.boundSettings =
          carried.settings.values().keySet().stream()
              .filter(
                  name ->
                      carried.boundSettings.contains(name)
                          || !Objects.equals(
                              before.values().get(name), carried.settings.values().get(name)))
              .filter(SettingNames::isCustom)
              .collect(Collectors.toUnmodifiableSet());
    }
    boolean leftState =
        !pins.containsAll(held) || !channels.isEmpty() || carried.settings != before;
    footprint.functions.forEach(function -> session.pool.functions.record(function, leftState));
    if (footprint.holdings) {
      pins.removeAll(HOLDINGS.keySet());
      pins.addAll(held);
      if (!held.contains(Pin.PREPARED_STATEMENT)) {
        carried.serverNames = Set.of();
      }
    }
    if (footprint.channels || footprint.notified) {
      moveChannels(channels);
    } else {
      finish();
    }
  }

  private void adoptSettings(Map<String, String> values) {
    Map<String, String> startup = carried.startup.values();
    values.keySet().removeIf(name -> !SettingNames.outlivesTransaction(name));
    if (!startup.containsKey(SettingNames.ROLE)) {
      values.remove(SettingNames.ROLE, "none");
    }
    if (!startup.containsKey(SettingNames.SESSION_USER)) {
      values.remove(SettingNames.SESSION_USER, session.user.loginPool().credential().user());
    }
    // The server spells a value its own way. One that was not touched keeps the spelling it had.
    if (footprint.anySetting && footprint.settings.isEmpty() && !footprint.parsingChanged) {
      server
          .settings
          .values()
          .forEach(
              (name, value) -> {
                if (SettingNames.affectsParsing(name)
                    && server.reported == session.carried.reported
                    && isReported(name)) {
                  values.replace(name, value);
                }
              });
    }
    server.settings = Carried.checked(values);
    startup.forEach(values::putIfAbsent);
    carried.settings = Carried.checked(values);
  }

  private boolean isReported(String name) {
    return server.reported.values().keySet().stream().anyMatch(name::equalsIgnoreCase);
  }

  /** Hands the server's channels to the shared listener. */
  private void moveChannels(Set<String> channels) {
    Listening listening = session.listening;
    boolean any = !channels.isEmpty();
    for (int i = 0; i < footprint.unlistened.size(); i++) {
      String name = footprint.unlistened.get(i);
      if (channels.remove(Footprint.UNLISTEN_MARK + i)) {
        listening.remove(name.isEmpty() ? listening.channels() : List.of(name));
      }
    }
    if (footprint.channels) {
      pins.remove(Pin.LISTEN);
    }
    boolean shareable = listening.canShare() && server.backend.shard() == 0;
    // The client is not ready yet, so what is sent between the two listeners was not due to it.
    server.onNotification(null);
    CompletableFuture<Boolean> shared =
        !shareable || (channels.isEmpty() && !footprint.notified)
            ? CompletableFuture.completedFuture(channels.isEmpty())
            : listening.add(channels);
    shared.thenAccept(
        served ->
            session.guard(
                () -> {
                  if (!served && !channels.isEmpty()) {
                    pins.add(Pin.LISTEN);
                    finish();
                  } else if (any) {
                    server.run(
                        List.of("UNLISTEN *"),
                        answer ->
                            session.guard(
                                () -> {
                                  session.mustClose |= answer.error() != null;
                                  finish();
                                }));
                  } else {
                    finish();
                  }
                }));
  }

  private void finish() {
    if (!pins.contains(Pin.UNREAD)) {
      carried.unread =
          pins.isEmpty()
              ? Set.of()
              : Stream.concat(carried.unread.stream(), footprint.settings.stream())
                  .filter(SettingNames::isCustom)
                  .limit(Settings.MAX_COUNT)
                  .collect(Collectors.toSet());
    }
    session.membership.pin(pins);
    if (server.settings == carried.settings && !footprint.discarded) {
      done.run();
      return;
    }
    // The startup values come back before the client hears of the server's defaults.
    if (footprint.discarded && pins.isEmpty()) {
      server.lastSession = 0;
    }
    server.run(
        server.adopt(session.id, carried.settings),
        answer ->
            session.guard(
                () -> {
                  session.mustClose |= answer.error() != null;
                  done.run();
                }));
  }
}
