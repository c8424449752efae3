package dev.pgquiver.appliance.frontend;

import dev.pgquiver.core.config.Limits;
import java.net.InetAddress;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Limits the QUIC connections on which nobody has logged in yet. Any thread may use it. */
final class AnonymousConnections {
  interface Member {
    void refuse(String reason);
  }

  private final Limits limits;
  private final AtomicInteger handshakes = new AtomicInteger();
  private final AddressCounter byAddress = new AddressCounter();
  private final Set<Member> oldestFirst = new LinkedHashSet<>();

  AnonymousConnections(Limits limits) {
    this.limits = limits;
  }

  /** Whether so many handshakes are under way that a new peer must first prove its address. */
  boolean isFlooded() {
    return handshakes.get() >= limits.handshakesBeforeRetry();
  }

  /** A handshake begins. The oldest makes room, so that idle strangers cannot keep an edge out. */
  void add(Member member) {
    handshakes.incrementAndGet();
    Member oldest = null;
    synchronized (oldestFirst) {
      oldestFirst.add(member);
      if (oldestFirst.size() > limits.anonymousConnections()) {
        oldest = oldestFirst.iterator().next();
        oldestFirst.remove(oldest);
      }
    }
    if (oldest != null) {
      oldest.refuse("too many connections have not logged in");
    }
  }

  void endHandshake() {
    handshakes.decrementAndGet();
  }

  /** Counts one for an address that has completed its handshake. False if it has too many. */
  boolean count(InetAddress address) {
    return byAddress.take(address, limits.anonymousConnectionsPerAddress(), Integer.MAX_VALUE);
  }

  /** {@code counted} is the address that it was counted for, if it was. */
  void remove(Member member, @Nullable InetAddress counted) {
    if (counted != null) {
      byAddress.giveBack(counted);
    }
    synchronized (oldestFirst) {
      oldestFirst.remove(member);
    }
  }
}
