package dev.pgquiver.pool.backend;

import dev.pgquiver.transport.HostPort;

/** An event that ends what was remembered of logins. Any thread may publish one. */
public sealed interface Invalidation {
  /**
   * A server was reloaded, restarted or promoted, has new defaults, has become a pool's primary, or
   * is no longer watched.
   */
  record ServerChanged(HostPort server) implements Invalidation {}

  /** Roles have been granted or revoked on a server, so SET ROLE may get another answer. */
  record RolesChanged(HostPort server) implements Invalidation {}

  /** A pool's logins are refused, or greeted otherwise than before. */
  record LoginsChanged(String pool) implements Invalidation {}

  /** A pool's database has gone down, or is back. */
  record OutageChanged(String pool) implements Invalidation {}
}
