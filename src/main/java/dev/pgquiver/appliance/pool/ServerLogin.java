package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.Quota;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.config.UserConfig;

/** A role as which a pool logs in to its servers, and the limits on that role's connections. */
final class ServerLogin {
  final Quota quota = new Quota();
  volatile Credential credential;
  volatile LaneLimits limits;

  /** The idle_session_timeout that its role and database give a new session. */
  volatile long idleLimitMs;

  /** The configuration no longer has it, so its connections close as they come free. */
  volatile boolean retired;

  /** Whether {@code minSize} connections are opened for it. */
  volatile boolean keptWarm;

  ServerLogin(Credential credential, PoolConfig config) {
    this.credential = credential;
    this.limits = limitsOf(credential, config);
    configure(config);
  }

  void configure(PoolConfig config) {
    UserConfig user = config.user(credential.user());
    limits = limitsOf(credential, config);
    quota.setLimit(
        user != null && user.maxServerConnections() != null
            ? user.maxServerConnections()
            : Integer.MAX_VALUE);
  }

  private static LaneLimits limitsOf(Credential credential, PoolConfig config) {
    UserConfig user = config.user(credential.user());
    int size = user != null && user.size() != null ? user.size() : config.size();
    return new LaneLimits(
        size,
        user != null && user.minSize() != null ? user.minSize() : config.minSize(),
        config.reserveSize(),
        config.timeouts());
  }
}
