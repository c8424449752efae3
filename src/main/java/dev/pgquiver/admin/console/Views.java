package dev.pgquiver.admin.console;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.admin.monitoring.History;
import dev.pgquiver.appliance.engine.BackendSnapshot;
import dev.pgquiver.appliance.engine.Engine;
import dev.pgquiver.appliance.engine.LoginSnapshot;
import dev.pgquiver.appliance.engine.PoolSnapshot;
import dev.pgquiver.appliance.engine.SessionSnapshot;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.Limits;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Spelling;
import dev.pgquiver.core.config.UserConfig;
import dev.pgquiver.core.console.ConsoleResult;
import dev.pgquiver.core.protocol.Version;
import io.netty.util.NetUtil;
import java.util.Collection;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.stereotype.Component;

/** The console's SHOW commands, with the columns, types and units of PgBouncer 1.25. */
@Component
class Views {
  private final Engine engine;
  private final StatsViews stats;
  private final SocketViews sockets;

  Views(Engine engine, History history) {
    this.engine = engine;
    this.stats = new StatsViews(engine, history);
    this.sockets = new SocketViews(engine);
  }

  Optional<ConsoleResult> show(String view) {
    Table table =
        switch (view) {
          case "POOLS" -> pools();
          case "DATABASES" -> databases();
          case "USERS" -> users();
          case "LISTS" -> lists();
          case "CONFIG" -> config();
          case "CLIENTS" -> sockets.clients();
          case "SERVERS" -> sockets.servers();
          case "STATS" -> stats.stats();
          case "STATS_TOTALS" -> stats.statsTotals();
          case "STATS_AVERAGES" -> stats.statsAverages();
          case "TOTALS" -> stats.totals();
          case "VERSION" ->
              new Table("version").add("PgBouncer 1.25.0 (pgquiver " + Version.TEXT + ")");
          case "STATE" -> state();
          case "HELP" ->
              new Table("usage")
                  .add("SHOW HELP|CONFIG|DATABASES|POOLS|CLIENTS|SERVERS|USERS|LISTS|VERSION|STATE")
                  .add("SHOW STATS|STATS_TOTALS|STATS_AVERAGES|TOTALS")
                  .add("PAUSE|RESUME|RECONNECT|KILL|WAIT_CLOSE [<db>]")
                  .add("DISABLE|ENABLE <db>")
                  .add("KILL_CLIENT <id>")
                  .add("RELOAD");
          default -> null;
        };
    return Optional.ofNullable(table).map(Table::result);
  }

  private Table state() {
    boolean paused =
        !engine.pools().isEmpty() && engine.pools().stream().allMatch(PoolSnapshot::paused);
    return new Table("key value")
        .add("active", paused ? "no" : "yes")
        .add("paused", paused ? "yes" : "no")
        .add("suspended", "no");
  }

  private Table pools() {
    Table table =
        new Table(
            "database user cl_active:i cl_waiting:i cl_active_cancel_req:i cl_waiting_cancel_req:i"
                + " sv_active:i sv_active_cancel:i sv_being_canceled:i sv_idle:i sv_used:i"
                + " sv_tested:i sv_login:i maxwait:i maxwait_us:i pool_mode load_balance_hosts");
    for (LoginSnapshot login : engine.logins()) {
      table.add(
          login.pool(),
          login.user(),
          login.clients() - login.waiting(),
          login.waiting(),
          login.cancelling(),
          0,
          Math.max(0, login.servers() - login.idleServers()),
          login.cancelling(),
          0,
          login.idleServers(),
          0,
          0,
          login.openingServers(),
          login.longestWaitMicros() / 1_000_000,
          login.longestWaitMicros() % 1_000_000,
          Spelling.of(login.mode()),
          null);
    }
    return table;
  }

  private Table databases() {
    Table table =
        new Table(
            "name host port:i database force_user pool_size:i min_pool_size:i reserve_pool_size:i"
                + " server_lifetime:i pool_mode load_balance_hosts max_connections:i"
                + " current_connections:i max_client_connections:i current_client_connections:i"
                + " paused:i disabled:i reserve_pool:i");
    for (PoolSnapshot pool : engine.pools()) {
      PoolConfig config = pool.config();
      BackendSnapshot backend = pool.mainBackend();
      // reserve_pool is the name that PgBouncer had for reserve_pool_size until 1.24.
      table.add(
          pool.name(),
          backend.config().host(),
          backend.config().port(),
          backend.database(),
          config.serverUser(),
          config.size(),
          config.minSize(),
          config.reserveSize(),
          config.timeouts().serverLifetimeMs() / 1_000,
          Spelling.of(config.mode()),
          null,
          config.maxServerConnections(),
          pool.servers(),
          config.maxClients(),
          pool.clients(),
          pool.paused() ? 1 : 0,
          pool.disabled() ? 1 : 0,
          config.reserveSize());
    }
    return table;
  }

