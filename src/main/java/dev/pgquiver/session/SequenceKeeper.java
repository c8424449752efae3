package dev.pgquiver.session;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.catalog.Catalog;
import dev.pgquiver.config.PoolConfig;
import dev.pgquiver.protocol.Backend;
import dev.pgquiver.sql.Effect;
import dev.pgquiver.sql.Effects;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.sql.Step;
import dev.pgquiver.state.Precaution;
import dev.pgquiver.state.Sequel;
import dev.pgquiver.state.ServerState;
import dev.pgquiver.state.SessionState;

/**
 * Keeps lastval() and currval() true. Their values cannot be moved to another server, so the server
 * stays for a moment after a statement that such a call usually follows. A server that has other
 * values than the session's is made to forget them, so that the call fails rather than lies.
 */
final class SequenceKeeper {
  /** How long a server waits for the call. */
  private static final long HOLD_NANOS = SECONDS.toNanos(1);

  private final SessionState session;
  private final PoolKnowledge pool;

  /** How the last statement began, once the session may have used a sequence. */
  private long previous;

  private boolean readingExpected;
  private long previousAt;

  SequenceKeeper(SessionState session, PoolKnowledge pool) {
    this.session = session;
    this.pool = pool;
  }

  /**
   * Call it before a statement is sent. Returns whether the server must first forget its values.
   *
   * @param mayForget whether anything can go ahead of this statement
   */
  boolean note(
      Sql sql, Effects effects, Catalog catalog, Transaction transaction, boolean mayForget) {

    if (sql.runs().mentions().length == 0 && !effects.has(Effect.OPAQUE)) {
      return false;
    }
    boolean reads = effects.has(Effect.READS_SEQUENCES);
    if (reads) {
      pool.noteNeeded(Precaution.FORGET_SEQUENCES);
    }
    if (previous != 0 && (reads || readingExpected)) {
      pool.noteFollowed(Sequel.LAST_VALUE, previous, reads);
    }
    boolean mayAdvance =
        sql.runs().writes()
            || sql.has(Step.Kind.EXECUTE)
            || effects.has(Effect.OPAQUE)
            || !catalog.onlyReads(sql);
    previous = mayAdvance || session.sequenceMark() != null ? sql.opening() : 0;
    previousAt = transaction.now;
    readingExpected = previous != 0 && pool.precedes(Sequel.LAST_VALUE, previous);
    ServerState server = transaction.server.state();
    boolean foreign = server.hasSequencesOtherThan(session.sequenceMark());
    // Under a pipeline, the statement would have to wait until it is known whether a block is open.
    boolean forgets =
        foreign
            && mayForget
            && (reads
                || (mayAdvance
                    && (readingExpected
                        || (!transaction.due.awaitsReady() && isWanted(transaction)))));
    if (mayAdvance && transaction.status != Backend.FAILED) {
      server.noteSequences(session.newSequenceMark());
    } else if (forgets) {
      server.noteSequences(null);
    }
    return forgets;
  }

  private boolean isWanted(Transaction transaction) {
    return session.isPinned()
        || transaction.policy.mode() == PoolConfig.Mode.SESSION
        || pool.takes(Precaution.FORGET_SEQUENCES);
  }

  /** Whether the server should stay with the session for now. */
  boolean needs(ServerState server, long now) {
    return readingExpected
        && now - previousAt < HOLD_NANOS
        && server.hasSequencesOf(session.sequenceMark());
  }

  /** The transaction has ended, and the wait for the call starts now. */
  void restartWait(long now) {
    previousAt = now;
  }
}
