package dev.pgquiver.tools.migrate;

import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Documents;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Spelling;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.tomlj.Toml;
import org.tomlj.TomlArray;
import org.tomlj.TomlParseResult;
import org.tomlj.TomlPosition;
import org.tomlj.TomlTable;

/** Converts PgCat's settings. One that is absent gets PgCat's default, not ours. */
final class PgCat {

  private final Source source;
  private final List<Note> notes = new ArrayList<>();
  private final List<Section> sections = new ArrayList<>();

  PgCat(Source source) {
    this.source = source;
  }

  /** A TOML table: its plain values as a section, and its tables and arrays by name. */
  private final class Table {
    final Section values;
    final Map<String, Object> children = new LinkedHashMap<>();
    final Map<String, String> places = new HashMap<>();

    Table(TomlTable table, String where, @Nullable Section parent) {
      values = new Section(where, parent);
      sections.add(values);
      table.entrySet().stream()
          .sorted(Comparator.comparingInt(entry -> line(table, entry.getKey())))
          .forEach(
              entry -> {
                String at = source.name() + ":" + line(table, entry.getKey());
                if (entry.getValue() instanceof TomlTable
                    || entry.getValue() instanceof TomlArray) {
                  children.put(entry.getKey(), entry.getValue());
                  places.put(entry.getKey(), at);
                } else {
                  values.put(entry.getKey(), String.valueOf(entry.getValue()), at);
                }
              });
    }

    private static int line(TomlTable table, String key) {
      TomlPosition position = table.inputPositionOf(List.of(key));
      return position == null ? 1 : position.line();
    }

    private <T> Optional<T> take(String name, Class<T> type) {
      Optional<String> key =
          children.keySet().stream()
              .filter(name::equalsIgnoreCase)
              .min(Comparator.comparing(other -> !other.equals(name)));
      Optional<Object> child = key.map(children::remove);
      key.ifPresent(found -> places.put(name, places.get(found)));
      if (child.isPresent() && !type.isInstance(child.get())) {
        throw new InvalidConfig(
            place(name), name + " must be " + (type == TomlArray.class ? "an array" : "a table"));
      }
      return child.map(type::cast);
    }

    String place(String name) {
      return places.getOrDefault(name, values.where);
    }

    Table table(String name, @Nullable Section parent) {
      return new Table(take(name, TomlTable.class).orElse(Toml.parse("")), place(name), parent);
    }

    /** The tables inside a table, such as each of the pools. */
    Map<String, Table> each(String name, @Nullable Section parent) {
      Table group = table(name, null);
      Map<String, Table> tables = new LinkedHashMap<>();
      List.copyOf(group.children.keySet())
          .forEach(key -> tables.put(key, group.table(key, parent)));
      return tables;
    }

    /** Entries such as ["host", 5432, "primary"], or inline tables with these keys. */
    List<Section> rows(String name, String... keys) {
      List<Section> rows = new ArrayList<>();
      for (Object entry : take(name, TomlArray.class).map(TomlArray::toList).orElse(List.of())) {
        Section row = new Section(place(name), null);
        if (entry instanceof TomlTable table) {
          table.toMap().forEach((key, value) -> row.put(key, String.valueOf(value), row.where));
        } else if (entry instanceof TomlArray array && array.size() == keys.length) {
          IntStream.range(0, keys.length)
              .forEach(i -> row.put(keys[i], String.valueOf(array.get(i)), row.where));
        } else {
          throw new InvalidConfig(
              row.where, "each entry of " + name + " must be [" + String.join(", ", keys) + "]");
        }
        rows.add(row);
      }
      return rows;
    }

    void reportChildren() {
      each("plugins", null)
          .forEach(
              (name, plugin) -> {
                boolean on = plugin.values.flag("enabled", false);
                String advice =
                    name.equalsIgnoreCase("prewarmer")
                        ? "; a pool's connectQuery runs on each new server connection"
                        : "";
                notes.add(
                    new Note(
                        on ? Note.Kind.UNSUPPORTED : Note.Kind.NOT_NEEDED,
                        plugin.values.where,
                        "plugins." + name.toLowerCase(Locale.ROOT),
                        on ? "pgquiver has no plugins" + advice : "it is switched off"));
              });
      children.keySet().forEach(name -> notes.add(Leftovers.explain(name, "", place(name))));
    }
  }

