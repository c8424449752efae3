package dev.pgquiver.config;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import org.jspecify.annotations.Nullable;

/**
 * One PostgreSQL server.
 *
 * @param database overrides the pool's, for shards that are databases of one server
 * @param sslRootCert the certificates to trust, as PEM text; the JVM's own if absent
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
    @Nullable String sslRootCert) {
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

  /** Whether a connection to the one is as good as a connection to the other. */
  public boolean sameServer(BackendConfig other) {
    return withRole(other.role).equals(other);
  }

  public BackendConfig withRole(Role newRole) {
    return new BackendConfig(name, host, port, newRole, shard, database, sslMode, sslRootCert);
  }

  public String address() {
    return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
  }
}
