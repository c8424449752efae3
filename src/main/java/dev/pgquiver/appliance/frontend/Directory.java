package dev.pgquiver.appliance.frontend;

import dev.pgquiver.appliance.invalidation.Scope;
import dev.pgquiver.appliance.pool.Pool;
import dev.pgquiver.core.auth.Credential;
import dev.pgquiver.core.config.AccessRule;
import dev.pgquiver.core.console.ConsoleResult;
import java.net.InetSocketAddress;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Where logins find their pool. */
public interface Directory {
  /** The pool whose users and rules apply to a database name: its own, or the wildcard. */
  @Nullable Pool guardOf(String database);

  /** The pool that serves a database, which is made on first use under a wildcard. */
  @Nullable Pool poolOf(String database);

  /**
   * The name of the pool that serves physical replication, which belongs to no database, for this
   * user.
   */
  String replicationPool(String database, String user);

  Collection<Pool> pools();

  /** Those with a cache. It is another list after each change of the configuration. */
  List<Pool> cachedPools();

  default List<Pool> poolsIn(Scope scope) {
    return pools().stream().filter(pool -> pool.isIn(scope)).toList();
  }

  @Nullable Credential consoleUser(String name);

  List<AccessRule> consoleAccess();

  /** Runs one console command. It may block, and throws {@link PgException} to refuse. */
  ConsoleResult console(String user, InetSocketAddress address, String command);
}
