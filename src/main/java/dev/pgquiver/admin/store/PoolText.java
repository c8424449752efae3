package dev.pgquiver.admin.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.core.auth.Crypto;
import dev.pgquiver.core.config.Config;
import dev.pgquiver.core.config.PoolConfig;
import java.util.HexFormat;
import java.util.Map;

/**
 * The length and digest of a pool's JSON, worked out once for each pool that an edit leaves alone.
 */
public record PoolText(int length, String digest) {
  private static final com.github.benmanes.caffeine.cache.LoadingCache<PoolConfig, PoolText> KNOWN =
      Caffeine.newBuilder().weakKeys().build(PoolText::measure);

  private static PoolText measure(PoolConfig pool) {
    String json = Store.json(pool);
    return new PoolText(
        json.length(), HexFormat.of().formatHex(Crypto.sha256(json.getBytes(UTF_8))));
  }

  static PoolText of(PoolConfig pool) {
    return KNOWN.get(pool);
  }

  /** That of the whole configuration, less the pools' names. */
  public static long lengthOf(Config config) {
    return Store.json(config.withPools(Map.of())).length()
        + config.pools().values().stream().mapToLong(pool -> of(pool).length).sum();
  }
}
