package dev.pgquiver.core.session;

import dev.pgquiver.core.protocol.ClientMessages;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The replies that are due, in order. It follows the protocol's rule for errors. */
final class ReplyQueue {
  private final ArrayDeque<DueReply> due = new ArrayDeque<>(8);
  private int batchEnds;
  private Batch batch = Batch.CLOSED;

  private enum Batch {
    CLOSED,
    OPEN,
    FAILED
  }

  void add(DueReply reply) {
    due.addLast(reply);
    boolean ends = ClientMessages.endsBatch(reply.request());
    batch = ends ? Batch.CLOSED : Batch.OPEN;
    batchEnds += ends ? 1 : 0;
  }

  @Nullable DueReply head() {
    return due.peekFirst();
  }

  boolean isEmpty() {
    return due.isEmpty();
  }

  int size() {
    return due.size();
  }

  /** Whether a ReadyForQuery is due. */
  boolean awaitsReady() {
    return batchEnds > 0;
  }

  /** Whether extended-protocol messages have been sent and no Sync after them. */
  boolean isBatchOpen() {
    return batch != Batch.CLOSED;
  }

  /** Whether the server ignores everything until a Sync that the client has yet to send. */
  boolean isSkipping() {
    return batch == Batch.FAILED;
  }

  /** The first reply is complete. */
  DueReply remove() {
    DueReply first = due.removeFirst();
    batchEnds -= ClientMessages.endsBatch(first.request()) ? 1 : 0;
    return first;
  }

  /**
   * The server has sent an error. Returns the replies that will not come, last first, since later
   * messages built on what earlier ones assumed. The one that failed ends the list.
   */
  List<DueReply> fail() {
    if (ClientMessages.endsBatch(due.getFirst().request())) {
      return List.of();
    }
    List<DueReply> lost = new ArrayList<>();
    while (!due.isEmpty() && due.getFirst().request() != 'S') {
      lost.add(remove());
    }
    if (due.isEmpty()) {
      batch = Batch.FAILED;
    }
    Collections.reverse(lost);
    return lost;
  }

  /** No reply will come. Returns all that were due, last first. */
  List<DueReply> abandon() {
    List<DueReply> lost = new ArrayList<>(due);
    due.clear();
    batchEnds = 0;
    batch = Batch.FAILED;
    Collections.reverse(lost);
    return lost;
  }
}
