package dev.pgquiver.core.session;

import static java.util.concurrent.TimeUnit.SECONDS;
import static java.util.stream.Collectors.joining;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.catalog.Reach;
import dev.pgquiver.core.config.PoolConfig;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.sql.Reference;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.core.sql.Step;
import dev.pgquiver.core.state.FollowUp;
import dev.pgquiver.core.state.OwnStatement;
import dev.pgquiver.core.state.ServerState;
import dev.pgquiver.core.state.SessionState;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Keeps lastval() and currval() true. Their values cannot be moved to another server, so a call
 * gives the session's own value or fails as it would in a new session.
 *
 * <p>A server forgets other sessions' values before a statement asks for one. To keep the values
 * that the transaction itself makes, it had better forget before the first write. But that also
 * throws away the numbers that a sequence with a CACHE has handed to it. So where there is such a
 * sequence, it forgets early only for a client that is known to ask. Otherwise the transaction's
 * locks tell at the time of the call whether the value is its own.
 */
final class SequenceKeeper {
  /** How long a session keeps its connection for an expected lastval() or currval(). */
  private static final long HOLD_NANOS = SECONDS.toNanos(1);

  private static final String FORGET = OwnStatement.FORGET_SEQUENCES.sql();

  /** A transaction that has advanced a sequence holds this lock on it to its end. */
  private static final String ADVANCED =
      "EXISTS (SELECT FROM pg_catalog.pg_locks JOIN pg_catalog.pg_sequence ON seqrelid"
          + " OPERATOR(pg_catalog.=) relation WHERE pid OPERATOR(pg_catalog.=)"
          + " pg_catalog.pg_backend_pid() AND mode OPERATOR(pg_catalog.=) 'RowExclusiveLock'%s)";

  /** Whether the transaction has added values of its own to those of others. */
  private enum Mixing {
    NO,
    MAYBE,
    LIKELY
  }

  private final SessionState session;
  private final PoolView pool;
  private final PoolCommands commands;

  /** How the last statement began, once the session may have used a sequence. */
  private long previous;

  private boolean hasAsked;
  private boolean readingExpected;
  private long previousAt;
  private Mixing mixing = Mixing.NO;

  /** Whether the transaction has locked sequences that it has not advanced. */
  private boolean locksMislead;

  SequenceKeeper(SessionState session, PoolView pool, PoolCommands commands) {
    this.commands = commands;
    this.session = session;
    this.pool = pool;
  }

  /** Call it before a statement is sent. Returns the SQL that must go ahead of it, if any. */
  @Nullable String note(Sql sql, Reach reach, Catalog catalog, Transaction transaction) {
    Effects effects = reach.effects();
    boolean opaque = effects.has(Effect.OPAQUE);
    if (sql.runs().mentions().length == 0 && !opaque && !sql.has(Step.Kind.EXECUTE)) {
      return null;
    }
    boolean asks = effects.has(Effect.READS_SEQUENCES);
    boolean mayAdvance = reach.locks() || opaque;
    learn(sql, asks, mayAdvance, transaction.now());
    locksMislead |=
        effects.named(Reference.Kind.READS_SEQUENCE).contains(Reference.LOCKED_SEQUENCES);
    ServerState server = transaction.server.state();
    boolean foreign = server.hasSequencesOtherThan(session.sequenceMark());
    boolean unreadable =
        effects.has(Effect.COMPUTED_SQL) || (opaque && !effects.has(Effect.DYNAMIC));
    String ahead = null;
    if (foreign && asks && !unreadable && mixing != Mixing.NO && !locksMislead) {
      ahead = forgetUnlessOwn(effects);
    } else if (foreign
        && (asks || unreadable || forgetsEarly(reach, mayAdvance, catalog, transaction))) {
      ahead = FORGET;
    }
    // After a prologue, it runs only if that succeeds.
    boolean stays = foreign && (!FORGET.equals(ahead) || sql.has(Step.Kind.PROLOGUE));
    if (mayAdvance) {
      Object mark = session.newSequenceMark();
      server.noteSequences(stays ? new Object() : mark);
      mixing =
          !stays
              ? Mixing.NO
              : reach.inserts() || mixing == Mixing.LIKELY ? Mixing.LIKELY : Mixing.MAYBE;
    } else if (foreign && !stays) {
      server.noteSequences(null);
    }
    return ahead;
  }

  /**
   * What usually follows decides when to keep a server and when to forget early, never whose a
   * value is.
   */
  private void learn(Sql sql, boolean asks, boolean mayAdvance, long now) {
    hasAsked |= asks;
    if (previous != 0 && (asks || readingExpected)) {
      commands.add(new PoolCommand.NoteFollowUp(FollowUp.LAST_VALUE, previous, asks));
    }
    previous = mayAdvance || session.sequenceMark() != null ? sql.opening() : 0;
    previousAt = now;
    readingExpected = previous != 0 && pool.precedes(FollowUp.LAST_VALUE, previous);
  }

  private boolean forgetsEarly(
      Reach reach, boolean mayAdvance, Catalog catalog, Transaction transaction) {
    // Under a pipeline, the statement would have to wait until it is known whether a block is open.
    if (mixing == Mixing.LIKELY
        || (mixing == Mixing.MAYBE && !reach.inserts())
        || transaction.due.awaitsReady()) {
      return false;
    }
    // A server that stays with its session ends in DISCARD ALL anyway.
    if (mayAdvance
        && (hasAsked
            || readingExpected
            || session.isPinned()
            || transaction.policy.mode() == PoolConfig.Mode.SESSION)) {
      return true;
    }
    // A function may have been changed a moment ago, so that it asks.
    return !catalog.cachesSequences()
        && (reach.inserts()
            || (catalog.hasSequences()
                && (reach.effects().has(Effect.OPAQUE) || !reach.watch().functions().isEmpty())));
  }

  /** The transaction has run code that the catalog did not know, and that may have advanced any. */
  void noteUnknownCode(ServerState server) {
    boolean foreign = server.hasSequencesOtherThan(session.sequenceMark());
    Object mark = session.newSequenceMark();
    server.noteSequences(foreign ? new Object() : mark);
  }

  private static String forgetUnlessOwn(Effects effects) {
    Set<String> asked = effects.named(Reference.Kind.READS_SEQUENCE);
    if (asked.isEmpty() || asked.contains(Reference.ANY)) {
      return FORGET;
    }
    String own =
        asked.stream()
            .map(
                sequence ->
                    ADVANCED.formatted(
                        sequence.equals(Reference.LAST_SEQUENCE)
                            ? ""
                            : " AND relation OPERATOR(pg_catalog.=) "
                                + sequence
                                + "::pg_catalog.oid"))
            .collect(joining(" AND "));
    return "DO '"
        + ("BEGIN IF NOT (" + own + ") THEN " + FORGET + "; END IF; END").replace("'", "''")
        + "'";
  }

  /** Whether the server should stay with the session for now. */
  boolean needs(ServerState server, long now) {
    return readingExpected
        && now - previousAt < HOLD_NANOS
        && server.hasSequencesOf(session.sequenceMark());
  }

  /** The transaction has ended, and the wait for the call starts now. */
  void noteEnded(long now) {
    previousAt = now;
    mixing = Mixing.NO;
    locksMislead = false;
  }
}
