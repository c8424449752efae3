package dev.pgquiver.tools.migrate;

import static dev.pgquiver.tools.migrate.Section.FOR_EVER_MS;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.config.AccessRule.Proof;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Timeouts;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Converts PgBouncer's settings. One that is absent gets PgBouncer's default, not ours. */
final class PgBouncer {
  private static final Pattern USER_LINE =
      Pattern.compile("(\"(?:[^\"]|\"\")*+\")\\h+(\"(?:[^\"]|\"\")*+\").*");
  private static final String[] MODES = {"session", "transaction", "statement"};
  private static final Map<String, String> USER_TIMEOUTS =
      Map.of(
          "query_timeout",
          "queryMs",
          "idle_transaction_timeout",
          "idleInTransactionMs",
          "transaction_timeout",
          "transactionMs",
          "client_idle_timeout",
          "clientIdleMs");

  private final Ini ini;
  private final Section global;
  private final List<Note> notes;
  private final Map<String, String> passwords = new LinkedHashMap<>();
  private @Nullable Hba hba;
  private @Nullable String serverCa;
  private boolean byCertificate;

  /** Those of the auth_file who have no password, and can have only a certificate. */
  private final Set<String> passwordless = new LinkedHashSet<>();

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

    List<Config.ConsoleUser> console = consoleUsers();
    ini.users.forEach(
        (name, user) -> {
          if (pools.values().stream().allMatch(pool -> pool.user(name) == null)) {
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
    List<AccessRule> consoleAccess = access("pgbouncer");
    notes.addAll(global.leftovers());
    return new Importer.Result(pools, console, consoleAccess, notes);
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
    if (type.equals("hba")) {
      // Without its file, nobody gets in rather than everybody.
      hba = new Hba(requireNonNullElse(file("auth_hba_file"), new Source("", "")), notes);
    }
    byCertificate = type.equals("cert");
    if (!type.matches("md5|scram-sha-256|plain|hba|cert")) {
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
            if (parts.group(2).length() == 2
                && (byCertificate || (hba != null && hba.hasCertificateLogins()))) {
              passwordless.add(user);
            } else if (parts.group(2).length() == 2) {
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
  }

  private PoolConfig pool(String name, Section database) {
    Map<String, Object> pool = new HashMap<>();
    if (!name.equals(Config.WILDCARD)) {
      pool.put("database", database.text("dbname", name));
    }
    pool.put("mode", database.choice("pool_mode", "session", MODES));
    int size = database.integer("pool_size", global.integer("default_pool_size", 20));
    size = size == 0 ? 10_000 : size;
    pool.put("size", size);
    pool.put("minSize", Math.min(size, database.integer("min_pool_size", 0)));
    pool.put("minSizeNeedsClients", !database.has("user"));
    int reserve = database.integer("reserve_pool", database.integer("reserve_pool_size", 0));
    // A timeout of zero switches the reserve off.
    pool.put("reserveSize", global.millis("reserve_pool_timeout", 1000, 5) == 0 ? 0 : reserve);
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
    pool.put(
        "log",
        Map.of(
            "connections",
            global.flag("log_connections", true),
            "disconnections",
            global.flag("log_disconnections", true)));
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
    pool.put("users", users(name, database, pool));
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
      showCertificate(backend);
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

  private void showCertificate(Map<String, Object> backend) {
    String certificate = global.text("server_tls_cert_file");
    if (certificate != null) {
      backend.put("sslCertFile", certificate);
      backend.put("sslKeyFile", global.required("server_tls_key_file"));
      notes.add(
          global.note(
              Note.Kind.ATTENTION,
              "server_tls_cert_file",
              "name it and its key in PGQUIVER_SECRET_FILES when starting the appliance"));
    }
  }

  private Map<String, Long> timeouts(Section database) {
    long reserveAfter = global.millis("reserve_pool_timeout", 1000, 5);
    long ownLifetime = database.millis("server_lifetime", 1000, 3600);
    // A database's zero stands for the global value, and the global zero for one use of each
    // connection.
    long lifetime = ownLifetime > 0 ? ownLifetime : global.millis("server_lifetime", 1000, 3600);
    Map<String, Long> timeouts =
        new HashMap<>(
            Map.of(
                "waitMs", waitMs(database),
                "connectMs",
                    global.millisWithin(
                        "server_connect_timeout",
                        global.millis("server_connect_timeout", 1000, 15),
                        FOR_EVER_MS,
                        100,
                        600_000,
                        notes),
                "serverIdleMs", global.millis("server_idle_timeout", 1000, 600),
                "serverLifetimeMs",
                    database.millisWithin("server_lifetime", lifetime, 1, 1, FOR_EVER_MS, notes),
                "reserveAfterMs",
                    reserveAfter == 0 ? Timeouts.DEFAULT.reserveAfterMs() : reserveAfter));
    USER_TIMEOUTS.forEach((setting, field) -> timeouts.put(field, global.millis(setting, 1000, 0)));
    return timeouts;
  }

  private static long waitMs(Section section) {
    long wait = section.millis("query_wait_timeout", 1000, 120);
    return wait == 0 ? FOR_EVER_MS : wait;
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
    Proof proof =
        byCertificate
            ? Proof.CERTIFICATE
            : tls.startsWith("verify") ? Proof.CERTIFICATE_AND_PASSWORD : null;
    if (proof == Proof.CERTIFICATE_AND_PASSWORD) {
      notes.add(
          global.note(
              Note.Kind.ATTENTION,
              "client_tls_sslmode",
              "each client's certificate must have its user as the common name, and be shown at the"
                  + " TCP port"));
    }
    List<AccessRule> rules = new ArrayList<>();
    if (tls.matches("require|verify.*")) {
      rules.add(AccessRule.of(AccessRule.Action.DENY, AccessRule.Encryption.NONE));
    }
    if (hba != null) {
      rules.addAll(hba.rulesFor(name, proof));
    } else if (proof != null || !rules.isEmpty()) {
      rules.add(
          new AccessRule(
              AccessRule.Action.ALLOW,
              List.of(),
              List.of(),
              AccessRule.Encryption.ANY,
              null,
              null,
              proof));
    }
    return rules;
  }

  private Object users(String name, Section database, Map<String, Object> pool) {
    UserList users = new UserList();
    String authUser = database.text("auth_user");
    Set<String> names = new LinkedHashSet<>(passwords.keySet());
    names.addAll(passwordless);
    // The auth query finds their passwords, and they are listed for their own settings.
    names.addAll(authUser == null ? Set.of() : ini.users.keySet());
    names.forEach(
        user ->
            addOwnSettings(
                ini.users.getOrDefault(user, new Section("", null)),
                users.add(user, passwords.get(user))));
    // In [pgbouncer], "user" is the Unix account.
    if (database.has("user")) {
      String forced = database.required("user");
      pool.put("serverUser", forced);
      if (!users.addServerLogin(forced, database.text("password"))) {
        notes.add(database.note(Note.Kind.UNSUPPORTED, "password", UserList.ONE_PASSWORD));
      }
    }
    if (authUser != null) {
      users.addServerLogin(authUser, null);
      pool.put("authQuery", authQuery(name, authUser, database, pool));
    }
    return users.document();
  }

  private void addOwnSettings(Section own, Map<String, @Nullable Object> user) {
    Function<String, @Nullable Integer> cap =
        key -> own.has(key) ? limit(own, key) : limit(global, key);
    user.put("size", limit(own, "pool_size"));
    user.put("maxClients", cap.apply("max_user_client_connections"));
    user.put("maxServerConnections", cap.apply("max_user_connections"));
    user.put("mode", own.has("pool_mode") ? own.choice("pool_mode", "session", MODES) : null);
    Map<String, Long> timeouts = new HashMap<>();
    USER_TIMEOUTS.forEach((setting, field) -> timeouts.put(field, own.millis(setting, 1000, 0)));
    // A user's zero stands for the global value.
    timeouts.values().removeIf(ms -> ms == 0);
    if (own.has("query_wait_timeout")) {
      timeouts.put("waitMs", waitMs(own));
    }
    user.put("timeouts", timeouts.isEmpty() ? null : timeouts);
  }

  /** It runs in the client's own database, unless auth_dbname names another entry. */
  private PoolConfig.AuthQuery authQuery(
      String name, String user, Section database, Map<String, Object> pool) {
    String query = database.text("auth_query");
    if (query != null) {
      notes.add(
          database.note(
              Note.Kind.ATTENTION,
              "auth_query",
              "runs with search_path set to pg_catalog; give your own functions and tables their"
                  + " schema"));
    }
    String entry = database.text("auth_dbname");
    Section other = entry == null ? null : ini.databases.get(entry);
    String elsewhere = entry == null || other == null ? entry : other.text("dbname", entry);
    boolean wildcard = name.equals(Config.WILDCARD);
    if (elsewhere != null && wildcard) {
      pool.put("database", elsewhere);
    }
    if (elsewhere != null
        && (!elsewhere.equals(pool.get("database"))
            || (other != null && !Objects.equals(other.text("host"), database.text("host"))))) {
      notes.add(
          database.note(
              Note.Kind.UNSUPPORTED,
              "auth_dbname",
              "the auth query of pool "
                  + name
                  + " runs in its own database, on its own server; make sure that it works there"));
    }
    return new PoolConfig.AuthQuery(
        user,
        requireNonNullElse(query, PoolConfig.AuthQuery.DEFAULT),
        wildcard && entry == null ? true : null);
  }

  private List<Config.ConsoleUser> consoleUsers() {
    Map<String, Config.ConsoleUser> users = new LinkedHashMap<>();
    for (String setting : List.of("stats_users", "admin_users")) {
      // PgBouncer ends a name at a comma or at white space.
      for (String name : global.text(setting, "").split("[,\\s]+")) {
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
