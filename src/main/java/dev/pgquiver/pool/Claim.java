package dev.pgquiver.pool;

import dev.pgquiver.config.PoolConfig.ServerRole;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.state.Settings;
import org.jspecify.annotations.Nullable;

/** A session's wish to start a transaction. It is answered once, on the session's loop. */
public final class Claim {
  public interface Claimant {
    /** The transaction now counts as running, until {@link Pool#leave}. */
    void granted(ServerConnection server);

    void refused(PgError error);
  }

  final Claimant claimant;
  final Account account;
  final int loop;
  final long session;
  final Settings settings;
  final int shard;
  final ServerRole role;

  /** The server that the session already has, if it only waits for a pause to end. */
  final @Nullable ServerConnection held;

  final long since;

  /** When the wait limit began to count, which a pause postpones. */
  long limitFrom;

  @Nullable WaitQueue queue;

  public Claim(
      Claimant claimant,
      Account account,
      int loop,
      long session,
      Settings settings,
      int shard,
      ServerRole role,
      @Nullable ServerConnection held,
      long now) {
    this.claimant = claimant;
    this.account = account;
    this.loop = loop;
    this.session = session;
    this.settings = settings;
    this.shard = shard;
    this.role = role;
    this.held = held;
    this.since = now;
    this.limitFrom = now;
  }

  public void withdraw() {
    if (queue != null) {
      queue.remove(this);
    }
  }
}
