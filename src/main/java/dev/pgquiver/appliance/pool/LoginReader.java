package dev.pgquiver.appliance.pool;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.appliance.pool.LoginState.Trigger;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.sql.Quoting;
import dev.pgquiver.core.sql.SettingNames;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.Settings;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Asks a new connection what its login has left. It needs no superuser. */
final class LoginReader {
  private static final int MAX_TRIGGER_FUNCTIONS = 64;
  private static final int MAX_TRIGGER_NAMES = 128;

  /** The role's defaults must not change how the query that reads them behaves. */
  private static final String BEGIN =
      """
      BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 500;
      SET LOCAL client_encoding = 'UTF8';
      SET LOCAL search_path = pg_catalog, pg_temp;
      """;

  /** A row is its kind and three fields. The defaults come in rising order of precedence. */
  private static final String DEFAULTS =
      BEGIN
          + """
          SELECT context, name, reset_val, source FROM pg_settings WHERE context IN ('user', 'superuser');
          SELECT 'default', split_part(entry, '=', 1), substr(entry, strpos(entry, '=') + 1), ''
            FROM pg_db_role_setting, unnest(setconfig) entry
            WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
              AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user))
            ORDER BY setrole <> 0, setdatabase <> 0;
          SELECT 'role', oid, rolsuper, extract(epoch FROM pg_postmaster_start_time())
            FROM pg_roles WHERE rolname = session_user;
          SELECT 'trigger', '', '', '' FROM pg_event_trigger WHERE evtevent = 'login' AND evtenabled <> 'D';
          COMMIT\
          """;

  /** The code of the login triggers and of all that it names, and whether each can be read. */
  private static final String TRIGGER_CODE =
      BEGIN
          + """
          WITH RECURSIVE reached(oid) AS (
            SELECT evtfoid FROM pg_event_trigger WHERE evtevent = 'login' AND evtenabled <> 'D'
            UNION SELECT callee.oid FROM reached JOIN pg_proc p USING (oid),
                lower(translate(concat(p.prosrc, pg_get_function_sqlbody(p.oid)), E'" \\n\\t', '')) source,
                LATERAL (SELECT oid FROM pg_proc WHERE oid >= 16384 AND strpos(source, lower(proname) || '(') > 0
                  UNION SELECT tgfoid FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
                    WHERE NOT tgisinternal AND source ~ 'insertinto|update|deletefrom'
                      AND strpos(source, lower(relname)) > 0) callee)
          SELECT concat(prosrc, pg_get_function_sqlbody(p.oid)), lanname IN ('sql', 'plpgsql')
            FROM (TABLE reached LIMIT %d) few JOIN pg_proc p USING (oid) JOIN pg_language l ON l.oid = prolang;
          COMMIT\
          """
              .formatted(MAX_TRIGGER_FUNCTIONS);

  private static final String SET_BY_TRIGGER =
      "SELECT name FROM pg_catalog.pg_settings WHERE source OPERATOR(pg_catalog.=) 'session'";

  private static final String HOLDS_ANYTHING =
      BEGIN
          + """
          SELECT 1 WHERE pg_my_temp_schema() <> 0 OR EXISTS (SELECT FROM pg_prepared_statements)
            OR EXISTS (SELECT FROM pg_cursors WHERE is_holdable) OR EXISTS (SELECT FROM pg_listening_channels())
            OR EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid());
          COMMIT\
          """;

  /**
   * Code that changes the session's user, or gives a setting a value that differs with each login.
   */
  private static final Pattern PER_LOGIN =
      Pattern.compile(
          "session[\\s_]++authorization|set_config[^;]*\\b(nextval|currval|lastval|random|\\w*uuid\\w*|now|\\w+_timestamp|pg_backend_pid)\\b");

  private static final Set<String> OWN_SOURCES =
      Set.of("global", "database", "user", "database user");
  private static final Pattern DOTTED =
      Pattern.compile("(?<![\\w$])[a-z_][\\w$]*+(\\.[\\w$]++){1,8}");

  /** Code that runs computed SQL, or sets what it does not name. */
  private static final Pattern COMPUTED =
      Pattern.compile("\\bexecute\\b|set_config\\s*+\\(\\s*+(?!'[\\w$.]++'(::text)?\\s*+,)");

  private final ServerConnection server;
  private final Reported reported;
  private final Settings startup;
  private final Map<String, String> own = new HashMap<>();
  private final Map<String, String> values = new HashMap<>();
  private final Set<String> privileged = new HashSet<>();
  private final Map<String, String> triggered = new HashMap<>();
  private LoginDefaults.Role role = new LoginDefaults.Role("", false, "");
  private Trigger trigger = Trigger.NONE;
  private boolean perLogin;

  /** {@code startup} is what the connection has logged in with. */
  LoginReader(ServerConnection server, Settings startup) {
    this.server = server;
    this.reported = server.state.reported();
    this.startup = startup;
  }

  /**
   * Call it before anything else has run.
   *
   * @param watched the names that have had a default before
   */
  CompletableFuture<?> read(Set<String> watched) {
    return ask(DEFAULTS)
        .thenCompose(
            rows -> {
              if (rows == null) {
                return completedFuture(null);
              }
              rows.stream().filter(row -> row.size() == 4).forEach(this::take);
              own.replaceAll(values::getOrDefault);
              return trigger == Trigger.NONE ? readUnlisted(watched) : readTriggered();
            });
  }

