package dev.pgquiver.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.config.InvalidConfig.Problem;
import io.netty.util.NetUtil;
import java.io.ByteArrayInputStream;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Finds all that is wrong with a configuration at once. */
public final class Validation {
  private static final int MAX_POOLS = 1_000;
  private static final int MAX_BACKENDS = 256;
  private static final int MAX_USERS = 10_000;
  private static final int MAX_SIZE = 10_000;
  private static final long MAX_MS = Duration.ofDays(365).toMillis();
  private static final Pattern HOST = Pattern.compile("[A-Za-z0-9_.-]{1,253}");
  private static final Pattern SCRAM =
      Pattern.compile(
          "SCRAM-SHA-256\\$[1-9]\\d{0,5}:([A-Za-z0-9+/]{4}){1,32}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?\\$[A-Za-z0-9+/]{43}=:[A-Za-z0-9+/]{43}=");

  private final List<Problem> problems = new ArrayList<>();

  private Validation() {}

  /** Throws {@link InvalidConfig} unless all is well. */
  public static void check(Config config) {
    Validation validation = new Validation();
    validation.range("pools", config.pools().size(), 0, MAX_POOLS);
    config.pools().forEach(validation::pool);
    Set<String> names = new HashSet<>(Set.of("admin"));
    validation.each(
        "consoleUsers",
        config.consoleUsers(),
        100,
        (at, user) -> validation.login(at, user.name(), user.password(), names));
    if (!validation.problems.isEmpty()) {
      throw new InvalidConfig(validation.problems);
    }
  }

  private void pool(String name, PoolConfig pool) {
    String at = "pools." + name + ".";
    pathName(at + "name", name);
    require(
        !Config.CONSOLE_DATABASES.contains(name),
        at + "name",
        "is the console's; choose another name");
    if (pool.database() != null) {
      name(at + "database", pool.database());
    }
    range(at + "size", pool.size(), 1, MAX_SIZE);
    range(at + "minSize", pool.minSize(), 0, Math.max(0, pool.size()));
    range(at + "reserveSize", pool.reserveSize(), 0, MAX_SIZE);
    range(at + "maxReplicaLagMs", pool.maxReplicaLagMs(), 0, MAX_MS);
    range(at + "maxClients", pool.maxClients(), 1, 10_000_000);
    range(at + "maxServerConnections", pool.maxServerConnections(), 1, 100_000);
    range(at + "maxPreparedStatements", pool.maxPreparedStatements(), 1, 100_000);
    timeouts(at + "timeouts.", pool.timeouts());
    backends(at, pool);
    users(at, pool);
    if (pool.connectQuery() != null) {
      text(at + "connectQuery", pool.connectQuery(), 10_000);
    }
    each(
        at + "access",
        pool.access(),
        1_000,
        (rule, access) ->
            each(
                rule + ".addresses",
                access.addresses(),
                1_000,
                (field, range) -> {
                  try {
                    AddressRange.parse(range);
                  } catch (IllegalArgumentException wrong) {
                    require(false, field, String.valueOf(wrong.getMessage()));
                  }
                }));
  }

  private void timeouts(String at, Timeouts timeouts) {
    range(at + "waitMs", timeouts.waitMs(), 1, MAX_MS);
    range(at + "queryMs", timeouts.queryMs(), 0, MAX_MS);
    range(at + "idleInTransactionMs", timeouts.idleInTransactionMs(), 0, MAX_MS);
    range(at + "transactionMs", timeouts.transactionMs(), 0, MAX_MS);
    range(at + "connectMs", timeouts.connectMs(), 100, 600_000);
    range(at + "serverIdleMs", timeouts.serverIdleMs(), 0, MAX_MS);
    range(at + "serverLifetimeMs", timeouts.serverLifetimeMs(), 0, MAX_MS);
    range(at + "reserveAfterMs", timeouts.reserveAfterMs(), 1, MAX_MS);
    range(at + "healthCheckMs", timeouts.healthCheckMs(), 100, 600_000);
  }

