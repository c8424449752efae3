package dev.pgquiver.migrate;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.config.AccessRule;
import dev.pgquiver.config.Config;
import dev.pgquiver.config.Documents;
import dev.pgquiver.config.InvalidConfig;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.config.Spelling;
import dev.pgquiver.config.Timeouts;
import dev.pgquiver.config.UserConfig;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Converts PgBouncer's settings. One that is absent gets PgBouncer's default, not ours. */
final class PgBouncer {
  private static final Pattern USER_LINE =
      Pattern.compile("(\"(?:[^\"]|\"\")*+\")\\h+(\"(?:[^\"]|\"\")*+\").*");
  private static final String[] MODES = {"session", "transaction", "statement"};
  private static final long FOR_EVER_MS = Duration.ofDays(365).toMillis();

  private final Ini ini;
  private final Section global;
  private final List<Note> notes;
  private final Map<String, String> passwords = new LinkedHashMap<>();
  private @Nullable Hba hba;
  private @Nullable String serverCa;

  PgBouncer(Source main, Source.Finder finder) {
    ini = new Ini(main, finder);
    global = ini.global;
    notes = ini.notes;
  }

  Importer.Result convert() {
    readAuthentication();
    Source ca = file("server_tls_ca_file");
    serverCa = ca == null ? null : ca.text();
    Map<String, PoolConfig> pools = new HashMap<>();
    ini.databases.forEach(
        (name, database) -> {
          pools.put(name, pool(name, database));
          notes.addAll(database.leftovers());
        });
    if (hba != null && pools.containsKey(Config.WILDCARD)) {
      hba.namedDatabases().stream()
          .filter(name -> !pools.containsKey(name))
          .forEach(
              name ->
                  pools.put(name, pool(name, requireNonNull(ini.databases.get(Config.WILDCARD)))));
    }
    pools.remove("sameuser");
    List<Config.ConsoleUser> console = consoleUsers();
    ini.users.forEach(
        (name, user) -> {
          if (!passwords.containsKey(name)) {
            notes.add(
                new Note(
                    Note.Kind.UNSUPPORTED,
                    user.where,
                    name,
                    "settings of a user who is not in the auth_file; list the user to give it its"
                        + " own"));
          } else {
            notes.addAll(user.leftovers());
          }
        });
    notes.addAll(global.leftovers());
    return new Importer.Result(pools, console, notes);
  }

  private @Nullable Source file(String setting) {
    String path = global.text(setting);
    return path == null ? null : ini.find(setting, path, global.where(setting));
  }

  private void readAuthentication() {
    String type =
        global.choice(
            "auth_type",
            "md5",
            "md5",
            "scram-sha-256",
            "plain",
            "hba",
            "trust",
            "any",
            "cert",
            "pam",
            "ldap",
            "peer");
    if (!type.matches("md5|scram-sha-256|plain|hba")) {
      notes.add(
          global.note(Note.Kind.UNSUPPORTED, "auth_type", "every client needs a password here"));
    }
    Source list = file("auth_file");
    if (list != null) {
      list.forEachLine(
          (line, where) -> {
            Matcher parts = USER_LINE.matcher(line);
            if (!parts.matches()) {
              throw new InvalidConfig(
                  where, "expected \"user\" \"password\", both in double quotes");
            }
            String user = Source.unquote(parts.group(1));
            if (parts.group(2).length() == 2) {
              notes.add(
                  new Note(
                      Note.Kind.UNSUPPORTED,
                      where,
                      user,
                      "a user without a password was left out"));
            } else {
              passwords.put(user, Source.unquote(parts.group(2)));
            }
          });
    }
    if (type.equals("hba")) {
      // Without its file, nobody gets in rather than everybody.
      hba = new Hba(requireNonNullElse(file("auth_hba_file"), new Source("", "")), notes);
    }
  }

