package dev.pgquiver.core.session;

import dev.pgquiver.core.state.SessionState;
import java.util.Queue;

/** Between transactions, a session can be told things, moved or ended. */
final class BetweenTransactions {
  private final ClientStream client;
  private final SessionState session;
  private final LocalReplies local;
  private final PoolView pool;
  private final Queue<Command> commands;
  private final IdleLimit idleLimit;

  BetweenTransactions(
      ClientStream client,
      SessionState session,
      LocalReplies local,
      PoolView pool,
      Queue<Command> commands) {
    this.client = client;
    this.session = session;
    this.local = local;
    this.pool = pool;
    this.commands = commands;
    this.idleLimit = new IdleLimit(session, pool);
  }

  void follow(Policy policy) {
    client.allowEarlyAnswers(policy, idleLimit.isSet(policy));
  }

  /** A message of the client's is at hand. */
  void interrupt() {
    idleLimit.interrupt();
    if (local.isIdle()) {
      // A direct session would have had them before this message, which may be an UNLISTEN.
      client.listening.deliverAll(client.wireOut);
    }
  }

  /** The session is about to wait. Returns {@code wait}, or throws if the session must end. */
  Wait attend(Wait wait, Policy policy, boolean keepsServer, long now) {
    follow(policy);
    pool.rules().noteDone(keepsServer);
    if (!client.in.isMidMessage()) {
      client.catchUp(false);
    }
    if (local.isIdle() && !client.in.isMidMessage()) {
      client.listening.deliverSome(client.wireOut);
      SessionMoves.arrange(policy, client, session);
      idleLimit.check(policy, now, commands);
    }
    return wait;
  }
}
