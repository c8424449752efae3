package dev.pgquiver.core.config;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonInclude;
import java.time.Instant;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Denies or limits, in one pool, what meets all the conditions that it has.
 *
 * @param statement a key of Usage
 * @param author who has made it; the appliance fills that in
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
@JsonIgnoreProperties({
  "name", "pool", "matched", "servers", "waiting", "silent"
}) // So that a reply can be sent back as it is.
public record Rule(
    @Nullable String statement,
    @Nullable String applicationName,
    @Nullable String user,
    @Nullable Action action,
    @Nullable Integer maxServers,
    @Nullable Instant expiresAt,
    @Nullable String author) {
  public enum Action {
    DENY,
    LIMIT
  }

  public boolean denies() {
    return action == Action.DENY;
  }

  public boolean hasExpired(Instant now) {
    return expiresAt != null && !expiresAt.isAfter(now);
  }

  /** Whether it does the same to the same, perhaps for another time or to another degree. */
  public boolean isLike(Rule other) {
    return action == other.action
        && Objects.equals(statement, other.statement)
        && Objects.equals(applicationName, other.applicationName)
        && Objects.equals(user, other.user);
  }

  public Rule withStatement(@Nullable String key) {
    return new Rule(key, applicationName, user, action, maxServers, expiresAt, author);
  }

  /** What it matches, in words. */
  public String subject() {
    return Stream.of(
            statement == null ? null : "the statement " + statement,
            applicationName == null
                ? null
                : applicationName.isEmpty()
                    ? "unnamed applications"
                    : "application " + applicationName,
            user == null ? null : "user " + user)
        .filter(Objects::nonNull)
        .collect(Collectors.joining(" of "));
  }

  /** Such as "denied" or "limited to 2 servers". */
  public String effect() {
    return maxServers == null ? "denied" : "limited to " + Spelling.some(maxServers, "server");
  }
}
