package dev.pgquiver.core.session;

import dev.pgquiver.core.state.FollowUp;
import dev.pgquiver.core.state.Reported;

/**
 * What a session tells its pool. Unlike a {@link Command}, it is carried out before the bytes so
 * far are flushed, since neither the client nor PostgreSQL may get ahead of it.
 */
public sealed interface PoolCommand {
  /** PostgreSQL reports this under the session's startup settings. */
  record NoteGreeting(Reported greeting) implements PoolCommand {}

  /** Whether the follow-up came after a statement with this {@code Sql.opening}. */
  record NoteFollowUp(FollowUp followUp, long opening, boolean came) implements PoolCommand {}

  /** The pool and its edges must stop using the replies recorded so far. */
  record DoubtReplies() implements PoolCommand {}

  /** A transaction has changed the settings with which new sessions start. */
  record NoteDefaultsChanged(int shard) implements PoolCommand {}

  /** DDL is about to be committed. The catalog is in doubt until that has ended and been read. */
  record StartCatalogChange(int shard) implements PoolCommand {}

  record EndCatalogChange(boolean mayHaveCommitted) implements PoolCommand {}

  /** Asks whether the session's login owns the database. It gets a {@link PoolAnswer.Owner}. */
  record AskOwner(int shard, String database) implements PoolCommand {}

  /** All pools close their free connections to the database, and open none until the drain ends. */
  record DrainDatabase(int shard, String database) implements PoolCommand {}

  record EndDatabaseDrains() implements PoolCommand {}

  /** A database has been dropped or renamed, so what was learnt under its name is void. */
  record NoteDatabaseReplaced(int shard, String database) implements PoolCommand {}

  /** From now on, notifications from this PostgreSQL process carry the session's pid. */
  record StartNotifying(int serverPid, int sessionPid) implements PoolCommand {}

  record StopNotifying(int serverPid) implements PoolCommand {}

  /** Asks the other appliances for a session. It gets a {@link PoolAnswer.Session}. */
  record FindSession(int shard, int pid) implements PoolCommand {}

  /** Cancels the query of the session with this pid, or ends that session. */
  record SignalSession(int pid, boolean terminates) implements PoolCommand {}
}
