package dev.pgquiver.config;

import com.fasterxml.jackson.annotation.JsonInclude;
import org.jspecify.annotations.Nullable;

/**
 * Someone who may log in to a pool. Absent limits are the pool's.
 *
 * @param password plain text, or a SCRAM or MD5 verifier
 * @param serverUser the listed user as whom this one's server connections log in
 * @param login false for a user who exists only to log in to servers
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record UserConfig(
    String name,
    @Nullable String password,
    @Nullable Integer size,
    @Nullable Integer maxClients,
    @Nullable Integer maxServerConnections,
    PoolConfig.@Nullable Mode mode,
    @Nullable String serverUser,
    @Nullable Boolean login) {
  public UserConfig {
    name = Defaults.or(name, "");
  }

  public static UserConfig of(String name, @Nullable String password) {
    return new UserConfig(name, password, null, null, null, null, null, null);
  }

  public UserConfig withPassword(@Nullable String newPassword) {
    return new UserConfig(
        name, newPassword, size, maxClients, maxServerConnections, mode, serverUser, login);
  }

  public boolean mayLogIn() {
    return login == null || login;
  }

  @Override
  public String toString() {
    return name;
  }
}
