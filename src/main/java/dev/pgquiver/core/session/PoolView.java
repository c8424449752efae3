package dev.pgquiver.core.session;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.state.FollowUp;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.SharedTexts;
import dev.pgquiver.core.state.StatementCache;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What a session can learn from its pool, and must tell it. No method waits or calls back. */
public interface PoolView {
  /** Whether a transaction that started now would wait for those of other clients. */
  boolean isExhausted();

  /** Whether the database is known to be down, so that no ping may pass for a sign of life. */
  boolean isDown();

  /** Whether a server accepted this statement when it was last prepared. */
  boolean knows(StatementCache.Key statement);

  void notePrepared(StatementCache.Key statement, boolean accepted);

  /** A server reports this under the session's startup settings. */
  void noteGreeting(Reported greeting);

  /** A transaction has changed the settings with which new sessions start. */
  void noteDefaultsChanged(int shard);

  ReplyCache replyCache();

  /** As {@link SessionView#owner}. */
  Object owner();

  Catalog catalog(int shard);

  /** Whether a catalog is about to come that a transaction had better wait for. */
  boolean awaitsCatalog();

  /** DDL that is about to be committed. */
  interface Change {
    void end(boolean mayHaveCommitted);
  }

  /** Puts the catalog in doubt until the change has ended, and been read. */
  Change changeEffects(int shard);

  /**
   * Has all pools close their free connections to a database, and open none until the result is
   * run.
   */
  Runnable vacate(int shard, String database);

  /** Asks whether the session's login owns it. The result gives null until that is known. */
  Supplier<@Nullable Boolean> askOwner(int shard, String database);

  /**
   * A database has been dropped or renamed, so its name no longer means what was learnt under it.
   */
  void noteReplaced(int shard, String database);

  /** Whether the follow-up usually comes after a statement with this {@code Sql.opening}. */
  boolean precedes(FollowUp followUp, long opening);

  void noteFollowed(FollowUp followUp, long opening, boolean came);

  /** Whether the catalog has been checked since the last DDL through a pool. */
  boolean isCatalogFresh(int shard);

  /** Stops the pool and its edges from using the replies recorded so far. It waits for nobody. */
  void doubtReplies();

  /** The idle_session_timeout of a session that sets none. */
  long idleLimitMs();

  /** Whether any session listens through the shared listener. */
  boolean hasListeners();

  /** Until it is forgotten, notifications from this server process carry the session's pid. */
  void noteNotifier(int serverPid, int sessionPid);

  void forgetNotifier(int serverPid);

  /**
   * The pid of the session that has this one, or was told it by a server that it has left; or 0.
   */
  int sessionOf(int pid, int shard);

  /** The server login of the session with this pid, if there is one on this shard's server. */
  @Nullable String loginOf(int pid, int shard);

  /** Cancels that session's query, or ends it, in a moment. */
  void signal(int pid, boolean terminates);

  SharedTexts texts();
}
