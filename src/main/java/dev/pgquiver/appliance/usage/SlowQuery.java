package dev.pgquiver.appliance.usage;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * A statement whose wait and time on the server came to its pool's {@code log.slowMs}.
 *
 * @param time when it ended
 * @param statement without its values
 */
public record SlowQuery(
    Instant time,
    String pool,
    String user,
    String applicationName,
    long sessionId,
    @Nullable String edgeName,
    @Nullable String statement,
    double waitMs,
    double serverMs,
    @Nullable String errorCode,
    @Nullable String traceId) {
  public SlowQuery withoutText() {
    return new SlowQuery(
        time,
        pool,
        user,
        applicationName,
        sessionId,
        edgeName,
        null,
        waitMs,
        serverMs,
        errorCode,
        traceId);
  }
}