  Importer.Result convert() {
    TomlParseResult toml;
    try {
      toml = Toml.parse(source.text());
    } catch (StackOverflowError deep) {
      throw new InvalidConfig(source.name(), "nests too deeply to be a pgcat.toml");
    }
    // The parser's own message quotes the text, which may be a password.
    if (toml.hasErrors()) {
      throw new InvalidConfig(
          source.name() + ":" + toml.errors().get(0).position().line(),
          "is not valid TOML at column "
              + toml.errors().get(0).position().column()
              + "; check its quotes and brackets, and that no key is given twice");
    }
    Table root = new Table(toml, source.name(), null);
    Table general = root.table("general", null);
    Map<String, PoolConfig> pools = new HashMap<>();
    root.each("pools", general.values).forEach((name, pool) -> pools.put(name, pool(pool)));
    String admin = general.values.text("admin_username", "admin");
    List<Config.ConsoleUser> console =
        admin.equals("admin")
            ? List.of()
            : List.of(new Config.ConsoleUser(admin, general.values.text("admin_password"), true));
    if (console.isEmpty() && general.values.has("admin_password")) {
      notes.add(
          general.values.note(
              Note.Kind.ATTENTION,
              "admin_password",
              "set PGQUIVER_ADMIN_PASSWORD when starting the appliance"));
    }
    general.reportChildren();
    root.reportChildren();
    sections.forEach(section -> notes.addAll(section.leftovers()));
    return new Importer.Result(pools, console, List.of(), notes);
  }

  private PoolConfig pool(Table table) {
    Section settings = table.values;
    Map<String, Object> pool = new HashMap<>();
    pool.put("mode", settings.choice("pool_mode", "transaction", "transaction", "session"));
    routing(settings, pool);
    backends(table, pool);
    List<Section> users =
        table.each("users", null).values().stream().map(user -> user.values).toList();
    users(settings, users, pool);
    long connect = settings.millis("connect_timeout", 1, 1000);

    pool.put(
        "log",
        Map.of(
            "connections",
            settings.flag("log_client_connections", false),
            "disconnections",
            settings.flag("log_client_disconnections", false)));
    // PgCat has one limit for opening a connection and for waiting for a free one.
    pool.put(
        "timeouts",
        Map.of(
            "waitMs",
            settings.millisWithin(
                "connect_timeout", connect, Section.FOR_EVER_MS, 1, Section.FOR_EVER_MS, notes),
            "connectMs",
            settings.millisWithin(
                "connect_timeout", connect, Section.FOR_EVER_MS, 100, 600_000, notes),
            "queryMs",
            commonQueryLimit(users),
            "serverIdleMs",
            settings.millis("idle_timeout", 1, 600_000),
            "serverLifetimeMs",
            settings.millis("server_lifetime", 1, 3_600_000),
            "idleInTransactionMs",
            settings.millis("idle_client_in_transaction_timeout", 1, 0),
            "healthCheckMs",
            settings.millisWithin(
                "healthcheck_delay",
                settings.millis("healthcheck_delay", 1, 1000),
                0,
                100,
                600_000,
                notes)));
    int cache = settings.integer("prepared_statements_cache_size", 0);
    if (cache > 0) {
      pool.put("maxPreparedStatements", cache);
    }
    table.reportChildren();
    return Documents.convert(pool, PoolConfig.class);
  }

  private void routing(Section settings, Map<String, Object> pool) {
    boolean parses = settings.flag("query_parser_enabled", false);
    boolean splits = settings.flag("query_parser_read_write_splitting", false) && parses;
    String role = settings.choice("default_role", "any", "any", "primary", "replica");
    pool.put("readRouting", splits ? "inferred" : "primary");
    pool.put("serverRole", splits || role.equals("primary") ? "auto" : role);
    pool.put("primaryReads", settings.flag("primary_reads_enabled", false));
    // To PgCat, any BEGIN starts a write.
    pool.put("readOnlyToReplicas", false);
  }

  /** The pool's limit: that of its users if they agree, and otherwise none. */
  private static long commonQueryLimit(List<Section> users) {
    List<Long> limits =
        users.stream().map(user -> user.millis("statement_timeout", 1, 0)).distinct().toList();
    return limits.size() == 1 ? limits.get(0) : 0;
  }

