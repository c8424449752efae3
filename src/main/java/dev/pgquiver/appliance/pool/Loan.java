package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.BackendDatabase;
import dev.pgquiver.appliance.backend.Quota;
import dev.pgquiver.appliance.backend.ServerConnection;
import dev.pgquiver.core.state.Disposal;
import dev.pgquiver.core.state.LeftoverState;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A session's hold on a server, from a granted claim to its one {@link #end}. It begins as a
 * running transaction, which a pause waits for. Confined to the claim's loop.
 */
public final class Loan {
  /** Takes a server back when its loan is over and its cleaning done. */
  interface Lender {
    void takeBack(int loop, PooledServer server, long now);

    /** Whether a claim can be served only if a server comes back, or closes. */
    boolean isShort();
  }

  private final PoolContext pool;
  private final Lender lender;
  private final PooledServer pooled;
  private final int loop;
  private final boolean lentAsPrimary;
  private final @Nullable Quota turn;
  private boolean running = true;
  private boolean ended;

  Loan(
      PoolContext pool,
      Lender lender,
      PooledServer pooled,
      int loop,
      boolean lentAsPrimary,
      @Nullable Quota turn) {
    this.turn = turn;
    this.pool = pool;
    this.lender = lender;
    this.pooled = pooled;
    this.loop = loop;
    this.lentAsPrimary = lentAsPrimary;
  }

  public ServerConnection server() {
    return pooled.connection;
  }

  PooledServer pooled() {
    return pooled;
  }

  public BackendDatabase backend() {
    return pooled.backend;
  }

  /** False once the connection is lost, or its backend drained, removed or replaced. */
  public boolean isInService() {
    return pooled.connection.channel.isActive() && pooled.backend.isInService();
  }

  /** Whether the pool would replace the connection if it were free, as after a reconnect. */
  public boolean isStale() {
    return pooled.isStale();
  }

  /** Whether it was lent on the primary, and writes no longer belong there. */
  public boolean isOnFormerPrimary() {
    return lentAsPrimary && pool.backends().isSuperseded(pooled.backend);
  }

  /** Whether another session waits for this server, or for its slot. */
  public boolean isWanted() {
    return lender.isShort() || (turn != null && turn.shortfall() > 0);
  }

  /** False while the session keeps the server between transactions. */
  public boolean isRunning() {
    return running;
  }

  /** Stops counting as a running transaction, while the session keeps the server. */
  public void suspend() {
    assert pool.inLoop(loop);
    if (running) {
      running = false;
      pool.gate().leave(loop);
    }
  }

  /**
   * Counts as a running transaction again. Returns false while the pool is paused; a {@link Claim}
   * that names this loan waits for the pause to end.
   */
  public boolean resume() {
    assert pool.inLoop(loop);
    requireNotEnded();
    running = running || pool.gate().enter(loop);
    return running;
  }

  /** Ends a loan whose server is between transactions. */
  public void end(Disposal disposal, long now) {
    end(disposal, false, now);
  }

  /**
   * Gives the server up; its borrower hears no more of it. Unless it is to be closed, no reply may
   * be due. Closing does not stop a running query, so cancel that first.
   */
  public void end(Disposal disposal, boolean rollBackFirst, long now) {
    requireNotEnded();
    ended = true;
    suspend();
    ServerConnection server = pooled.connection;
    server.lendTo(null);
    server.onNotification(null);
    if (disposal == Disposal.RESET) {
      server.state.note(LeftoverState.UNSEEN_STATE);
    }
    if (disposal == Disposal.CLOSE || !server.isUsable()) {
      server.abort();
      giveBack(true, now);
    } else if (disposal == Disposal.DISCARD && server.state.hasOpaqueLoginState()) {
      giveBack(true, now);
    } else if (rollBackFirst || disposal == Disposal.DISCARD) {
      cleanAndGiveBack(rollBackFirst, disposal == Disposal.DISCARD);
    } else {
      giveBack(false, now);
    }
  }

  private void requireNotEnded() {
    if (ended) {
      throw new IllegalStateException("the loan has ended, and its server may be another's");
    }
  }

  private void cleanAndGiveBack(boolean rollBack, boolean discard) {
    List<String> queries = new ArrayList<>(3);
    if (rollBack) {
      queries.add("ROLLBACK");
    }
    if (discard) {
      queries.addAll(pooled.connection.state.discardAll());
    }
    pooled.connection.run(queries, answer -> giveBack(answer.error() != null, System.nanoTime()));
  }

  private void giveBack(boolean mustClose, long now) {
    ServerConnection server = pooled.connection;
    server.out.setReading(true);
    pooled.mustClose = mustClose || server.in.isMidMessage() || server.in.size() > 0;
    lender.takeBack(loop, pooled, now);
    if (turn != null) {
      turn.giveBack();
    }
  }
}
