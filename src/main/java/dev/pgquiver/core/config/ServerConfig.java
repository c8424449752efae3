package dev.pgquiver.core.config;

/**
 * One PostgreSQL server, whichever pools use it.
 *
 * @param host as the backends spell it
 * @param maxConnections the budget for all connections to it, the pooler's own included
 */
public record ServerConfig(String host, Integer port, Integer maxConnections) {
  public ServerConfig {
    host = Defaults.or(host, "");
    port = Defaults.or(port, 5432);
    maxConnections = Defaults.or(maxConnections, 0);
  }

  public boolean hosts(BackendConfig backend) {
    return host.equalsIgnoreCase(backend.host()) && port.equals(backend.port());
  }
}