  private void take(List<String> row) {
    String name = row.get(1).toLowerCase(Locale.ROOT);
    switch (row.get(0)) {
      case "default" -> own.put(name, row.get(2));
      case "role" -> role = new LoginDefaults.Role(name, row.get(2).equals("t"), row.get(3));
      case "trigger" -> trigger = Trigger.READ;
      default -> {
        values.put(name, row.get(2));
        if (OWN_SOURCES.contains(row.get(3))) {
          own.put(name, row.get(2));
        }
        if (row.get(0).equals("superuser")) {
          privileged.add(name);
        }
      }
    }
  }

  /** For what pg_settings leaves out, the catalog may be newer than the login. */
  private CompletableFuture<Void> readUnlisted(Set<String> watched) {
    Set<String> names = new HashSet<>(watched);
    names.addAll(own.keySet());
    names.removeIf(name -> !isUnlisted(name));
    return show(names)
        .thenAccept(
            shown -> {
              own.keySet().removeIf(name -> names.contains(name) && !privileged.contains(name));
              own.putAll(shown);
              own.remove(SettingNames.ROLE, "none");
            });
  }

  private boolean isUnlisted(String name) {
    return !values.containsKey(name)
        && (SettingNames.isCustom(name) || name.equals(SettingNames.ROLE));
  }

  private CompletableFuture<Void> readTriggered() {
    return ask(SET_BY_TRIGGER)
        .thenCompose(set -> ask(TRIGGER_CODE).thenApply(code -> namesOf(set, code)))
        .thenCompose(this::show)
        .thenAccept(shown -> shown.forEach(this::noteTriggered))
        .thenCompose(done -> ask(HOLDS_ANYTHING))
        .thenAccept(
            held -> {
              if (perLogin || (held != null && !held.isEmpty())) {
                trigger = Trigger.PRIVATE;
                triggered.keySet().removeIf(SettingNames::isCustom);
              }
            });
  }

  /** The settings that the triggers have made, or may have. */
  private Set<String> namesOf(@Nullable List<List<String>> set, @Nullable List<List<String>> code) {
    Set<String> names = new HashSet<>(Set.of(SettingNames.ROLE));
    if (set == null || code == null) {
      trigger = Trigger.OPAQUE;
      return names;
    }
    set.forEach(row -> names.add(row.get(0).toLowerCase(Locale.ROOT)));
    boolean readable = code.size() < MAX_TRIGGER_FUNCTIONS;
    for (List<String> function : code) {
      String text = function.get(0).toLowerCase(Locale.ROOT).replace("\"", "");
      perLogin |=
          PER_LOGIN.matcher(text).find()
              || (text.contains("returning") && text.contains("set_config"));
      readable &= function.get(1).equals("t") && !COMPUTED.matcher(text).find();
      for (Matcher dotted = DOTTED.matcher(text);
          names.size() < MAX_TRIGGER_NAMES && dotted.find(); ) {
        if (isUnlisted(dotted.group())) {
          names.add(dotted.group());
        }
      }
    }
    if (!readable || names.size() >= MAX_TRIGGER_NAMES) {
      trigger = Trigger.OPAQUE;
    }
    return names;
  }

  private void noteTriggered(String name, String value) {
    String without = name.equals(SettingNames.ROLE) ? "none" : "";
    if (privileged.contains(name) && !role.superuser()) {
      trigger = Trigger.OPAQUE;
    } else if (SettingNames.outlivesTransaction(name)
        && !name.equals(SettingNames.IDLE_LIMIT)
        && (!isUnlisted(name)
            || !value.equals(
                startup.values().getOrDefault(name, own.getOrDefault(name, without))))) {
      triggered.put(name, value);
    }
  }

  /** Whether the connect query can replace anything that has been read. */
  boolean hasTriggered() {
    return !triggered.isEmpty();
  }

  /** Call it after the connect query, whose settings win and come back with each wipe. */
  CompletableFuture<LoginState> finish() {
    return show(triggered.keySet())
        .thenApply(
            shown -> {
              triggered.entrySet().retainAll(shown.entrySet());
              return new LoginState(
                  new LoginDefaults(role, own, values, role.superuser() ? Set.of() : privileged),
                  reported,
                  trigger,
                  Settings.of(triggered));
            });
  }

  /** The values of those that exist. Each is asked apart, since the role may not see them all. */
  private CompletableFuture<Map<String, String>> show(Set<String> names) {
    Map<String, String> shown = new HashMap<>();
    return CompletableFuture.allOf(
            names.stream()
                .limit(Settings.MAX_COUNT)
                .map(name -> show(name, shown))
                .toArray(CompletableFuture<?>[]::new))
        .thenApply(all -> shown);
  }

  private CompletableFuture<?> show(String name, Map<String, String> shown) {
    return ask("SELECT pg_catalog.encode(pg_catalog.convert_to(value, 'UTF8'), 'hex') FROM"
            + " pg_catalog.current_setting("
            + Quoting.text(name)
            + ", true) value WHERE value IS NOT NULL")
        .thenAccept(
            rows -> {
              if (rows == null) {
                privileged.add(name);
                trigger = trigger == Trigger.READ ? Trigger.OPAQUE : trigger;
              } else if (!rows.isEmpty()) {
                shown.put(name, Quoting.unhex(rows.get(0).get(0)));
              }
            });
  }

  /** Gives null if the server refuses, as a managed service may. */
  private CompletableFuture<@Nullable List<List<String>>> ask(String query) {
    CompletableFuture<@Nullable List<List<String>>> rows = new CompletableFuture<>();
    server.run(
        List.of(query),
        answer -> {
          if (answer.error() == null) {
            rows.complete(answer.rows());
          } else if (answer.error().isFatal()) {
            rows.completeExceptionally(new PgException(answer.error()));
          } else if (query.startsWith(BEGIN)) {
            server.run(List.of("ROLLBACK"), rolledBack -> rows.complete(null));
          } else {
            rows.complete(null);
          }
        });
    return rows;
  }
}
