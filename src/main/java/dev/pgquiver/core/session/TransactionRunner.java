package dev.pgquiver.core.session;

import dev.pgquiver.core.catalog.Catalog;
import dev.pgquiver.core.config.Timeouts;
import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.session.Transaction.Cancel;
import dev.pgquiver.core.session.Transaction.Gate;
import dev.pgquiver.core.sql.Effect;
import dev.pgquiver.core.sql.Effects;
import dev.pgquiver.core.state.PendingEffects;
import dev.pgquiver.core.state.Pin;
import dev.pgquiver.core.state.SessionState;
import dev.pgquiver.core.state.Statement;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Runs one transaction, from when a server connection is lent until the state that it left is
 * recorded.
 */
final class TransactionRunner {
  /** Why it has stopped: to wait, or because the session's phase must change. */
  enum Stop {
    FOR_CLIENT(Wait.CLIENT),
    FOR_SERVER(Wait.SERVER),
    FOR_DRIVER(Wait.DRIVER),
    FOR_ROOM(Wait.ROOM),
    GOODBYE(null),
    REPLAY_FAILED(null),
    SUBSCRIBING(null),
    ENDING_EPOCH(null),
    REFRESHING_CATALOG(null),
    SETTLED(null);

    final @Nullable Wait wait;

    Stop(@Nullable Wait wait) {
      this.wait = wait;
    }
  }

  final Transaction transaction;
  private final ClientStream client;
  private final SessionState session;
  private final PoolView pool;
  private final EffectTracker tracker;
  private final DatabaseDrain drain;
  private final Signals signals;
  private final EarlyReplies earlyReplies;
  private final Requests requests;
  private final Replies replies;

  TransactionRunner(
      Transaction transaction,
      ClientStream client,
      SessionState session,
      Routing routing,
      SequenceKeeper sequences,
      EarlyReplies earlyReplies,
      PoolView pool,
      SessionObserver observer) {
    this.tracker = new EffectTracker(transaction, session, sequences, pool, client.poolCommands);
    this.drain = new DatabaseDrain(transaction, client.poolCommands);
    this.signals = new Signals(transaction, pool, client.poolCommands);
    this.transaction = transaction;
    this.client = client;
    this.session = session;
    this.pool = pool;
    this.earlyReplies = earlyReplies;
    ReadOnlyCheck proof =
        new ReadOnlyCheck(
            pool, client.poolCommands, transaction.server.shard(), client.edgeAnswers());
    this.requests =
        new Requests(
            transaction,
            client,
            session,
            routing,
            tracker,
            drain,
            proof,
            signals,
            new RuleGuard(client, pool),
            observer);
    this.replies = new Replies(transaction, client, session, tracker, drain, proof, pool, observer);
  }

  /** Only learns what the server reports under the startup settings. */
  void openForGreeting() {
    transaction.shut();
    Replay.alone(transaction, session, session.settings());
    if (!transaction.isBusy()) {
      // An idle server reports a reload or a promotion only with its next reply.
      ClientMessages.sync(transaction.send('S', DueReply.Origin.REPLAY));
    }
  }

  void answered(PoolAnswer answer) {
    if (answer instanceof PoolAnswer.Owner owner) {
      drain.ownerKnown(owner.database(), owner.owns());
    } else {
      signals.found((PoolAnswer.Session) answer);
    }
  }

  void catalogRefreshed(boolean read) {
    tracker.catalogRefreshed(read);
  }

  /** The client's message at hand is the first, unless its BEGIN was answered before. */
  void open(@Nullable HeldBegin begin) {
    BorrowedServer server = transaction.server;
    Catalog catalog = pool.catalog(server.shard());
    server.state().noteCatalog(catalog);
    if (session.mayHideCode()) {
      tracker.note(Effects.OPAQUE);
    }
    boolean listen =
        !session.channels().isEmpty()
            && client.lookAhead().any(catalog, effects -> effects.has(Effect.READS_CHANNELS));
    if (begin == null
        && !session.isPinned()
        && !server.state().needsReset()
        && !server.state().hasPrivateLogin()
        && !server.state().needsUpkeep(session.defined())) {
      transaction.beginOverwrite(Overwrite.of(client, session, server.state().settings(), catalog));
    }
    Replay.open(transaction, session, begin, listen);
    if (server.state().hasPrivateLogin() && !session.isPinned()) {
      transaction.effects().pin(Pin.LOGIN_TRIGGER);
    }
    if (transaction.resend() == null && server.state().reported() != session.reported()) {
      // Its settings are the session's, so its defaults differ.
      transaction.adoptServerDefaults();
    }
  }

  Stop advance(Policy current, long now) {
    transaction.clock.advanceTo(now);
    while (true) {
      replies.read();
      if (transaction.replayError() != null
          && (transaction.resend() != null || transaction.isQuiet())) {
        return Stop.REPLAY_FAILED;
      }
      if (transaction.gate() == Gate.SHUT) {
        return settle();
      }
      if (transaction.endsEpoch()) {
        return endEpoch();
      }
      Stop stop = forward(current);
      DueReply due = transaction.due.head();
      // Only a reply that is made up can be read before the server has spoken again.
      if (stop == Stop.GOODBYE
          || due == null
          || due.origin().action != DueReply.Action.MAKE_UP
          || transaction.server.in().isMidMessage()) {
        return stop;
      }
    }
  }

