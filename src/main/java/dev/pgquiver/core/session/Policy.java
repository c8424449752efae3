package dev.pgquiver.core.session;

import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.routing.Lookahead;
import dev.pgquiver.core.sql.Sql;
import org.jspecify.annotations.Nullable;

/**
 * The terms on which a pool serves one session, until its configuration next changes.
 *
 * @param mode the user's own, or else the pool's, like {@code timeouts}
 * @param routes whether transactions can go to different backends by what they hold
 * @param login the user as whom its servers are logged in
 * @param dismissal why the session must end after its transaction, if it must
 */
public record Policy(
    PoolConfig config,
    PoolConfig.Mode mode,
    Timeouts timeouts,
    boolean sharded,
    boolean routes,
    String login,
    @Nullable String dismissal,
    Departure departure) {

  /** Whether the session should leave this appliance or connection, which an edge can arrange. */
  public enum Departure {
    NONE,
    IF_ABLE,
    REQUIRED
  }

  public static Policy of(
      PoolConfig config,
      PoolConfig.Mode mode,
      Timeouts timeouts,
      String login,
      @Nullable String dismissal,
      Departure departure) {
    boolean sharded = config.shardCount() > 1;
    boolean routes =
        sharded
            || config.readRouting() != PoolConfig.ReadRouting.PRIMARY
            || config.serverRole() != PoolConfig.ServerRole.AUTO;
    return new Policy(config, mode, timeouts, sharded, routes, login, dismissal, departure);
  }

  boolean answersBegin() {
    return config.earlyBegin() && mode != PoolConfig.Mode.STATEMENT;
  }

  /** Shards number their types apart, and need not have the same tables. */
  boolean sharesDescriptions() {
    return config.earlyAnswers() && !sharded;
  }

  /** How much of a Query or Parse is read before anything is decided. */
  int textLimit() {
    return sharded ? Lookahead.MAX_SHARDED_TEXT : Sql.MAX_TEXT;
  }
}