  private PoolConfig pool(String name, Section database) {
    Map<String, Object> pool = new HashMap<>();
    if (!name.equals(Config.WILDCARD)) {
      pool.put("database", database.text("dbname", name));
    }
    pool.put("mode", database.choice("pool_mode", "session", MODES));
    int size = database.integer("pool_size", global.integer("default_pool_size", 20));
    pool.put("size", size == 0 ? 10_000 : size);
    pool.put("minSize", Math.min(size, database.integer("min_pool_size", 0)));
    pool.put(
        "reserveSize", database.integer("reserve_pool", database.integer("reserve_pool_size", 0)));
    int clients = global.integer("max_client_conn", 100);
    pool.put(
        "maxClients",
        Math.min(
            clients, requireNonNullElse(limit(database, "max_db_client_connections"), clients)));
    pool.put(
        "maxServerConnections", requireNonNullElse(limit(database, "max_db_connections"), 100_000));
    pool.put(
        "maxPreparedStatements", requireNonNullElse(limit(global, "max_prepared_statements"), 200));
    pool.put("strict", global.flag("server_reset_query_always", false));
    pool.put("backends", backends(database));
    pool.put("timeouts", timeouts(database));
    pool.put("access", access(name));
    List<String> onConnect = new ArrayList<>();
    for (String setting : List.of("client_encoding", "datestyle", "timezone", "application_name")) {
      if (database.has(setting)) {
        onConnect.add(
            "SET " + setting + " = '" + database.text(setting, "").replace("'", "''") + "'");
      }
    }
    if (database.has("connect_query")) {
      onConnect.add(database.text("connect_query", ""));
    }
    if (!onConnect.isEmpty()) {
      pool.put("connectQuery", String.join("; ", onConnect));
    }
    pool.put("users", users(database, pool));
    return Documents.convert(pool, PoolConfig.class);
  }

  /** Zero means no limit. */
  private static @Nullable Integer limit(Section section, String key) {
    int value = section.integer(key, 0);
    return value == 0 ? null : value;
  }

  private List<Map<String, Object>> backends(Section database) {
    String[] hosts = database.text("host", "/").split("\\h*,\\h*");
    List<Map<String, Object>> backends = new ArrayList<>();
    for (String host : hosts) {
      boolean socket = host.startsWith("/") || host.startsWith("@");
      if (socket) {
        notes.add(
            new Note(
                Note.Kind.ATTENTION,
                database.where,
                "host",
                "the appliance does not use Unix sockets; 127.0.0.1 takes its place"));
      }
      Map<String, Object> backend =
          new HashMap<>(
              Map.of(
                  "name",
                  hosts.length == 1 ? "main" : "server" + (backends.size() + 1),
                  "host",
                  socket ? "127.0.0.1" : host,
                  "port",
                  database.integer("port", 5432),
                  "role",
                  hosts.length == 1 ? "primary" : "auto",
                  "sslMode",
                  global.choice(
                      "server_tls_sslmode",
                      "prefer",
                      "disable",
                      "allow",
                      "prefer",
                      "require",
                      "verify-ca",
                      "verify-full")));
      if (serverCa != null) {
        backend.put("sslRootCert", serverCa);
      }
      backends.add(backend);
    }
    if (hosts.length > 1) {
      notes.add(
          database.note(
              Note.Kind.ATTENTION,
              "host",
              "several hosts became backends with the role auto, so writes follow the primary; if"
                  + " all are replicas, set serverRole to replica"));
    }
    return backends;
  }

  private Timeouts timeouts(Section database) {
    long wait = global.millis("query_wait_timeout", 1000, 120);
    return new Timeouts(
        wait == 0 ? FOR_EVER_MS : wait,
        global.millis("query_timeout", 1000, 0),
        global.millis("idle_transaction_timeout", 1000, 0),
        global.millis("transaction_timeout", 1000, 0),
        Math.max(100, global.millis("server_connect_timeout", 1000, 15)),
        global.millis("server_idle_timeout", 1000, 600),
        Math.max(1, database.millis("server_lifetime", 1000, 3600)),
        Math.max(1, global.millis("reserve_pool_timeout", 1000, 5)),
        Timeouts.DEFAULT.healthCheckMs());
  }

