package dev.pgquiver.appliance.invalidation;

import dev.pgquiver.transport.HostPort;
import java.util.Set;

/** The pools that an {@link Invalidation} concerns. */
public sealed interface Scope {
  /** Whether it takes in the database that a pool reaches on this PostgreSQL server. */
  boolean covers(String pool, HostPort server, String database);

  /** Every pool with a backend on one PostgreSQL server. */
  record OfServer(HostPort address) implements Scope {
    @Override
    public boolean covers(String pool, HostPort server, String database) {
      return address.equals(server);
    }
  }

  /** Every pool that reaches one database, whatever the pool calls it. */
  record OfDatabase(HostPort address, String name) implements Scope {
    @Override
    public boolean covers(String pool, HostPort server, String database) {
      return address.equals(server) && name.equals(database);
    }
  }

  /** The pools of these names. */
  record OfPools(Set<String> names) implements Scope {
    public OfPools(String name) {
      this(Set.of(name));
    }

    @Override
    public boolean covers(String pool, HostPort server, String database) {
      return names.contains(pool);
    }
  }
}
