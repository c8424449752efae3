package dev.pgquiver.appliance.frontend;

import dev.pgquiver.core.memory.Holding;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.sql.Sql;
import dev.pgquiver.transport.Duplex;
import org.jspecify.annotations.Nullable;

/** Decides whether more is read from a client, and counts what has been. */
final class ReadAhead {
  /** With so much unread, nothing more is taken from a client that has to wait. */
  private static final int WHILE_BLOCKED = 16 * 1024;

  /** A message up to this size never waits for memory. */
  private static final int SMALL = 64 * 1024;

  private final Duplex client;
  private final Inbox in;

  /** Set aside for the large message at hand. */
  private long reserved;

  private @Nullable Runnable waiting;

  ReadAhead(Duplex client, Inbox in) {
    this.client = client;
    this.in = in;
  }

  /**
   * @param blocked whether the session waits for anything but the client's bytes
   * @param urgent whether it must not be made to wait for memory
   */
  void adjust(boolean blocked, boolean urgent) {
    boolean gathering = !blocked && in.size() >= WHILE_BLOCKED && in.awaited() > SMALL;
    if (!gathering) {
      cancel();
    } else if (reserved == 0 && waiting == null) {
      // It will be held twice: as it came, and as text.
      long needed = 2 * Math.min(in.awaited(), Sql.MAX_TEXT);
      MemoryBudget budget = client.memory().budget();
      if (urgent || budget.hasRoomFor(needed)) {
        reserved = needed;
      } else {
        awaitRoom(budget, needed);
      }
    }
    count();
    client.setReading(waiting == null && (!blocked || in.size() < WHILE_BLOCKED));
  }

  private void awaitRoom(MemoryBudget budget, long needed) {
    waiting = budget.awaitRoom(needed, () -> client.eventLoop().execute(() -> admit(needed)));
  }

  private void admit(long needed) {
    if (waiting != null) {
      reserved = needed;
      count();
      waiting.run();
      waiting = null;
      client.setReading(true);
    }
  }

  void count() {
    client.memory().set(Holding.REQUESTS, Math.max(reserved, in.weight()));
  }

  /** No large message is being gathered any more. */
  void cancel() {
    reserved = 0;
    if (waiting != null) {
      waiting.run();
      waiting = null;
    }
  }
}
