package dev.pgquiver.appliance.pool;

import dev.pgquiver.appliance.backend.Quota;
import dev.pgquiver.core.config.PoolConfig.ServerRole;
import dev.pgquiver.core.protocol.PgError;
import dev.pgquiver.core.state.ServerNeeds;
import dev.pgquiver.core.state.Settings;
import org.jspecify.annotations.Nullable;

/**
 * A session's wish to start a transaction. It is requested once, and then answered once or
 * withdrawn. Confined to the session's loop.
 */
public final class Claim extends WaitQueue.Entry {
  /** Takes the answer to a claim that had to wait. It is never called on a session's stack. */
  public interface Claimant {
    void granted(Loan loan);

    /** A fatal error means that the session cannot go on. A kept loan stays with the session. */
    void refused(PgError error);
  }

  final Claimant claimant;
  final long session;
  final Settings settings;
  final int shard;
  final ServerRole role;

  /** The loan that the session already has, if it only waits for a pause to end. */
  final @Nullable Loan kept;

  /** Set before it is requested, if a server has not suited the transaction. */
  public @Nullable ServerNeeds needs;

  /**
   * Set before it is requested, if the session has written: a replica must have all commits before
   * this time.
   */
  public @Nullable Long wroteAt;

  /** The client's user, by which a waiting claim is routed anew. */
  String user = "";

  /** Why it is refused, from that decision until its claimant is told. */
  @Nullable PgError refusal;

  /** The cap of its user, if it holds a slot there. */
  private @Nullable Quota turn;

  public Claim(
      Claimant claimant,
      int loop,
      long session,
      Settings settings,
      int shard,
      ServerRole role,
      @Nullable Loan kept,
      long now) {
    super(loop, now);
    this.claimant = claimant;
    this.session = session;
    this.settings = settings;
    this.shard = shard;
    this.role = role;
    this.kept = kept;
  }

  boolean hasTurn() {
    return turn != null;
  }

  void holdTurn(Quota cap) {
    turn = cap;
  }

  /** The slot, which is now the caller's to give back. */
  @Nullable Quota passTurn() {
    Quota held = turn;
    turn = null;
    return held;
  }

  void dropTurn() {
    Quota held = passTurn();
    if (held != null) {
      held.giveBack();
    }
  }
}
