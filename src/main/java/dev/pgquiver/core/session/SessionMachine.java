package dev.pgquiver.core.session;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.pgquiver.core.config.PoolConfig.Mode;
import dev.pgquiver.core.memory.Holding;
import dev.pgquiver.core.memory.MemoryUse;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.core.routing.Destination;
import dev.pgquiver.core.routing.Routing;
import dev.pgquiver.core.session.Phase.Closed;
import dev.pgquiver.core.session.Phase.Concluding;
import dev.pgquiver.core.session.Phase.Idle;
import dev.pgquiver.core.session.Phase.Running;
import dev.pgquiver.core.session.Phase.Waiting;
import dev.pgquiver.core.session.Transaction.Cancel;
import dev.pgquiver.core.sql.SqlCache;
import dev.pgquiver.core.state.LeftoverState;
import dev.pgquiver.core.state.Notifications;
import dev.pgquiver.core.state.Reported;
import dev.pgquiver.core.state.SessionState;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * The protocol of one logged-in client, and the only class that changes its phase.
 *
 * <pre>
 *         needs a server         granted          the server listens, or DDL
 *   Idle ───────────────▶ Waiting ──────▶ Running ◀────────────────▶ Concluding
 *    ▲ ▲  refused, canceled  │               │         subscribed
 *    │ └─────────────────────┘               │ settled, or the replay failed
 *    └───────────────────────────────────────┘
 *
 *   any ──▶ Closed
 * </pre>
 *
 * <p>Its driver reports an event, calls {@link #advance}, carries out what {@link #pollForPool}
 * gives, flushes the outlets, and then carries out what {@link #poll} gives. No method calls back,
 * and none may be called from inside another.
 */
public final class SessionMachine {
  private final SessionLogin login;
  private final SessionState state;
  private final Routing routing = new Routing();
  private final Queue<Command> commands = new ArrayDeque<>(2);
  private final ClientStream client;
  private final LocalReplies local;
  private final Placement placement;
  private final BetweenTransactions rest;
  private final ClientPresence presence = new ClientPresence();
  private final Retries retries = new Retries();
  private final SequenceKeeper sequences;
  private final ServerRetention retention;
  private final PoolView pool;
  private final SessionObserver observer;
  private Phase phase = Phase.IDLE;
  private Policy policy;

  /** The next transaction has waited for the catalog, and does not wait again. */
  private boolean waitedForCatalog;

  public SessionMachine(
      SessionLogin login,
      Inbox in,
      Outlet out,
      Policy policy,
      SqlCache cache,
      PoolView pool,
      SessionObserver observer) {
    this.login = login;
    this.state = new SessionState(login.id(), login.key().pid(), login.startup(), pool.texts());

    this.client =
        new ClientStream(
            in,
            out,
            login.edge() ? new EdgeDialogue() : null,
            state,
            cache,
            new Listening(state, commands),
            pool,
            observer);
    this.sequences = new SequenceKeeper(state, pool, client.poolCommands);
    this.retention = new ServerRetention(state, sequences);
    this.local = new LocalReplies(client, state, routing, pool, observer);
    this.placement = new Placement(client, state, routing, pool);
    this.rest = new BetweenTransactions(client, state, local, pool, commands);
    this.pool = pool;
    this.observer = observer;
    this.policy = policy;
  }

  /** The first event. Without a greeting that is known to fit, a server is asked for one. */
  public void start(@Nullable Reported greeting) {
    rest.follow(policy);
    if (greeting != null) {
      client.greet(greeting, login.key());
    }
  }

  public boolean isGreeted() {
    return state.reported() != Reported.NONE;
  }

  /** Does all that can be done with the bytes that have arrived. */
  public Wait advance(long now) {
    try {
      Wait wait = null;
      while (wait == null) {
        if (phase instanceof Running running) {
          wait = run(running, now);
        } else if (phase instanceof Idle idle) {
          wait = idle(idle.server(), now);
        } else if (phase instanceof Closed) {
          return Wait.NOTHING;
        } else {
          Replies.readUnasked(phase.expectsReply() ? null : phase.server(), client);
          client.listening.deliverWhileSubscribing(client.wireOut);
          return Wait.DRIVER;
        }
      }
      if (wait == Wait.CLIENT
          && !presence.isConnected()
          && !(phase instanceof Running last && last.runner().owesReply())) {
        end(null);
        return Wait.NOTHING;
      }
      return wait;
    } catch (PgException failure) {
      end(failure.error());
      return Wait.NOTHING;
    }
  }

  public @Nullable Command poll() {
    return commands.poll();
  }

  public @Nullable PoolCommand pollForPool() {
    return client.poolCommands.poll();
  }

  /** Returns null if the phase has changed. */
  private @Nullable Wait idle(@Nullable BorrowedServer kept, long now) {
    Replies.readUnasked(kept, client);
    if (!isGreeted()) {
      borrow(Destination.PRIMARY);
      return null;
    }
    if (kept != null && !retention.stillKeeps(kept, policy, false, now)) {
      release(kept, null);
      return null;
    }
    while (phase instanceof Idle && client.next()) {
      char type = client.in.type();
      rest.interrupt();
      if (type == 'X') {
        end(null);
      } else if (!client.out.isWritable() && presence.isConnected()) {
        return rest.attend(Wait.ROOM, policy, kept != null, now);
      } else if (local.answerUnread()) {
        continue;
      } else if (!client.hasEnough(policy)) {
        break;
      } else if (type == EdgeProtocol.MOVE) {
        if (SessionMoves.move(client, state, routing, local.isIdle())) {
          end(null);
        }
      } else if (type == EdgeProtocol.RESTORE) {
        SessionMoves.arrive(client, state, routing, kept != null);
      } else if (!local.answer(policy, kept != null, now)) {
        startTransaction(kept);
        if (phase.server() != kept) {
          return null;
        }
      }
    }
    return phase instanceof Idle ? rest.attend(Wait.CLIENT, policy, kept != null, now) : null;
  }

  private void startTransaction(@Nullable BorrowedServer kept) {
    SessionMoves.requireWelcome(policy, client.edge == null && local.isIdle());
    if (!waitedForCatalog && pool.awaitsCatalog()) {
      phase = new Waiting(kept);
      commands.add(new Command.AwaitCatalog());
      return;
    }
    waitedForCatalog = false;
    Destination destination;
    try {
      destination = placement.destination(policy, local.held());
      if (kept != null && placement.suits(kept, destination, policy)) {
        phase = new Waiting(kept);
        if (!local.rules.holdsBackTransaction()) {
          commands.add(new Command.Resume());
        }
        return;
      }
    } catch (PgException unroutable) {
      refuse(unroutable.error());
      return;
    }
    if (kept != null) {
      release(kept, null);
    }
    borrow(destination);
  }

  private void borrow(Destination destination) {
    phase = Phase.WAITING;
    if (!isGreeted() || !local.rules.holdsBackTransaction()) {
      commands.add(retries.borrow(destination));
    }
  }

  /** The answer to a Borrow or a Resume. */
  public void granted(BorrowedServer server, long now) {
    HeldBegin held = local.held();
    if (!state.isPinned()
        && retries.noteLacking(ServerCheck.unmet(server, client, state, pool, held != null))) {
      release(server, null);
      return;
    }
    Transaction transaction =
        new Transaction(
            server, policy, policy.mode() != Mode.STATEMENT || held != null, state.reported(), now);
    TransactionRunner runner =
        new TransactionRunner(
            transaction, client, state, routing, sequences, local.earlyReplies, pool, observer);

    phase = new Running(runner);
    local.setHeld(null);
    try {
      if (isGreeted()) {
        runner.open(held);
      } else {
        runner.openForGreeting();
      }
    } catch (PgException malformed) {
      // The server may have none of the session's state, or a part.
      server.state().note(LeftoverState.FAILED_UPKEEP);
      end(malformed.error());
    }
  }

  /** The answer to an AwaitCatalog. */
  public void catalogArrived() {
    phase = new Idle(phase.server());
    waitedForCatalog = true;
  }

  /** A session that a rule has held back, or that a new one concerns, tries again or is refused. */
  public void turnAnswered(@Nullable PgError refusal) {
    if (phase instanceof Waiting && isGreeted()) {
      commands.add(new Command.Withdraw());
      phase = new Idle(phase.server());
      if (refusal != null) {
        refused(refusal);
      }
    } else if (refusal != null) {
      client.owe(refusal);
    }
  }

  /** The answer to a Borrow or a Resume. */
  public void refused(PgError error) {
    phase = new Idle(phase.server());
    if (!client.isAhead() || !error.code().equals(PgError.TOO_MANY_CONNECTIONS)) {
      refuse(error);
    }
  }

  private void refuse(PgError error) {
    if (isGreeted() && !error.isFatal()) {
      local.refuse(error);
    } else {
      end(error);
    }
  }

  /** Returns null if the phase has changed. */
  private @Nullable Wait run(Running running, long now) {
    TransactionRunner.Stop stop = running.runner().advance(policy, now);
    switch (stop) {
      case GOODBYE -> end(null);
      case REPLAY_FAILED ->
          retryElsewhere(running, requireNonNull(running.transaction().replayError()));
      case SUBSCRIBING -> phase = new Concluding(running);
      case ENDING_EPOCH -> {
        phase = new Concluding(running);
        commands.add(new Command.EndEpoch(running.server().shard()));
      }
      case REFRESHING_CATALOG -> {
        phase = new Concluding(running);
        commands.add(new Command.RefreshCatalog(running.server().shard()));
      }
      case SETTLED -> finish(running.server(), now);
      default -> {}
    }
    return stop.wait;
  }

  private void finish(BorrowedServer server, long now) {
    retries.noteSettled();
    local.learn(now);
    if (!isGreeted()) {
      client.poolCommands.add(new PoolCommand.NoteGreeting(server.state().reported()));
      client.greet(server.state().reported(), login.key());
      release(server, null);
    } else if (retention.keepsAfter(server, policy, now)) {
      leavePhase(true);
      phase = new Idle(server);
      commands.add(new Command.Keep());
    } else {
      release(server, null);
    }
  }

  /**
   * Other clients are waiting, so the session gives up a connection that it keeps but does not
   * need.
   */
  public void serverWanted(long now) {
    BorrowedServer kept = phase.server();
    if (kept != null && phase instanceof Idle && !retention.stillKeeps(kept, policy, true, now)) {
      release(kept, null);
    }
  }

  private void release(BorrowedServer server, @Nullable Transaction unfinished) {
    leavePhase(false);
    commands.add(
        Disposals.of(server, unfinished, retention.takeOwned(), client.in.isMidMessage(), policy));
  }

  private void leavePhase(boolean keepsServer) {
    pool.rules().noteDone(keepsServer);
    Running last = phase.running();
    if (last != null) {
      last.runner().close();
    }
    phase = Phase.IDLE;
  }

  /** The server did not take the session's state, so nothing of the client's has run there. */
  private void retryElsewhere(Running running, PgError error) {
    Transaction transaction = running.transaction();
    if (!retries.allowsAnother(transaction, state, error)) {
      end(error);
      return;
    }
    abandon(running);
    if (transaction.cancel() != Cancel.NONE) {
      local.refuse(requireNonNullElse(transaction.timeout(), PgError.CANCELED_BY_USER));
    }
  }

  /** Gives the server up, and returns to where the session was before it had it. */
  private void abandon(Running running) {
    release(running.server(), running.transaction());
    local.setHeld(running.runner().resend());
  }

  /** The answer to the oldest Subscribe. */
  public void subscribed(boolean served) {
    if (client.listening.confirm(served) && phase instanceof Concluding subscribing) {
      phase = subscribing.ended();
      if (served) {
        TransactionEnd.stopListening(subscribing.ended().transaction(), state);
      }
    }
  }

  /** The answer to an EndEpoch. */
  public void epochEnded() {
    if (phase instanceof Concluding concluding) {
      phase = concluding.ended();
    }
  }

  /** The answer to a RefreshCatalog. */
  public void catalogRefreshed(boolean read) {
    if (phase instanceof Concluding concluding) {
      phase = concluding.ended();
      concluding.ended().runner().catalogRefreshed(read);
    }
  }

  /** The answer to a {@link PoolCommand}. */
  public void answered(PoolAnswer answer) {
    if (phase instanceof Running running) {
      running.runner().answered(answer);
    }
  }

  /** From the shared listener. */
  public void notified(Notifications notifications) {
    if (phase instanceof Closed) {
      notifications.release();
      return;
    }
    try {
      client.listening.notified(notifications);
    } catch (PgException overflow) {
      end(overflow.error());
    }
  }

  /** A direct listener would lose its connection too, and so know to look for what it missed. */
  public void listenerLost() {
    end(Listening.LOST);
  }

  public void cancelRequested() {
    if (!isGreeted() || client.defersCancel(PgError.CANCELED_BY_USER)) {
      return;
    }
    if (phase instanceof Waiting) {
      commands.add(new Command.Withdraw());
      refused(PgError.CANCELED_BY_USER);
    } else if (phase instanceof Running running) {
      Transaction transaction = running.transaction();
      running.runner().cancelHeld();
      if (!transaction.isCancelable()) {
        return;
      }
      if (!transaction.runsOnlyOwnQueries()) {
        transaction.noteCancelSent();
        commands.add(new Command.SendCancel());
      } else if (!state.isPinned()) {
        abandon(running);
        local.refuse(PgError.CANCELED_BY_USER);
      }
    }
  }

  /**
   * The answer to a SendCancel, unless that server has been released since.
   *
   * @param landed false if the request could not be followed, and may yet strike
   */
  public void cancelSettled(boolean landed) {
    Running running = phase.running();
    if (running != null && isCancelling()) {
      running.transaction().noteCancelLanded();
      if (!landed) {
        running.server().state().note(LeftoverState.STRAY_CANCEL);
      }
    }
  }

  /** The server's connection has closed, and all that it sent has been read. */
  public void serverLost(PgError error) {
    BorrowedServer server = phase.server();
    if (server == null) {
      return;
    }
    server.state().note(LeftoverState.FAILED_UPKEEP);
    if (phase instanceof Running running
        && (!isGreeted()
            || (running.transaction().resend() != null
                && running.transaction().runsOnlyOwnQueries()))) {
      retryElsewhere(running, error);
    } else if (phase instanceof Idle || phase instanceof Waiting) {
      recallServer(true);
    } else {
      end(error);
    }
  }

  /**
   * The pool wants a server back that the session keeps between transactions. The session moves if
   * its state can.
   *
   * @param outOfService whether one whose state cannot must end
   */
  public void recallServer(boolean outOfService) {
    BorrowedServer kept = phase.server();
    if (kept == null || phase instanceof Running || phase instanceof Concluding) {
      return;
    }
    if (!state.isPinned()) {
      if (phase instanceof Waiting) {
        commands.add(new Command.Withdraw());
      }
      release(kept, null);
    } else if (outOfService) {
      end(SessionMoves.stranded(state, kept));
    }
  }

  public void policyChanged(Policy next) {
    policy = next;
    rest.follow(policy);

    if (phase instanceof Waiting && next.dismissal() != null) {
      end(PgError.fatal(PgError.ADMIN_SHUTDOWN, next.dismissal()));
    }
  }

  /** Call it ten times a second while the session has a server, and when it asks. */
  public void tick(long now) {
    client.listening.noteTurn();
    if (presence.isOverdue(now)) {
      end(null);
    } else if (phase instanceof Running running) {
      PgError passed = running.runner().tick(policy.timeouts(), now);
      if (passed != null && passed.isFatal()) {
        end(passed);
      } else if (passed != null) {
        running.transaction().noteTimeout(passed);
        cancelRequested();
      }
    }
  }

  /** No more bytes will come from the client. What it has sent may still run. */
  public void clientClosed(long now) {
    if (!isGreeted() || phase instanceof Closed) {
      end(null);
    } else if (client.wireIn.contains('X')) {
      presence.noteGoodbye();
    } else {
      presence.noteVanished(now);
      if (!(phase instanceof Idle) || client.wireIn.size() > 0) {
        commands.add(new Command.Wake(ClientPresence.GRACE_MS));
      }
    }
  }

  /** Ends the session, with an error for the client unless that is null. */
  public void end(@Nullable PgError error) {
    if (phase instanceof Closed) {
      return;
    }

    BorrowedServer server = phase.server();
    Running last = phase.running();
    Transaction unfinished = last == null ? null : last.transaction();
    client.end(error, server, unfinished != null && unfinished.owesReady());
    if (phase instanceof Waiting) {
      commands.add(new Command.Withdraw());
    }
    if (server != null) {
      server.in().discardRemainder();

      release(server, unfinished);
    }
    client.in.discardRemainder();
    client.listening.close();
    state.removeNamedStatements();
    phase = new Closed();
    commands.add(new Command.Close(error));
  }

  public boolean isClosed() {
    return phase instanceof Closed;
  }

  public boolean isCancelling() {
    return phase.isCancelling();
  }

  public SessionState state() {
    return state;
  }

  public Routing routing() {
    return routing;
  }

  /** Whether more for the client is on its way from the server, so that a flush can wait for it. */
  public boolean isFinishingReply() {
    return phase instanceof Running running && running.transaction().owesReady();
  }

  public SessionStatus status() {
    return phase.status(local.isIdle());
  }

  /** Counts all that it holds but its inbox. */
  public void weigh(MemoryUse memory) {
    long running = phase instanceof Running now ? now.transaction().textWeight() : 0;
    memory.set(Holding.STATEMENTS, isClosed() ? 0 : state.weight() + running);
    memory.set(Holding.TEXT, isClosed() ? 0 : client.textWeight());
    memory.setShared(state.sharedWeight(), client.listening.weight());
  }

  /** The session's part of the memory that it shares with others. Any thread may ask. */
  public long fairShare() {
    return state.fairShare() + client.listening.fairShare();
  }
}
