package dev.pgquiver.core.config;

import org.jspecify.annotations.Nullable;

/** A pool's time limits, in milliseconds. Zero switches one off, where that is allowed. */
public record Timeouts(
    Long waitMs,
    Long queryMs,
    Long idleInTransactionMs,
    Long transactionMs,
    Long connectMs,
    Long serverIdleMs,
    Long serverLifetimeMs,
    Long reserveAfterMs,
    Long healthCheckMs,
    Long clientIdleMs,
    Long sleepAfterMs) {
  @SuppressWarnings("NullAway") // Null stands for a field that was left out.
  public static final Timeouts DEFAULT =
      new Timeouts(null, null, null, null, null, null, null, null, null, null, null);

  public Timeouts {
    waitMs = Defaults.or(waitMs, 30_000L);
    queryMs = Defaults.or(queryMs, 0L);
    idleInTransactionMs = Defaults.or(idleInTransactionMs, 600_000L);
    transactionMs = Defaults.or(transactionMs, 0L);
    connectMs = Defaults.or(connectMs, 5_000L);
    serverIdleMs = Defaults.or(serverIdleMs, 600_000L);
    serverLifetimeMs = Defaults.or(serverLifetimeMs, 3_600_000L);
    reserveAfterMs = Defaults.or(reserveAfterMs, 5_000L);
    healthCheckMs = Defaults.or(healthCheckMs, 1_000L);
    clientIdleMs = Defaults.or(clientIdleMs, 0L);
    sleepAfterMs = Defaults.or(sleepAfterMs, 0L);
  }

  /** These, where a user has none of its own. */
  public Timeouts under(UserConfig.@Nullable OwnTimeouts own) {
    return own == null
        ? this
        : new Timeouts(
            Defaults.or(own.waitMs(), waitMs),
            Defaults.or(own.queryMs(), queryMs),
            Defaults.or(own.idleInTransactionMs(), idleInTransactionMs),
            Defaults.or(own.transactionMs(), transactionMs),
            connectMs,
            serverIdleMs,
            serverLifetimeMs,
            reserveAfterMs,
            healthCheckMs,
            Defaults.or(own.clientIdleMs(), clientIdleMs),
            sleepAfterMs);
  }

  /** Whether a limit is on, and so many nanoseconds are beyond it. */
  public static boolean passed(long limitMs, long nanos) {
    return limitMs > 0 && nanos > limitMs * 1_000_000;
  }

  /** A limit as error messages give it. */
  public static String inWords(long ms) {
    return ms % 1000 == 0 ? ms / 1000 + " s" : ms + " ms";
  }
}
