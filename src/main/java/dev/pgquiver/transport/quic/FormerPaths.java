package dev.pgquiver.transport.quic;

import static java.util.Comparator.comparingInt;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The addresses that one connection has left, and when each is due for a visit by {@link
 * StrandedPackets}. quiche does not tell whether a visit was needed or its packet arrived, so each
 * address gets several, far enough apart to outlast an outage.
 */
final class FormerPaths {
  private static final int VISITS = 5;

  /** Each pause is four times the one before, so the visits span 21 seconds. */
  private static final long FIRST_PAUSE_NANOS = MILLISECONDS.toNanos(250);

  private static final int MAX_MISSES = 32;

  /** A visit delays a packet, so a peer that keeps moving must not have them back to back. */
  private static final long MIN_GAP_NANOS = MILLISECONDS.toNanos(100);

  private record Former(InetSocketAddress address, int visits, int misses, long due) {
    Former after(boolean answered, long now) {
      long pause = answered ? FIRST_PAUSE_NANOS << (2 * visits) : FIRST_PAUSE_NANOS;
      return answered
          ? new Former(address, visits + 1, misses, now + pause)
          : new Former(address, visits, misses + 1, now + pause);
    }

    boolean isDone() {
      return visits == VISITS || misses == MAX_MISSES;
    }
  }

  /** The one left last comes first, as it is the one that a session most likely waits for. */
  private final List<Former> formers = new ArrayList<>(0);

  private long quietUntil;

  FormerPaths(long now) {
    quietUntil = now;
  }

  void add(InetSocketAddress address, long now) {
    remove(address);
    formers.add(0, new Former(address, 0, 0, now));
  }

  void remove(InetSocketAddress address) {
    formers.removeIf(former -> former.address.equals(address));
  }

  boolean isEmpty() {
    return formers.isEmpty();
  }

  @Nullable InetSocketAddress due(long now) {
    if (now - quietUntil < 0) {
      return null;
    }
    InetSocketAddress next =
        formers.stream()
            .filter(former -> now - former.due >= 0)
            .min(comparingInt(Former::visits))
            .map(Former::address)
            .orElse(null);
    if (next == null) {
      quietUntil = now + MIN_GAP_NANOS;
    }
    return next;
  }

  /** {@code answered} says whether the visit got a packet out of quiche. */
  void visited(InetSocketAddress address, boolean answered, long now) {
    quietUntil = now + MIN_GAP_NANOS;
    formers.replaceAll(
        former -> former.address.equals(address) ? former.after(answered, now) : former);
    formers.removeIf(Former::isDone);
  }
}
