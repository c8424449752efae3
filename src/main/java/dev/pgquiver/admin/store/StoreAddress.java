package dev.pgquiver.admin.store;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.config.BackendConfig;
import dev.pgquiver.core.config.DatabaseUrl;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.Refusal;
import dev.pgquiver.core.config.Spelling;
import java.io.IOException;
import java.net.URL;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import javax.sql.DataSource;
import org.h2.jdbcx.JdbcDataSource;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGProperty;
import org.postgresql.ds.PGSimpleDataSource;
import org.postgresql.ssl.DefaultJavaSSLFactory;
import org.springframework.core.NestedExceptionUtils;

/**
 * Where the store is.
 *
 * @param shared whether it is PostgreSQL, which a fleet shares, and not H2
 * @param name for messages, so it holds no password
 */
public record StoreAddress(DataSource source, boolean shared, String name) {
  public static final String URL = "PGQUIVER_STORE_URL";

  /** Keeps the tables apart from an application's in the same database. */
  static final String SCHEMA = "pgquiver";

  private static final int CONNECT_SECONDS = 2;
  private static final int REPLY_SECONDS = 20;

  /** H2 otherwise acknowledges a commit before writing it. */
  public static StoreAddress inDirectory(Path directory) {
    return h2(directory, ";WRITE_DELAY=0");
  }

  static StoreAddress readOnly(Path directory) {
    return h2(directory, ";ACCESS_MODE_DATA=r");
  }

  private static StoreAddress h2(Path directory, String options) {
    JdbcDataSource source = new JdbcDataSource();
    source.setURL(
        "jdbc:h2:file:"
            + directory.resolve("pgquiver")
            + ";DB_CLOSE_ON_EXIT=FALSE;TRACE_LEVEL_FILE=0;CACHE_SIZE=2048"
            + options);
    source.setUser("sa");
    return new StoreAddress(source, false, "the store in " + directory);
  }

  /** Of several hosts, the one that is the primary is used. */
  public static StoreAddress ofUrl(String text) {
    DatabaseUrl url = DatabaseUrl.parse(URL, text);
    if (url.user().name().isEmpty()) {
      throw new InvalidConfig(
          URL, "names no user; it must look like postgres://user:password@host:5432/database");
    }
    List<BackendConfig> hosts = url.backends();
    PGSimpleDataSource source = new PGSimpleDataSource();
    source.setServerNames(
        hosts.stream()
            .map(host -> host.address().replaceFirst(":\\d+$", ""))
            .toArray(String[]::new));
    source.setPortNumbers(hosts.stream().mapToInt(BackendConfig::port).toArray());
    source.setDatabaseName(url.database());
    source.setUser(url.user().name());
    source.setPassword(url.user().password());
    source.setTargetServerType("primary");
    source.setHostRecheckSeconds(0);
    source.setCurrentSchema(SCHEMA);
    source.setApplicationName("pgquiver store");
    source.setConnectTimeout(CONNECT_SECONDS);
    source.setLoginTimeout((hosts.size() + 2) * CONNECT_SECONDS);
    source.setSocketTimeout(REPLY_SECONDS);
    source.setLogServerErrorDetail(false);
    secure(source, hosts.get(0), url.rootCertFile());
    return new StoreAddress(
        source,
        true,
        "the store at " + hosts.stream().map(BackendConfig::address).collect(joining(", ")));
  }

  private static void secure(
      PGSimpleDataSource source, BackendConfig host, @Nullable String roots) {
    BackendConfig.SslMode mode = host.sslMode();
    // As in libpq, "require" verifies the chain if a root certificate is given.
    mode =
        mode == BackendConfig.SslMode.REQUIRE && roots != null
            ? BackendConfig.SslMode.VERIFY_CA
            : mode;
    source.setSslMode(mode.name().toLowerCase(Locale.ROOT).replace('_', '-'));
    source.setSslRootCert(roots);
    source.setSslCert(host.sslCertFile());
    source.setSslKey(host.sslKeyFile());
    source.setOptions(host.options());
    if (roots == null && mode.compareTo(BackendConfig.SslMode.VERIFY_CA) >= 0) {
      source.setSslfactory(DefaultJavaSSLFactory.class.getName());
    }
    if (host.channelBinding() != null) {
      source.setProperty(PGProperty.CHANNEL_BINDING, Spelling.of(host.channelBinding()));
    }
  }

  /** The refusal for a failure to read or write it. */
  Refusal unavailable(Throwable failure) {
    Throwable root = NestedExceptionUtils.getMostSpecificCause(failure);
    // H2's own messages quote statements and their values.
    String cause =
        root.getMessage() != null && (shared || root instanceof IOException)
            ? root.getMessage().lines().findFirst().orElse("").replaceFirst("\\.$", "")
            : root.getClass().getSimpleName();
    return new Refusal(
        Refusal.Kind.UNAVAILABLE,
        name
            + " has failed ("
            + cause
            + "); pools keep serving as they are. "
            + (shared ? "Check that it runs, and " + URL : "Check the disk's free space")
            + ", then try again");
  }
}
