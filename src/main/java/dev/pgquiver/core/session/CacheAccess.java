package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.readcache.ReadMap;
import dev.pgquiver.core.readcache.Stamp;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.Settings;
import org.jspecify.annotations.Nullable;

/** A session's way to the feeds of its database. No method waits or calls back. */
public interface CacheAccess {
  /** For a client that has no cache. */
  CacheAccess NONE = new CacheAccess() {};

  /** Whether its own pool has a cache. */
  default boolean isOn() {
    return false;
  }

  /**
   * Writes a Mark for each pool with a cache on its database, as a commit here can concern any.
   *
   * @param ofDdl whether the mark's barrier must look at the catalog too
   */
  default void mark(Outlet out, boolean ofDdl) {}

  /** As {@link Terms#defaults}, for a session with these settings. */
  default String defaults(Settings settings) {
    return "";
  }

  /** Whether a rule denies this session something that others may read. */
  default boolean isBarred() {
    return false;
  }

  /** Whether that may be so for a session that differs only in its application's name. */
  default boolean barsLikeSessions() {
    return false;
  }

  default ReadMap.Verdict verdictOn(Sql sql) {
    return ReadMap.Verdict.UNKNOWN;
  }

  /** Null unless the result that this server is about to give may be kept. */
  default @Nullable Stamp stamp(Sql sql, ServerState server, long now) {
    return null;
  }
}
