package dev.pgquiver.core.readcache;

import java.util.Arrays;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Which transactions a server had ended at one moment, as {@code pg_current_snapshot()} gives it.
 */
public record Visibility(long xmin, long xmax, Set<Long> running) {
  public static Visibility parse(String text) {
    String[] parts = text.split("[:,]");
    return new Visibility(
        Long.parseLong(parts[0]),
        Long.parseLong(parts[1]),
        Arrays.stream(parts).skip(2).map(Long::valueOf).collect(Collectors.toSet()));
  }

  /**
   * Rises whenever a transaction ends, and so orders the snapshots of all who ask this server. The
   * log's position would not do: a commit is in the log before other sessions see it.
   */
  public long position() {
    return xmax - running.size();
  }

  /** The log has only the lower half of a transaction's id. */
  boolean hasEnded(int xid) {
    long whole = xmax + (xid - (int) xmax);
    return whole < xmax && !running.contains(whole);
  }
}
