package dev.pgquiver.core.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.InvalidConfig.Problem;
import io.netty.util.NetUtil;
import java.io.ByteArrayInputStream;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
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
  private static final int MAX_PATH = 1_024;
  private static final long MAX_MS = Duration.ofDays(365).toMillis();
  private static final Pattern HOST = Pattern.compile("[A-Za-z0-9_.-]{1,253}");
  private static final Pattern SCRAM =
      Pattern.compile(
          "SCRAM-SHA-256\\$[1-9]\\d{0,5}:([A-Za-z0-9+/]{4}){1,32}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?\\$[A-Za-z0-9+/]{43}=:[A-Za-z0-9+/]{43}=");

  private final List<Problem> problems = new ArrayList<>();

  private Validation() {}

  /** Throws {@link InvalidConfig} unless all is well. */
  public static void check(Config config) {
    check(config, Config.EMPTY);
  }

  /** The same, but the pools that are as in {@code checked} are not looked at again. */
  public static void check(Config config, Config checked) {
    Validation validation = new Validation();
    validation.range("pools", config.pools().size(), 0, MAX_POOLS);
    config
        .pools()
        .forEach(
            (name, pool) -> {
              if (!pool.equals(checked.pools().get(name))) {
                validation.pool(name, pool);
              }
            });
    Set<String> names = new HashSet<>(Set.of("admin"));
    validation.each(
        "consoleUsers",
        config.consoleUsers(),
        100,
        (at, user) -> validation.login(at, user.name(), user.password(), names));
    validation.each(
        "accounts",
        config.accounts(),
        100,
        (at, account) -> validation.account(at, account, names));
    Set<String> tokens = new HashSet<>();
    validation.each(
        "tokens", config.tokens(), 1_000, (at, token) -> validation.token(at, token, tokens));
    validation.access("consoleAccess", config.consoleAccess());
    Set<String> addresses = new HashSet<>();
    validation.each(
        "servers",
        config.servers(),
        MAX_POOLS,
        (at, server) -> validation.server(at, server, addresses));
    validation.finish();
  }

  /** The same for one token, whose fields are named alone. */
  public static void check(TokenConfig token) {
    Validation validation = new Validation();
    validation.token("", token, new HashSet<>());
    validation.finish();
  }

  private void finish() {
    if (!problems.isEmpty()) {
      throw new InvalidConfig(problems);
    }
  }

  private void server(String at, ServerConfig server, Set<String> taken) {
    address(at, server.host(), server.port());
    range(at + ".maxConnections", server.maxConnections(), 1, 1_000_000);
    require(
        taken.add(server.host().toLowerCase(Locale.ROOT) + ":" + server.port()),
        at + ".host",
        "has a budget already; list each server once");
  }

  private void address(String at, String host, int port) {
    require(
        HOST.matcher(host).matches() || NetUtil.isValidIpV6Address(host),
        at + ".host",
        "must be a host name or an IP address, without a port");
    range(at + ".port", port, 1, 65_535);
  }

  private void account(String at, AccountConfig account, Set<String> taken) {
    String fault = AccountConfig.faultOf(account.name());
    if (fault != null) {
      require(false, at + ".name", fault);
      return;
    }
    login(at, account.name(), account.password(), taken);
    require(
        account.password() == null || account.password().length() >= AccountConfig.MIN_PASSWORD,
        at + ".password",
        "must have at least " + AccountConfig.MIN_PASSWORD + " characters");
  }

  private void token(String place, TokenConfig token, Set<String> taken) {
    String at = place.isEmpty() ? "" : place + ".";
    require(
        !token.name().isBlank()
            && token.name().length() <= 63
            && token.name().chars().noneMatch(Character::isISOControl),
        at + "name",
        "must be text of 1 to 63 characters");
    require(
        taken.add("name " + token.name()), at + "name", "is taken; give each token its own name");
    String hash = token.hash();
    require(
        hash != null && hash.matches("\\p{XDigit}{64}"),
        at + "hash",
        "must be the SHA-256 of the secret, as 64 hexadecimal digits");
    require(
        hash == null || taken.add(hash.toLowerCase(Locale.ROOT)),
        at + "hash",
        "is another token's; give each its own secret");
    each(at + "pools", token.pools(), 100, this::name);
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
    range(at + "log.slowMs", pool.log().slowMs(), 0, MAX_MS);
    backends(at, pool);
    users(at, pool);
    optionalText(at + "connectQuery", pool.connectQuery(), 10_000);
    access(at + "access", pool.access());
    if (pool.cache() != null) {
      require(
          !name.equals(Config.WILDCARD),
          at + "cache",
          "follows one database; give that a pool of its own");
      cache(at + "cache", pool.cache(), pool);
    }
  }

  private void cache(String at, PoolConfig.Cache cache, PoolConfig pool) {
    name(at + ".publication", cache.publication());
    serverLogin(at + ".user", pool, cache.user());
    range(at + ".maxStaleMs", cache.maxStaleMs(), 100, 60_000);
    require(pool.shardCount() == 1, at, "cannot follow several shards; leave it out");
    require(pool.answersEarly(), at, "needs earlyAnswers; switch that on");
  }

  private void access(String at, List<AccessRule> rules) {
    each(
        at,
        rules,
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
    range(at + "clientIdleMs", timeouts.clientIdleMs(), 0, MAX_MS);
    range(at + "sleepAfterMs", timeouts.sleepAfterMs(), 0, MAX_MS);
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
          address(field, backend.host(), backend.port());
          range(field + ".shard", backend.shard(), 0, MAX_BACKENDS - 1);
          if (backend.database() != null) {
            name(field + ".database", backend.database());
          }
          require(
              backend.sslRootCert() == null || holdsCertificates(backend.sslRootCert()),
              field + ".sslRootCert",
              "must be the text of one or more PEM certificates, not a path");
          encryption(field, backend);
          optionalText(field + ".options", backend.options(), 1_024);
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
      sharding(at + "sharding.", pool.sharding(), pool.shardCount());
    }
  }

  private void encryption(String at, BackendConfig backend) {
    optionalText(at + ".sslCertFile", backend.sslCertFile(), MAX_PATH);
    optionalText(at + ".sslKeyFile", backend.sslKeyFile(), MAX_PATH);
    require(
        (backend.sslCertFile() == null) == (backend.sslKeyFile() == null),
        at + ".sslKeyFile",
        "and sslCertFile go together; give both or neither");
    require(
        backend.sslMode() != BackendConfig.SslMode.DISABLE
            || backend.channelBinding() != BackendConfig.ChannelBinding.REQUIRE,
        at + ".channelBinding",
        "cannot be required without TLS; change sslMode");
  }

  private void sharding(String at, PoolConfig.Sharding sharding, int shards) {
    range(at + "defaultShard", sharding.defaultShard(), 0, shards - 1);
    range(at + "searchBytes", sharding.searchBytes(), 1, 1 << 20);
    pattern(at + "shardPattern", sharding.shardPattern());
    pattern(at + "keyPattern", sharding.keyPattern());
  }

  private void pattern(String field, @Nullable String pattern) {
    require(
        pattern == null || (pattern.length() <= 500 && Patterns.hasGroup(pattern)),
        field,
        "must be a regular expression of up to 500 characters, whose first group takes the number,"
            + " such as shard=(\\d+)");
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
          name(field + ".name", user.name());
          require(names.add(user.name()), field + ".name", "is taken; list each user once");
          passwords(field, user, pool);
          range(
              field + ".minSize",
              user.minSize(),
              0,
              Math.max(0, requireNonNullElse(user.size(), pool.size())));
          if (user.timeouts() != null) {
            timeouts(field + ".timeouts.", Timeouts.DEFAULT.under(user.timeouts()));
          }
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

  private void passwords(String at, UserConfig user, PoolConfig pool) {
    String current = user.password();
    String previous = user.previousPassword();
    optionalText(at + ".serverPasswordFile", user.serverPasswordFile(), MAX_PATH);
    if (current != null || !needsNoPassword(user, pool)) {
      password(at + ".password", current);
    }
    if (previous == null) {
      return;
    }
    password(at + ".previousPassword", previous);
    // A client is challenged once, before it is known which of the two it has.
    require(
        current != null
            && (!isVerifier(current)
                || !isVerifier(previous)
                || challengeOf(current).equals(challengeOf(previous))),
        at + ".previousPassword",
        "needs a password beside it, and one of the two in plain text unless they are verifiers"
            + " with the same salt");
  }

  private static boolean needsNoPassword(UserConfig user, PoolConfig pool) {
    return user.serverPasswordFile() != null
        || pool.looksUp(user)
        || pool.backends().stream().anyMatch(backend -> backend.sslCertFile() != null)
        || pool.admitsByCertificate();
  }

  private static boolean isVerifier(String password) {
    return password.startsWith("SCRAM-SHA-256$") || password.matches("md5[0-9a-f]{32}");
  }

  private static String challengeOf(String verifier) {
    return verifier.substring(0, verifier.lastIndexOf('$') + 1);
  }

  private void serverLogin(String field, PoolConfig pool, @Nullable String name) {
    if (name == null) {
      return;
    }
    UserConfig user = pool.user(name);
    require(user != null, field, "must name one of the pool's users");
    require(
        user == null || !pool.looksUp(user),
        field,
        "names a user without a password; give that user one");
    require(
        user == null
            || user.serverPasswordFile() != null
            || user.password() == null
            || !user.password().startsWith("SCRAM-SHA-256$"),
        field,
        "names a user with a SCRAM verifier, which cannot log in to a server by itself; give that"
            + " user's password in plain text");
  }

  private void login(String at, String name, @Nullable String password, Set<String> taken) {
    name(at + ".name", name);
    require(taken.add(name), at + ".name", "is taken; list each user once");
    password(at + ".password", password);
  }

  private void password(String field, @Nullable String password) {
    require(password != null, field, "is missing; a new user needs one");
    optionalText(field, password, 1_024);
    require(
        password == null
            || !password.startsWith("SCRAM-SHA-256$")
            || SCRAM.matcher(password).matches(),
        field,
        "is a damaged SCRAM verifier; copy rolpassword from pg_authid whole");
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

  private void optionalText(String field, @Nullable String text, int maxBytes) {
    if (text != null) {
      text(field, text, maxBytes);
    }
  }

  private void text(String field, String text, int maxBytes) {
    require(
        !text.isEmpty()
            && text.getBytes(UTF_8).length <= maxBytes
            && text.indexOf('\0') < 0
            && UTF_8.newEncoder().canEncode(text),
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
