package dev.pgquiver.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.net.URLDecoder;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The parts of a {@code postgres://} URL that make a pool. */
public record DatabaseUrl(String database, UserConfig user, BackendConfig backend) {
  private static final Pattern FORM =
      Pattern.compile(
          "postgres(?:ql)?://([^:/]+?)(?::(.*))?@(\\[[^]]+]|[^:/?@]+)(?::(\\d{1,5}))?(?:/([^?]*))?(?:\\?(.*))?");
  private static final Pattern SSL_MODE = Pattern.compile("(?:^|&)sslmode=([^&]*)");

  /** A refusal never quotes the URL, which holds a password. */
  public static DatabaseUrl parse(String field, String url) {
    Matcher parts = FORM.matcher(url.strip());
    if (!parts.matches()) {
      throw new InvalidConfig(field, "must look like postgres://user:password@host:5432/database");
    }
    try {
      Matcher mode = SSL_MODE.matcher(requireNonNullElse(parts.group(6), ""));
      BackendConfig.SslMode sslMode =
          Spelling.read(BackendConfig.SslMode.class, mode.find() ? mode.group(1) : "prefer");
      String user = decode(parts.group(1));
      String database = decode(requireNonNullElse(parts.group(5), ""));
      int port = Integer.parseInt(requireNonNullElse(parts.group(4), "5432"));
      return new DatabaseUrl(
          database.isEmpty() ? user : database,
          UserConfig.of(user, parts.group(2) == null ? null : decode(parts.group(2))),
          new BackendConfig(
              "main",
              parts.group(3).replaceAll("[\\[\\]]", ""),
              port,
              BackendConfig.Role.PRIMARY,
              0,
              null,
              sslMode,
              null));
    } catch (IllegalArgumentException wrong) {
      throw new InvalidConfig(
          field, "has an unknown sslmode or a stray percent sign; write a percent sign as %25");
    }
  }

  private static String decode(String part) {
    return URLDecoder.decode(part.replace("+", "%2B"), UTF_8);
  }

  public PoolConfig toPool() {
    return Documents.convert(
        Map.of("database", database, "backends", List.of(backend), "users", List.of(user)),
        PoolConfig.class);
  }
}
