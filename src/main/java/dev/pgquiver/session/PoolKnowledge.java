package dev.pgquiver.session;

import dev.pgquiver.catalog.Catalog;
import dev.pgquiver.shortcut.Facts;
import dev.pgquiver.state.Reported;
import dev.pgquiver.state.Sequel;
import dev.pgquiver.state.SharedTexts;
import dev.pgquiver.state.StatementCache;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What a session can learn from its pool, and must tell it. No method waits or calls back. */
public interface PoolKnowledge {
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

  Facts facts();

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

  /** Whether this usually follows a statement that opens like that. */
  boolean precedes(Sequel sequel, long opening);

  void noteFollowed(Sequel sequel, long opening, boolean came);

  /** Whether the catalog has been checked since the last DDL through a pool. */
  boolean isCatalogFresh(int shard);

  /** An answer has proved wrong, so nothing that was learnt before is used. It waits for nobody. */
  void doubtFacts();

  /** The idle_session_timeout of a session that sets none. */
  long idleLimitMs();

  /** Whether any session listens through the shared listener. */
  boolean hasListeners();

  /** For now, what this server process notifies comes from this session. */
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