  private void backends(String at, PoolConfig pool) {
    require(
        !pool.backends().isEmpty(),
        at + "backends",
        "is empty; add the PostgreSQL server that this pool connects to");
    Set<String> names = new HashSet<>();
    BiConsumer<String, BackendConfig> check =
        (field, backend) -> {
          pathName(field + ".name", backend.name());
          require(
              names.add(backend.name()),
              field + ".name",
              "is used twice; give each backend its own name");
          require(
              HOST.matcher(backend.host()).matches() || NetUtil.isValidIpV6Address(backend.host()),
              field + ".host",
              "must be a host name or an IP address, without a port");
          range(field + ".port", backend.port(), 1, 65_535);
          range(field + ".shard", backend.shard(), 0, MAX_BACKENDS - 1);
          if (backend.database() != null) {
            name(field + ".database", backend.database());
          }
          require(
              backend.sslRootCert() == null || holdsCertificates(backend.sslRootCert()),
              field + ".sslRootCert",
              "must be the text of one or more PEM certificates, not a path");
        };
    each(at + "backends", pool.backends(), MAX_BACKENDS, check);
    each(at + "mirrors", pool.mirrors(), MAX_BACKENDS, check);
    for (int shard = 0;
        shard < Math.min(pool.shardCount(), MAX_BACKENDS) && !pool.backends().isEmpty();
        shard++) {
      int number = shard;
      List<BackendConfig.Role> roles =
          pool.backends().stream()
              .filter(b -> b.shard() == number)
              .map(BackendConfig::role)
              .toList();
      int primaries = Collections.frequency(roles, BackendConfig.Role.PRIMARY);
      require(
          !roles.isEmpty(),
          at + "backends",
          "has no backend for shard " + shard + "; number the shards from 0 without gaps");
      require(
          primaries <= 1,
          at + "backends",
          "has "
              + primaries
              + " primaries for one shard; make all but one a replica, or all of them auto");
      require(
          primaries == 0 || !roles.contains(BackendConfig.Role.AUTO),
          at + "backends",
          "mixes the roles primary and auto; use auto for every backend that may become the"
              + " primary");
    }
    if (pool.sharding() != null) {
      range(at + "sharding.defaultShard", pool.sharding().defaultShard(), 0, pool.shardCount() - 1);
    }
  }

  private void users(String at, PoolConfig pool) {
    require(
        !pool.users().isEmpty(), at + "users", "is empty; add a user with a name and a password");
    Set<String> names = new HashSet<>();
    each(
        at + "users",
        pool.users(),
        MAX_USERS,
        (field, user) -> {
          login(field, user.name(), user.password(), names);
          range(field + ".size", user.size(), 1, MAX_SIZE);
          range(field + ".maxClients", user.maxClients(), 1, 10_000_000);
          range(field + ".maxServerConnections", user.maxServerConnections(), 1, 100_000);
          serverLogin(field + ".serverUser", pool, user.serverUser());
        });
    serverLogin(at + "serverUser", pool, pool.serverUser());
    if (pool.authQuery() != null) {
      serverLogin(at + "authQuery.user", pool, pool.authQuery().user());
      text(at + "authQuery.query", pool.authQuery().query(), 10_000);
      require(
          pool.authQuery().query().contains("$1"),
          at + "authQuery.query",
          "must take the user's name as $1");
    }
  }

  private void serverLogin(String field, PoolConfig pool, @Nullable String name) {
    if (name == null) {
      return;
    }
    UserConfig user = pool.user(name);
    require(user != null, field, "must name one of the pool's users");
    require(
        user == null || user.password() == null || !user.password().startsWith("SCRAM-SHA-256$"),
        field,
        "names a user with a SCRAM verifier, which cannot log in to a server by itself; give that"
            + " user's password in plain text");
  }

  private void login(String at, String name, @Nullable String password, Set<String> taken) {
    name(at + ".name", name);
    require(taken.add(name), at + ".name", "is taken; list each user once");
    if (password == null) {
      require(false, at + ".password", "is missing; a new user needs one");
    } else {
      text(at + ".password", password, 1_024);
      require(
          !password.startsWith("SCRAM-SHA-256$") || SCRAM.matcher(password).matches(),
          at + ".password",
          "is a damaged SCRAM verifier; copy rolpassword from pg_authid whole");
    }
  }

  private static boolean holdsCertificates(String pem) {
    try {
      return !CertificateFactory.getInstance("X.509")
          .generateCertificates(new ByteArrayInputStream(pem.getBytes(UTF_8)))
          .isEmpty();
    } catch (CertificateException unreadable) {
      return false;
    }
  }

  private <T> void each(String field, List<T> items, int limit, BiConsumer<String, T> check) {
    require(items.size() <= limit, field, "has more than " + limit + " entries; remove some");
    for (int i = 0; i < Math.min(limit, items.size()); i++) {
      check.accept(field + "[" + i + "]", items.get(i));
    }
  }

  /** A name that also stands in URLs. */
  private void pathName(String field, String name) {
    name(field, name);
    require(
        !name.matches("\\.+|.*[/\\\\;%].*"),
        field,
        "must not hold a slash, a backslash, a semicolon or a percent sign, nor be all dots");
  }

  private void name(String field, String name) {
    text(field, name, 63);
    require(
        name.chars().noneMatch(Character::isISOControl), field, "must not hold control characters");
  }

  private void text(String field, String text, int maxBytes) {
    require(
        !text.isEmpty() && text.getBytes(UTF_8).length <= maxBytes && text.indexOf('\0') < 0,
        field,
        "must be text of 1 to " + maxBytes + " bytes");
  }

  private void range(String field, @Nullable Number value, long min, long max) {
    require(
        value == null || (value.longValue() >= min && value.longValue() <= max),
        field,
        "is " + value + "; it must be from " + min + " to " + max);
  }

  private void require(boolean holds, String field, String message) {
    if (!holds) {
      problems.add(new Problem(field, message));
    }
  }
}
