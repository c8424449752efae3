package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.protocol.EdgeProtocol;
import java.util.concurrent.TimeUnit;

/**
 * For how long an edge may use what it has learnt through one connection. The appliance ends the
 * epoch after DDL, and waits until the edge has said so or its lease has run out.
 */
public final class Epoch {
  private static final long LEASE_NANOS = TimeUnit.MILLISECONDS.toNanos(EdgeProtocol.LEASE_MS);
  private static final long RENEWAL_NANOS = LEASE_NANOS / 3;

  private Object token = new Object();
  private volatile boolean closed;
  private boolean offered;
  private boolean asking;
  private boolean leased;
  private long askedAt;
  private long leasedAt;

  /** Another object after each {@link #end}. */
  public Object token() {
    return token;
  }

  public void end() {
    token = new Object();
  }

  /** No more news will come through its connection. */
  public void close() {
    closed = true;
  }

  /** Any thread may ask. */
  public boolean isClosed() {
    return closed;
  }

  /** The appliance has shown that it knows early answers. */
  public void noteOffered() {
    offered = true;
  }

  public boolean isOffered() {
    return offered;
  }

  /** Returns whether to ask for a lease now. */
  public boolean renews(long now) {
    if (!offered || asking || (leased && now - askedAt < RENEWAL_NANOS)) {
      return false;
    }
    asking = true;
    askedAt = now;
    return true;
  }

  /** It counts from the asking, so it never outlasts the appliance's count. */
  public void noteLeased() {
    leased |= asking;
    asking = false;
    leasedAt = askedAt;
  }

  public boolean isLeased(long now) {
    return leased && now - leasedAt < LEASE_NANOS;
  }
}