  private List<AccessRule> access(String name) {
    String tls =
        global.choice(
            "client_tls_sslmode",
            "disable",
            "disable",
            "allow",
            "prefer",
            "require",
            "verify-ca",
            "verify-full");
    if (tls.startsWith("verify")) {
      notes.add(
          global.note(
              Note.Kind.UNSUPPORTED,
              "client_tls_sslmode",
              "encryption is required, but only edges can be asked for certificates"));
    }
    List<AccessRule> rules = new ArrayList<>();
    if (tls.matches("require|verify.*")) {
      rules.add(
          new AccessRule(AccessRule.Action.DENY, List.of(), List.of(), AccessRule.Encryption.NONE));
      if (hba == null) {
        rules.add(
            new AccessRule(
                AccessRule.Action.ALLOW, List.of(), List.of(), AccessRule.Encryption.ANY));
      }
    }
    if (hba != null) {
      rules.addAll(hba.rulesFor(name));
    }
    return rules;
  }

  private List<UserConfig> users(Section database, Map<String, Object> pool) {
    Map<String, UserConfig> users = new LinkedHashMap<>();
    passwords.forEach(
        (name, password) -> {
          Section own = ini.users.getOrDefault(name, new Section("", null));
          Function<String, @Nullable Integer> cap =
              key -> own.has(key) ? limit(own, key) : limit(global, key);
          users.put(
              name,
              new UserConfig(
                  name,
                  password,
                  limit(own, "pool_size"),
                  cap.apply("max_user_client_connections"),
                  cap.apply("max_user_connections"),
                  own.has("pool_mode")
                      ? Spelling.read(
                          PoolConfig.Mode.class, own.choice("pool_mode", "session", MODES))
                      : null,
                  null,
                  null));
        });
    // In [pgbouncer], "user" is the Unix account.
    if (database.has("user")) {
      String forced = database.required("user");
      pool.put("serverUser", forced);
      if (!Importer.addServerLogin(users, forced, database.text("password"))) {
        notes.add(
            database.note(
                Note.Kind.UNSUPPORTED,
                "password",
                "a user has one password here, so the auth_file's is used for the server too"));
      }
    }
    String authUser = database.text("auth_user");
    if (authUser != null) {
      Importer.addServerLogin(users, authUser, null);
      pool.put(
          "authQuery",
          new PoolConfig.AuthQuery(
              authUser, database.text("auth_query", PoolConfig.AuthQuery.DEFAULT)));
      if (database.text("auth_query") != null) {
        notes.add(
            database.note(
                Note.Kind.ATTENTION,
                "auth_query",
                "runs with search_path set to pg_catalog; give your own functions and tables their"
                    + " schema"));
      }
    }
    return List.copyOf(users.values());
  }

  private List<Config.ConsoleUser> consoleUsers() {
    Map<String, Config.ConsoleUser> users = new LinkedHashMap<>();
    for (String setting : List.of("stats_users", "admin_users")) {
      for (String name : global.text(setting, "").split("\\h*,\\h*")) {
        if (name.equals("admin")) {
          notes.add(
              global.note(Note.Kind.ATTENTION, setting, "admin's password is the appliance's own"));
        } else if (passwords.containsKey(name)) {
          users.put(
              name,
              new Config.ConsoleUser(name, passwords.get(name), setting.equals("admin_users")));
        } else if (!name.isEmpty()) {
          notes.add(
              global.note(
                  Note.Kind.ATTENTION,
                  setting,
                  name + " has no password in the auth_file; add it to consoleUsers"));
        }
      }
    }
    return List.copyOf(users.values());
  }
}
