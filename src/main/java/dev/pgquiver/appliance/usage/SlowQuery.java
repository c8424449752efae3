package dev.pgquiver.appliance.usage;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A statement, or a batch of them, whose wait and time on the server came to its pool's {@code
 * log.slowMs}. A server tells only when a whole batch has ended.
 *
 * @param time when it ended
 * @param statements how many it had, besides those that begin or end a transaction
 * @param keys those of its statements in Usage, each once
 */
@JsonIgnoreProperties(value = "statement", allowGetters = true)
public record SlowQuery(
    Instant time,
    String pool,
    String user,
    String applicationName,
    long sessionId,
    @Nullable String edgeName,
    int statements,
    List<String> keys,
    double waitMs,
    double serverMs,
    @Nullable String errorCode,
    @Nullable String traceId) {
  public static final int MAX_KEYS = 5;

  /** Null if its text is not known, or hidden. */
  @JsonProperty
  public @Nullable String statement() {
    if (keys.isEmpty() || HiddenKeys.isHidden(keys.get(0))) {
      return null;
    }
    return (statements > 1 ? "a batch of " + statements + ": " : "") + String.join("; ", keys);
  }

  public SlowQuery withoutText(HiddenKeys hidden) {
    return new SlowQuery(
        time,
        pool,
        user,
        applicationName,
        sessionId,
        edgeName,
        statements,
        keys.stream().map(hidden::hide).toList(),
        waitMs,
        serverMs,
        errorCode,
        traceId);
  }
}
