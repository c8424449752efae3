package dev.pgquiver.session;

import dev.pgquiver.state.Reported;
import dev.pgquiver.state.StatementCache;

/** What a pool has learnt from all the sessions of one login. No method waits or calls back. */
public interface PoolKnowledge {
  /** Whether a transaction that started now would wait for those of other clients. */
  boolean isExhausted();

  /** Whether a server accepted this statement when it was last prepared. */
  boolean knows(StatementCache.Key statement);

  void notePrepared(StatementCache.Key statement, boolean accepted);

  /** A server reports this under the session's startup settings. */
  void noteGreeting(Reported greeting);

  /** A server's defaults are not those that the session was greeted with. */
  void noteOtherDefaults();

  /** Whether a call of this stored function must be followed by an inspection. */
  boolean suspects(String function);

  void noteCall(String function, boolean leftState);

  void noteRedefined(String function);

  /** Whether any client has used lastval or currval. */
  boolean readsSequences();

  void noteReadsSequences();
}