  private Stop forward(Policy current) {
    while (transaction.server.out().isWritable()) {
      if (client.answered != null && client.answered.isRead() && isHearing()) {
        return Stop.FOR_SERVER;
      }
      if (!client.next()) {
        if (client.edge != null && !isHearing()) {
          client.readCache.followRules(client.wireOut, session);
        }
        return Stop.FOR_CLIENT;
      }
      if (client.in.type() == 'X') {
        return transaction.gate() != Gate.COPY && transaction.due.awaitsReady()
            ? Stop.FOR_SERVER
            : Stop.GOODBYE;
      }
      if (transaction.cancel() == Cancel.IN_FLIGHT) {
        return Stop.FOR_DRIVER;
      }
      Wait wait =
          switch (client.in.type()) {
            case EdgeProtocol.ANSWERED -> startCheck();
            case EdgeProtocol.HITS -> takeHits();
            default -> requests.forward(current);
          };
      if (wait != null) {
        return switch (wait) {
          case CLIENT -> Stop.FOR_CLIENT;
          case DRIVER -> Stop.FOR_DRIVER;
          default -> Stop.FOR_SERVER;
        };
      }
    }
    return Stop.FOR_ROOM;
  }

  private @Nullable Wait takeHits() {
    if (!client.hasEnough(transaction.policy)) {
      return Wait.CLIENT;
    }
    transaction.clock.noteClientActive();
    client.takeHits(transaction.now());
    return null;
  }

  private boolean isHearing() {
    return transaction.isBusy() || transaction.server.in().isMidMessage();
  }

  private @Nullable Wait startCheck() {
    if (isHearing()) {
      return Wait.SERVER;
    }
    if (!client.hasEnough(transaction.policy)) {
      return Wait.CLIENT;
    }
    PendingEffects effects = transaction.effectsIfAny();
    transaction.clock.noteClientActive();
    earlyReplies.startCheck(
        transaction.status(),
        true,
        transaction.isQuiet() && (effects == null || effects.keepsNames()),
        transaction.now());
    return null;
  }

  private Stop settle() {
    BorrowedServer server = transaction.server;
    // After a failed COPY, the rest of a message may still be on its way to the server.
    if (client.in.isMidMessage() && !client.in.next() && client.in.isMidMessage()) {
      return Stop.FOR_CLIENT;
    }
    if (transaction.isBusy() || server.in().size() > 0 || server.in().isMidMessage()) {
      return Stop.FOR_SERVER;
    }
    if (transaction.cancel() == Cancel.IN_FLIGHT) {
      return Stop.FOR_DRIVER;
    }
    if (transaction.status() != ServerMessages.IDLE) {
      throw server.misbehaves("is still in a transaction of pgquiver's own");
    }
    if (tracker.takeRefresh()) {
      return Stop.REFRESHING_CATALOG;
    }
    Set<String> channels = TransactionEnd.proceed(transaction, session, client.listening);
    if (channels != null) {
      client.listening.add(channels);
      return Stop.SUBSCRIBING;
    }
    if (transaction.isBusy()) {
      return Stop.FOR_SERVER;
    }
    if (transaction.endsEpoch()) {
      return endEpoch();
    }
    Statement unnamed = session.statement("");
    session.setPinned(Pin.LARGE_STATEMENT, unnamed != null && unnamed.isOversized());
    if (transaction.owesReady()) {
      client.mark(tracker.mayCommitDdl);
      client.report(server.state().reported());
      client.ready(ServerMessages.IDLE);
    }
    return Stop.SETTLED;
  }

  private Stop endEpoch() {
    transaction.noteDdlAnnounced();
    return Stop.ENDING_EPOCH;
  }

  /** Cancels a statement that is held back, unless an earlier batch is still running. */
  void cancelHeld() {
    if (!transaction.due.awaitsReady()) {
      drain.cancel();
      if (pool.rules().leaveLine()) {
        client.owe(PgError.CANCELED_BY_USER);
      }
    }
  }

  /** The limit that has passed, if one has. */
  @Nullable PgError tick(Timeouts limits, long now) {
    drain.tick();
    return Deadlines.check(transaction, client.in.isMidMessage(), limits, now);
  }

  /** Whether the client is due a reply that it need send nothing more to get. */
  boolean owesReply() {
    return transaction.isBusy() && transaction.gate() != Gate.COPY && !client.in.isMidMessage();
  }

  /**
   * Takes back all that was sent, none of which has run. Returns the BEGIN that it started with.
   */
  @Nullable HeldBegin resend() {
    transaction
        .due
        .abandon()
        .forEach(reply -> ReplyOutcomes.undo(reply, false, session, transaction.server.state()));
    ResendBuffer resend = transaction.resend();
    if (resend == null) {
      return null;
    }
    client.unread(resend.messages());
    return resend.begin;
  }

  /** Call it once, when the transaction is settled or given up. */
  void close() {
    if (transaction.effectsIfAny() != null
        && transaction.effectsIfAny().doubtfulPins().contains(Pin.TEMPORARY_TABLE)) {
      transaction.server.state().noteUsedTemporary();
    }
    drain.end();
    tracker.close();
  }
}
