package dev.pgquiver.core.routing;

import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.Patterns;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.sql.Redaction;
import dev.pgquiver.core.sql.RoutingCommand;
import dev.pgquiver.core.sql.RoutingCommand.Subject;
import dev.pgquiver.core.sql.Sql;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Finds the shard or key that a statement names in a comment. */
public final class ShardComments {
  private ShardComments() {}

  public static @Nullable RoutingCommand in(Sql sql, PoolConfig pool) {
    PoolConfig.Sharding sharding = pool.sharding();
    if (sharding == null || !sharding.hasPatterns()) {
      return sql.hint();
    }
    byte[] start = Arrays.copyOf(sql.text(), Math.min(sql.text().length, searchBytes(sharding)));
    RoutingCommand shard = find(Subject.SHARD, sharding.shardPattern(), start);
    return shard != null ? shard : find(Subject.SHARDING_KEY, sharding.keyPattern(), start);
  }

  /** Whether a text of this length may name its shard where it is not searched. */
  static boolean mayMiss(int length, PoolConfig pool) {
    PoolConfig.Sharding sharding = pool.sharding();
    return sharding == null || !sharding.hasPatterns()
        ? length > Lookahead.MAX_SHARDED_TEXT
        : length > Sql.MAX_TEXT && searchBytes(sharding) > Redaction.MAX_SHOWN;
  }

  private static int searchBytes(PoolConfig.Sharding sharding) {
    return requireNonNullElse(sharding.searchBytes(), PoolConfig.Sharding.USUAL_SEARCH_BYTES);
  }

  private static @Nullable RoutingCommand find(
      Subject subject, @Nullable String pattern, byte[] text) {
    String value = pattern == null ? null : Patterns.find(pattern, text);
    return value == null ? null : new RoutingCommand(subject, value);
  }
}
