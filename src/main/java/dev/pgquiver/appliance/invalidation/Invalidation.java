package dev.pgquiver.appliance.invalidation;

import dev.pgquiver.transport.HostPort;

/** Says that something which the appliance or its edges remember may no longer be true. */
public record Invalidation(Cause cause, Scope scope) {
  public enum Cause {
    /** A session has committed DDL. */
    SCHEMA_CHANGED,
    /** A session has dropped or renamed a database, so its name may now mean another. */
    DATABASE_REPLACED,
    /** A session has changed the settings with which new sessions start. */
    DEFAULTS_CHANGED,
    /**
     * An early reply has proved wrong, or DDL has run in a session that cannot wait for
     * subscribers.
     */
    REPLIES_IN_DOUBT,
    /**
     * PostgreSQL was reloaded, restarted or promoted, has new defaults, has become a pool's
     * primary, or is no longer watched.
     */
    SERVER_CHANGED,
    /** Roles have been granted or revoked, so SET ROLE may get another answer. */
    ROLES_CHANGED,
    /** A pool's logins are refused, or greeted otherwise than before. */
    LOGINS_CHANGED,
    /** A pool's database has gone down, or is back. */
    OUTAGE_CHANGED,

    /** An operator has changed or removed pools, or the console's accounts. */
    POOLS_RECONFIGURED,

    /** An operator has changed a user, a password, an access rule or an option that edges keep. */
    USERS_RECONFIGURED,
    /** A rule has come or gone. */
    RULES_CHANGED;

    /** Each appliance notices the other causes by itself. */
    boolean isSeenByOneAppliance() {
      return this == SCHEMA_CHANGED
          || this == DATABASE_REPLACED
          || this == DEFAULTS_CHANGED
          || this == REPLIES_IN_DOUBT;
    }

    public Invalidation onServer(HostPort address) {
      return new Invalidation(this, new Scope.OfServer(address));
    }

    public Invalidation inPool(String name) {
      return new Invalidation(this, new Scope.OfPools(name));
    }
  }
}
