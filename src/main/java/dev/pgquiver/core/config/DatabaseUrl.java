package dev.pgquiver.core.config;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.BackendConfig.SslMode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.ObjectNode;

/**
 * What a {@code postgres://} URL says of a pool.
 *
 * @param database empty if the URL gives neither it nor a user
 * @param user its name is empty if the URL gives none
 * @param rootCertFile holds the authorities to trust
 * @param settings more of the pool's fields
 * @param passwordAt where the password stands in the URL: from, and to; empty if it has none
 * @param ignored the names of the parameters that a pool has no field for
 */
public record DatabaseUrl(
    String database,
    UserConfig user,
    List<BackendConfig> backends,
    @Nullable String rootCertFile,
    Map<String, Object> settings,
    List<Integer> passwordAt,
    List<String> ignored) {
  private static final long MAX_CONNECT_SECONDS = 600;

  public static DatabaseUrl parse(String field, String url) {
    UrlParts parts = new UrlParts(field, url);
    String user = requireNonNullElse(parts.value("user"), "");
    String rootCert = parts.value("sslrootcert");
    boolean system = "system".equals(rootCert);
    SslMode mode = sslMode(parts, system);
    // What would have no effect is named as ignored, and stops nothing.
    boolean verifies = !system && mode.compareTo(SslMode.REQUIRE) >= 0;
    boolean paired = !parts.placeOf("sslcert").isEmpty() && !parts.placeOf("sslkey").isEmpty();
    String wanted = requireNonNullElse(parts.value("target_session_attrs"), "any");
    if (!wanted.matches("any|read-write|primary|read-only|(prefer-)?standby")) {
      throw parts.wrong(
          "has an unknown target_session_attrs; use read-write, standby or another of libpq's");
    }
    boolean standby = wanted.matches("read-only|.*standby");
    List<String> hosts = parts.hosts();
    List<Integer> ports = parts.ports();
    List<BackendConfig> backends = new ArrayList<>();
    for (int i = 0; i < hosts.size(); i++) {
      backends.add(
          new BackendConfig(
              hosts.size() == 1 ? "main" : "server" + (i + 1),
              hosts.get(i),
              ports.get(i),
              hosts.size() == 1 && !standby ? BackendConfig.Role.PRIMARY : BackendConfig.Role.AUTO,
              0,
              null,
              mode,
              null,
              paired ? parts.value("sslcert") : null,
              paired ? parts.value("sslkey") : null,
              parts.choice("channel_binding", BackendConfig.ChannelBinding.class),
              parts.value("options")));
    }
    Map<String, Object> settings = new HashMap<>(timeouts(parts));
    if (standby) {
      settings.put("serverRole", "replica");
    }
    return new DatabaseUrl(
        requireNonNullElse(parts.value("dbname"), user),
        UserConfig.of(user, parts.value("password")),
        backends,
        verifies ? rootCert : null,
        settings,
        parts.placeOf("password"),
        Stream.concat(
                parts.unread().stream(),
                Stream.of("sslrootcert").filter(name -> rootCert != null && !system && !verifies))
            .toList());
  }

  private static SslMode sslMode(UrlParts parts, boolean systemRoots) {
    String ssl = requireNonNullElse(parts.value("ssl"), "false");
    SslMode mode = parts.choice("sslmode", SslMode.class);
    if (mode == null && !ssl.matches("true|false|1|0")) {
      throw parts.wrong("has an ssl that is neither true nor false; use sslmode");
    }
    if (systemRoots && mode != null && mode != SslMode.VERIFY_FULL) {
      throw parts.wrong(
          "has sslrootcert=system, which proves nothing with a weaker sslmode; use verify-full");
    }
    boolean required = "1".equals(parts.value("requiressl")) || ssl.matches("true|1");
    SslMode given = requireNonNullElse(mode, systemRoots ? SslMode.VERIFY_FULL : SslMode.PREFER);
    return required && given != SslMode.DISABLE && given.compareTo(SslMode.REQUIRE) < 0
        ? SslMode.REQUIRE
        : given;
  }

  private static Map<String, Object> timeouts(UrlParts parts) {
    String text = parts.value("connect_timeout");
    if (text == null) {
      return Map.of();
    }
    if (!text.matches("-?\\d{1,9}")) {
      throw parts.wrong("has a connect_timeout that is no whole number of seconds");
    }
    // Zero or less is for ever.
    long seconds = Long.parseLong(text);
    return Map.of(
        "timeouts",
        Map.of(
            "connectMs",
            1_000 * (seconds > 0 ? Math.min(seconds, MAX_CONNECT_SECONDS) : MAX_CONNECT_SECONDS)));
  }

  /** The files that its pool reads at each connect. */
  public List<String> secretFiles() {
    BackendConfig first = backends.get(0);
    return Stream.concat(
            Stream.ofNullable(first.sslCertFile()), Stream.ofNullable(first.sslKeyFile()))
        .toList();
  }

  public PoolConfig toPool() {
    return toPool(null);
  }

  /** {@code rootCert} is the text of {@link #rootCertFile}. */
  public PoolConfig toPool(@Nullable String rootCert) {
    Map<String, Object> pool = new HashMap<>(settings);
    pool.put("database", database);
    pool.put("users", List.of(user));
    pool.put(
        "backends",
        backends.stream()
            .map(backend -> ((ObjectNode) Documents.tree(backend)).put("sslRootCert", rootCert))
            .toList());
    return Documents.convert(pool, PoolConfig.class);
  }
}
