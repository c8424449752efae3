package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.appliance.pool.PoolUser;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.session.Policy;

/** Makes a session's {@link Policy} from its pool, its user and its connection. */
record Policies(ClientRegistry registry, ClientConnection client, Pool pool, PoolUser user) {
  boolean isCurrent(Policy policy) {
    return policy.config() == pool.config()
        && policy.mode() == user.mode()
        && policy.timeouts() == user.timeouts()
        && policy.departure() == departure()
        && (user.removal() == null || policy.dismissal() != null)
        && policy.login().equals(user.loginPool().credential().user());
  }

  Policy current() {
    PgError removal = user.removal();
    return Policy.of(
        pool.config(),
        user.mode(),
        user.timeouts(),
        user.loginPool().credential().user(),
        removal == null ? null : removal.message(),
        departure());
  }

  private Policy.Departure departure() {
    if (registry.draining) {
      return Policy.Departure.REQUIRED;
    }
    return client.link != null && client.link.isWornOut()
        ? Policy.Departure.IF_ABLE
        : Policy.Departure.NONE;
  }
}