  /** A user of several pools is shown with its limits in the first. */
  private Map<String, UserConfig> listedUsers() {
    Map<String, UserConfig> users = new TreeMap<>();
    engine
        .config()
        .pools()
        .values()
        .forEach(pool -> pool.users().forEach(user -> users.putIfAbsent(user.name(), user)));
    return users;
  }

  private Table users() {
    Table table =
        new Table(
            "name pool_size reserve_pool_size pool_mode max_user_connections:i"
                + " current_connections:i max_user_client_connections:i"
                + " current_client_connections:i");
    Map<String, Long> clients =
        engine
            .sessions()
            .collect(Collectors.groupingBy(SessionSnapshot::user, Collectors.counting()));
    Map<String, Integer> servers =
        engine.logins().stream()
            .collect(
                Collectors.groupingBy(
                    LoginSnapshot::user,
                    Collectors.summingInt(login -> login.servers() + login.openingServers())));
    listedUsers()
        .forEach(
            (name, user) ->
                table.add(
                    name,
                    Objects.toString(user.size(), ""),
                    "",
                    user.mode() == null ? null : Spelling.of(user.mode()),
                    requireNonNullElse(user.maxServerConnections(), 0),
                    servers.getOrDefault(name, 0),
                    requireNonNullElse(user.maxClients(), 0),
                    clients.getOrDefault(name, 0L)));
    return table;
  }

  private Table lists() {
    long names =
        engine.pools().stream()
            .flatMap(pool -> pool.backends().stream())
            .map(backend -> backend.config().host())
            .filter(host -> NetUtil.createByteArrayFromIpAddressString(host) == null)
            .distinct()
            .count();
    return new Table("list items:i")
        .add("databases", engine.pools().size())
        .add("users", listedUsers().size())
        .add("peers", 0)
        .add("pools", engine.logins().size())
        .add("peer_pools", 0)
        .add("free_clients", 0)
        .add("used_clients", engine.sessionCount())
        .add("login_clients", engine.loggingIn())
        .add("free_servers", 0)
        .add("used_servers", engine.pools().stream().mapToInt(PoolSnapshot::servers).sum())
        .add("dns_names", names)
        .add("dns_zones", 0)
        .add("dns_queries", 0)
        .add("dns_pending", 0);
  }

  /** Limits are per pool here, so those rows show the sum, or the largest value that a pool has. */
  private Table config() {
    Collection<PoolConfig> pools = engine.config().pools().values();
    ToLongFunction<ToLongFunction<PoolConfig>> largest =
        field -> pools.stream().mapToLong(field).max().orElse(0);
    Function<Boolean, String> consoleUsers =
        admin ->
            Stream.concat(
                    admin ? Stream.of("admin") : Stream.empty(),
                    engine.config().consoleUsers().stream()
                        .filter(user -> user.admin().equals(admin))
                        .map(Config.ConsoleUser::name))
                .collect(joining(","));
    return new Table("key value default changeable")
        .add("admin_users", consoleUsers.apply(true), "admin", "yes")
        .add("auth_type", "scram-sha-256", "scram-sha-256", "no")
        .add(
            "client_login_timeout",
            engine.settings().limits().loginTimeout().toSeconds(),
            Limits.DEFAULT.loginTimeout().toSeconds(),
            "no")
        .add("default_pool_size", largest.applyAsLong(PoolConfig::size), 20, "yes")
        .add("listen_addr", engine.settings().host(), "127.0.0.1", "no")
        .add("listen_port", engine.tcpPort(), 6432, "no")
        .add(
            "max_client_conn",
            pools.stream().mapToLong(PoolConfig::maxClients).sum(),
            120_000,
            "yes")
        .add(
            "max_db_connections",
            largest.applyAsLong(PoolConfig::maxServerConnections),
            1_000,
            "yes")
        .add(
            "max_prepared_statements",
            largest.applyAsLong(PoolConfig::maxPreparedStatements),
            500,
            "yes")
        .add(
            "max_user_connections",
            listedUsers().values().stream()
                .mapToInt(user -> requireNonNullElse(user.maxServerConnections(), 0))
                .max()
                .orElse(0),
            0,
            "yes")
        .add(
            "pool_mode",
            pools.stream().map(pool -> Spelling.of(pool.mode())).distinct().collect(joining(",")),
            "transaction",
            "yes")
        .add(
            "query_wait_timeout",
            largest.applyAsLong(pool -> pool.timeouts().waitMs()) / 1_000,
            30,
            "yes")
        .add("quic_port", engine.quicPort(), 6433, "no")
        .add("stats_period", 60, 60, "no")
        .add("stats_users", consoleUsers.apply(false), "", "yes");
  }
}
