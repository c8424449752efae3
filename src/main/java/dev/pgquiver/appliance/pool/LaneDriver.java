package dev.pgquiver.appliance.pool;

import dev.pgquiver.core.protocol.PgError;

/**
 * What the lanes ask about claims and servers, and what they have done. Only {@link #lend}, {@link
 * #refuse} and {@link #timeOut} may call back into the lanes before they return.
 */
interface LaneDriver<C, S> {
  /** How much preparation a connection needs for a claim's transaction, from most to least. */
  enum Fit {
    NEEDS_REPLACING,
    NEEDS_CHANGES,
    SAME_SETTINGS,
    SAME_SESSION
  }

  boolean inLoop(int loop);

  LaneLimits limits();

  /** Whether a connection that is opened now could be used. */
  boolean mayOpen();

  boolean isUsable(S server);

  Fit fit(S server, C claim);

  /**
   * Counts the claim's transaction as running. After a no, the claim keeps its place until the
   * driver takes it out.
   */
  boolean begin(C claim);

  void lend(C claim, S server);

  void refuse(C claim, PgError error);

  void timeOut(C claim);

  /** To be answered on that loop, with {@code opened} or {@code openFailed}. */
  void open(int loop);

  void close(S server);

  /** To be answered on the new loop with {@code arrived}, even if the server is lost on the way. */
  void move(S server, int to);

  /**
   * To be answered on that loop with {@code woken}, from a task of its own. Any thread calls it.
   */
  void wake(int loop);
}
