package dev.pgquiver.edge.dial;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.HashMap;
import java.util.Map;

/** What an edge has seen of one appliance, by which it prefers others or gives that one up. */
final class Reputation {
  /** With the second between two pings, sessions learn of a crash within five. */
  private static final long GIVE_UP_NANOS = MILLISECONDS.toNanos(3_300);

  private static final long SILENT_NANOS = SECONDS.toNanos(2);
  private static final long REFUSAL_NANOS = SECONDS.toNanos(10);
  private static final int MAX_REFUSALS = 1_000;

  /** When it last refused a login, by database. */
  private final Map<String, Long> refusals = new HashMap<>();

  private boolean hasPools = true;
  private boolean late;
  private long silence;
  private long reviewedAt = System.nanoTime();
  private long steadySince = reviewedAt;

  void notePools(boolean any) {
    hasPools = any;
  }

  void noteRefusal(String database, long now) {
    if (refusals.size() < MAX_REFUSALS) {
      refusals.put(database, now);
    }
  }

  /** The lowest is asked first. */
  int rankFor(String database) {
    return (hasPools ? 0 : 4) + (refusals.containsKey(database) ? 2 : 0) + (late ? 1 : 0);
  }

  /**
   * Call it on each tick.
   *
   * @param silentFor the shortest silence of its connections; negative if it has none
   */
  void review(long silentFor, boolean isLate, long now) {
    // An edge that has stood still has heard nobody.
    if (silentFor < 0 || silentFor > SILENT_NANOS || now - reviewedAt > SILENT_NANOS / 2) {
      steadySince = now;
    }
    silence = silentFor;
    late = isLate;
    reviewedAt = now;
    refusals.values().removeIf(at -> now - at > REFUSAL_NANOS);
  }

  /** Whether it has been silent while that other one answered, so that the link is not to blame. */
  boolean isLostBeside(Reputation other) {
    return silence > GIVE_UP_NANOS && other.reviewedAt - other.steadySince > GIVE_UP_NANOS;
  }
}