  private void backends(Table table, Map<String, Object> pool) {
    Section settings = table.values;
    boolean tls = settings.flag("server_tls", false);
    String sslMode =
        settings.flag("verify_server_certificate", false) && tls
            ? "verify-full"
            : tls ? "prefer" : "disable";
    List<Map<String, Object>> backends = new ArrayList<>();
    List<Map<String, Object>> mirrors = new ArrayList<>();
    Map<String, Table> shards = table.each("shards", null);
    shards.forEach(
        (number, shard) -> {
          if (!number.matches("\\d{1,3}")) {
            throw new InvalidConfig(
                shard.values.where, "a shard's name must be its number, from 0");
          }
          String database = shard.values.required("database");
          pool.putIfAbsent("database", database);
          BiFunction<String, Section, Map<String, Object>> backend =
              (name, row) -> {
                Map<String, Object> fields =
                    new HashMap<>(
                        Map.of(
                            "name",
                            name,
                            "host",
                            row.required("host"),
                            "port",
                            row.integer("port", 5432),
                            "role",
                            row.choice("role", "primary", "primary", "replica"),
                            "shard",
                            Integer.parseInt(number),
                            "sslMode",
                            sslMode));
                if (!database.equals(pool.get("database"))) {
                  fields.put("database", database);
                }
                return fields;
              };
          shard
              .rows("servers", "host", "port", "role")
              .forEach(row -> backends.add(backend.apply("server" + (backends.size() + 1), row)));
          for (Section row : shard.rows("mirrors", "host", "port", "mirroring_target_index")) {
            mirrors.add(backend.apply("mirror" + (mirrors.size() + 1), row));
            notes.add(
                row.note(
                    Note.Kind.ATTENTION,
                    "mirrors",
                    "a mirror gets the traffic of its whole shard, not of one server"));
          }
          shard.reportChildren();
        });
    pool.put("backends", backends);
    pool.put("mirrors", mirrors);
    sharding(settings, shards.size(), pool);
  }

  private void sharding(Section settings, int shards, Map<String, Object> pool) {
    String function =
        settings.choice("sharding_function", "pg_bigint_hash", "pg_bigint_hash", "sha1");
    String fallback = settings.text("default_shard", "shard_0").toLowerCase(Locale.ROOT);
    String shardPattern = settings.text("shard_id_regex");
    String keyPattern = settings.text("sharding_key_regex");
    Integer searchBytes = settings.integer("regex_search_limit");
    if (shards < 2) {
      return;
    }
    Integer defaultShard =
        fallback.matches("shard_\\d{1,3}") ? Integer.valueOf(fallback.substring(6)) : null;
    if (defaultShard == null) {
      notes.add(
          settings.note(
              Note.Kind.UNSUPPORTED,
              "default_shard",
              "a statement without a shard gets an error; a client can run SET SHARD TO ANY"));
    }
    boolean comments = shardPattern != null || keyPattern != null;
    pool.put(
        "sharding",
        new PoolConfig.Sharding(
            Spelling.read(PoolConfig.Sharding.Hash.class, function),
            defaultShard,
            shardPattern,
            keyPattern,
            comments ? searchBytes : null,
            comments ? true : null));
  }

  private void users(Section settings, List<Section> listed, Map<String, Object> pool) {
    int size = listed.stream().mapToInt(user -> user.integer("pool_size", 15)).max().orElse(15);
    int minSize =
        listed.stream().mapToInt(user -> user.integer("min_pool_size", 0)).min().orElse(0);
    pool.put("size", size);
    pool.put("minSize", minSize);
    UserList users = new UserList();
    for (Section user : listed) {
      Map<String, @Nullable Object> fields =
          users.add(user.required("username"), user.text("password"));
      int own = user.integer("pool_size", 15);
      long queryMs = user.millis("statement_timeout", 1, 0);
      fields.put("size", own == size ? null : own);
      fields.put(
          "mode",
          user.has("pool_mode")
              ? user.choice("pool_mode", "transaction", "transaction", "session")
              : null);
      fields.put("serverUser", user.text("server_username"));
      fields.put(
          "timeouts", queryMs == commonQueryLimit(listed) ? null : Map.of("queryMs", queryMs));
    }
    for (Section user : listed) {
      String login = user.text("server_username", user.required("username"));
      if ((user.has("server_username") || user.has("server_password"))
          && !users.addServerLogin(
              login, user.text("server_password", user.text("password", "")))) {
        notes.add(user.note(Note.Kind.UNSUPPORTED, "server_password", UserList.ONE_PASSWORD));
      }
      if (user.integer("min_pool_size", 0) > minSize) {
        users.fieldsOf(login).put("minSize", user.integer("min_pool_size", 0));
      }
    }
    String query = settings.text("auth_query");
    if (query != null) {
      if (!users.addServerLogin(
          settings.required("auth_query_user"), settings.text("auth_query_password"))) {
        notes.add(
            settings.note(Note.Kind.UNSUPPORTED, "auth_query_password", UserList.ONE_PASSWORD));
      }
      pool.put(
          "authQuery",
          new PoolConfig.AuthQuery(
              settings.required("auth_query_user"), query.replace("'$1'", "$1"), null));
      // PgCat asks only for the passwords of the users that it lists.
      pool.put(
          "access",
          List.of(
              Map.of("users", listed.stream().map(user -> user.required("username")).toList())));
    }
    pool.put("users", users.document());
  }
}
