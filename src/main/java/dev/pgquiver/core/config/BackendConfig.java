package dev.pgquiver.core.config;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import org.jspecify.annotations.Nullable;

/**
 * One PostgreSQL server.
 *
 * @param database overrides the pool's, for shards that are databases of one server
 * @param sslRootCert the certificates to trust, as PEM text; the JVM's own if absent
 * @param sslCertFile with {@code sslKeyFile}, a certificate to show to the server
 * @param channelBinding as libpq's; prefer if absent
 * @param options as libpq's, sent with each login
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record BackendConfig(
    String name,
    String host,
    Integer port,
    Role role,
    Integer shard,
    @Nullable String database,
    SslMode sslMode,
    @Nullable String sslRootCert,
    @Nullable String sslCertFile,
    @Nullable String sslKeyFile,
    @Nullable ChannelBinding channelBinding,
    @Nullable String options) {
  public BackendConfig {
    name = Defaults.or(name, "");
    host = Defaults.or(host, "");
    port = Defaults.or(port, 5432);
    role = Defaults.or(role, Role.PRIMARY);
    shard = Defaults.or(shard, 0);
    sslMode = Defaults.or(sslMode, SslMode.PREFER);
  }

  public enum Role {
    PRIMARY,
    REPLICA,
    AUTO
  }

  /** As libpq's sslmode. */
  public enum SslMode {
    DISABLE,
    ALLOW,
    PREFER,
    REQUIRE,
    @JsonProperty("verify-ca")
    VERIFY_CA,
    @JsonProperty("verify-full")
    VERIFY_FULL
  }

  public enum ChannelBinding {
    DISABLE,
    PREFER,
    REQUIRE
  }

  /** Whether a connection to the one is as good as a connection to the other. */
  public boolean sameServer(BackendConfig other) {
    return withRole(other.role).equals(other);
  }

  public BackendConfig withRole(Role newRole) {
    return with(name, newRole, shard, database);
  }

  public BackendConfig withDatabase(String newDatabase) {
    return with(name, role, shard, newDatabase);
  }

  /** Equal for backends that reach the same server in the same way. */
  public BackendConfig route() {
    return with("", Role.AUTO, 0, null);
  }

  private BackendConfig with(
      String newName, Role newRole, int newShard, @Nullable String newDatabase) {
    return new BackendConfig(
        newName,
        host,
        port,
        newRole,
        newShard,
        newDatabase,
        sslMode,
        sslRootCert,
        sslCertFile,
        sslKeyFile,
        channelBinding,
        options);
  }

  public String address() {
    return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
  }
}
