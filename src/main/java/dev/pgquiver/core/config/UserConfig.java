package dev.pgquiver.core.config;

import com.fasterxml.jackson.annotation.JsonInclude;
import org.jspecify.annotations.Nullable;

/**
 * Someone who may log in to a pool. Absent limits are the pool's.
 *
 * @param password plain text, or a SCRAM or MD5 verifier
 * @param previousPassword admits clients too, and is tried on a server that refuses the other
 * @param serverPasswordFile holds the password for servers, and is read at each connect
 * @param serverUser the listed user as whom this one's server connections log in
 * @param login false for a user who exists only to log in to servers
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record UserConfig(
    String name,
    @Nullable String password,
    @Nullable String previousPassword,
    @Nullable String serverPasswordFile,
    @Nullable Integer size,
    @Nullable Integer minSize,
    @Nullable Integer maxClients,
    @Nullable Integer maxServerConnections,
    PoolConfig.@Nullable Mode mode,
    @Nullable String serverUser,
    @Nullable Boolean login,
    @Nullable Boolean disabled,
    @Nullable OwnTimeouts timeouts) {
  /** Those of {@link Timeouts} that concern a client. */
  @JsonInclude(JsonInclude.Include.NON_NULL)
  public record OwnTimeouts(
      @Nullable Long waitMs,
      @Nullable Long queryMs,
      @Nullable Long idleInTransactionMs,
      @Nullable Long transactionMs,
      @Nullable Long clientIdleMs) {}

  public UserConfig {
    name = Defaults.or(name, "");
  }

  public static UserConfig of(String name, @Nullable String password) {
    return new UserConfig(
        name, password, null, null, null, null, null, null, null, null, null, null, null);
  }

  public UserConfig withPasswords(@Nullable String current, @Nullable String previous) {
    return new UserConfig(
        name,
        current,
        previous,
        serverPasswordFile,
        size,
        minSize,
        maxClients,
        maxServerConnections,
        mode,
        serverUser,
        login,
        disabled,
        timeouts);
  }

  public boolean mayLogIn() {
    return login == null || login;
  }

  public boolean turnedAway() {
    return disabled != null && disabled;
  }

  @Override
  public String toString() {
    return name;
  }
}
