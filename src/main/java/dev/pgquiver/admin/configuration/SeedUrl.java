package dev.pgquiver.admin.configuration;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pgquiver.admin.store.ApplianceProperties;
import dev.pgquiver.admin.store.Snapshot;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.DatabaseUrl;
import dev.pgquiver.core.config.InvalidConfig;
import dev.pgquiver.core.config.PoolConfig;
import java.nio.file.Path;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * PGQUIVER_DATABASE_URL makes a pool, and keeps it up to date until someone changes the
 * configuration.
 */
final class SeedUrl {
  private static final Logger LOG = LoggerFactory.getLogger(SeedUrl.class);
  private static final String NAME = ApplianceProperties.DATABASE_URL;

  private final DatabaseUrl url;
  private @Nullable PoolConfig pool;

  SeedUrl(String text) {
    url = DatabaseUrl.parse(NAME, text);
    if (url.user().name().isEmpty()) {
      throw new InvalidConfig(
          NAME, "names no user; it must look like postgres://user:password@host:5432/database");
    }
  }

  /** The configuration as the URL wants it. */
  Config applyTo(Snapshot now) {
    return now.author().equals(NAME) || now.config().pools().isEmpty()
        ? now.config().withPools(Map.of(url.database(), pool()))
        : now.config();
  }

  String summary() {
    return "Set pool " + url.database();
  }

  /** Once the URL no longer counts, neither do its files and mistakes. */
  private synchronized PoolConfig pool() {
    if (pool == null) {
      url.ignored()
          .forEach(name -> LOG.warn("{} has the parameter {}, which pgquiver ignores", NAME, name));
      pool =
          url.toPool(
              url.rootCertFile() == null
                  ? null
                  : new String(
                      ConfigFile.bytes(Path.of(url.rootCertFile()), "the sslrootcert of " + NAME),
                      UTF_8));
    }
    return pool;
  }
}
