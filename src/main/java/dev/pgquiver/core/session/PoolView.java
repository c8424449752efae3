package dev.pgquiver.core.session;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.state.FollowUp;
import dev.pgquiver.core.state.SharedTexts;
import org.jspecify.annotations.Nullable;

/** What a session may ask its pool. No method waits or calls back. */
public interface PoolView {
  /** Whether a transaction that started now would wait for those of other clients. */
  boolean isExhausted();

  /** Whether the database is known to be down, so that no ping may pass for a sign of life. */
  boolean isDown();

  /** The idle_session_timeout of a session that sets none. */
  long idleLimitMs();

  /** Whether any session listens through the shared listener. */
  boolean hasListeners();

  /** Whether the follow-up usually comes after a statement with this {@code Sql.opening}. */
  boolean precedes(FollowUp followUp, long opening);

  Catalog catalog(int shard);

  /** Whether a catalog is about to come that a transaction had better wait for. */
  boolean awaitsCatalog();

  /** Whether the catalog has been checked since the last DDL through a pool. */
  boolean isCatalogFresh(int shard);

  ReplyCache replyCache();

  CacheAccess readCache();

  /** It is {@link RuleAccess#NONE} unless a rule may concern the session. */
  RuleAccess rules();

  /** As {@link SessionView#cacheKey}. */
  Object cacheKey();

  /** Equal for the sessions that share server connections. */
  Object loginKey();

  SharedTexts texts();

  /** The pid of the session that has this one, or was told it by a connection it has left; or 0. */
  int sessionOf(int pid, int shard);

  /** The server login of the session with this pid, if there is one on this shard's server. */
  @Nullable String loginOf(int pid, int shard);

  /** Whether this may be the pid of a session on another appliance. */
  boolean mayBeElsewhere(int pid);
}
