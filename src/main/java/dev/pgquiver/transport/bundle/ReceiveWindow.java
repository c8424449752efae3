package dev.pgquiver.transport.bundle;

import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.PgException;
import dev.pgquiver.transport.QuicTuning;

/**
 * How much the peer may send on one bundled stream. It grows while data flows and memory is to
 * spare.
 */
final class ReceiveWindow {
  static final int INITIAL = QuicTuning.STREAM_WINDOW;
  static final int MAX = 16 << 20;

  /** Credit is given in steps, so that small messages cost no frames of their own. */
  private static final int STEP = 32 * 1024;

  /**
   * The peer's credit, what is on its way, what waits here, and what has been read since the last
   * grant.
   */
  private int size = INITIAL;

  private int allowed = INITIAL;
  private int read;
  private int granted;

  /** Throws if the peer had no credit for so much. */
  void spend(int bytes) {
    if (bytes < 0 || bytes > allowed) {
      throw PgException.protocol("a bundled stream has overrun its window");
    }
    allowed -= bytes;
  }

  /**
   * @param promptly whether the bytes were read as they came, so that a wider window would help
   */
  void noteRead(int bytes, boolean promptly, MemoryBudget budget) {
    read += bytes;
    if (read < STEP) {
      return;
    }
    int change = 0;
    if (budget.isTight()) {
      change = -Math.min(read, size - INITIAL);
    } else if (promptly && budget.canSpare(size + 2L * read)) {
      // It triples each round trip, which keeps it ahead of the congestion window.
      change = Math.min(2 * read, MAX - size);
    }
    size += change;
    grant(read + change);
    read = 0;
  }

  void takeBack(int bytes) {
    spend(bytes);
    size -= bytes;
    // It may have shrunk meanwhile.
    grant(Math.max(0, INITIAL - size));
    size = Math.max(size, INITIAL);
  }

  private void grant(int bytes) {
    allowed += bytes;
    granted += bytes;
  }

  boolean owesCredit() {
    return granted > 0;
  }

  /** The credit of which the peer has yet to be told. */
  int takeCredit() {
    int credit = granted;
    granted = 0;
    return credit;
  }

  /** What has been promised beyond what every stream starts with. */
  int promised() {
    return Math.max(0, allowed - INITIAL);
  }
}
