package dev.pgquiver.server;

import static java.util.Objects.requireNonNull;

import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.PgException;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** The replies that a server owes, in order. It follows the protocol's rule for errors. */
final class ReplyQueue {
  private @Nullable Expected head;
  private @Nullable Expected tail;
  private int batchEnds;
  private int size;
  private boolean batchOpen;
  private boolean skipping;

  void add(Expected expected) {
    if (tail == null) {
      head = expected;
    } else {
      tail.next = expected;
    }
    tail = expected;
    size++;
    batchOpen = !Frontend.endsBatch(expected.request);
    if (!batchOpen) {
      batchEnds++;
      skipping = false;
    }
  }

  @Nullable Expected head() {
    return head;
  }

  boolean isEmpty() {
    return head == null;
  }

  int size() {
    return size;
  }

  /** Whether a ReadyForQuery is due. */
  boolean awaitsReady() {
    return batchEnds > 0;
  }

  /** Whether extended-protocol messages have been sent and no Sync after them. */
  boolean isBatchOpen() {
    return batchOpen;
  }

  /** Whether the server ignores everything until a Sync that the client has yet to send. */
  boolean isSkipping() {
    return skipping;
  }

  /** Accounts for a message from the server. Returns how many due ReadyForQuery it called off. */
  int accept(char reply) {
    Expected first = requireNonNull(head);
    if (first.isEndedBy(reply)) {
      remove().succeeded();
    } else if (reply == 'Z') {
      throw PgException.protocol("the server sent ReadyForQuery out of turn");
    } else if (reply == 'E' && !Frontend.endsBatch(first.request)) {
      return skipToSync();
    }
    return 0;
  }

  private int skipToSync() {
    int before = batchEnds;
    Deque<Expected> lost = new ArrayDeque<>();
    while (head != null && head.request != 'S') {
      lost.push(remove());
    }
    skipping = head == null;
    batchOpen |= skipping;
    // Last first, since later messages built on what earlier ones assumed.
    while (!lost.isEmpty()) {
      lost.pop().undo(lost.isEmpty());
    }
    return before - batchEnds;
  }

  private Expected remove() {
    Expected first = requireNonNull(head);
    head = first.next;
    if (head == null) {
      tail = null;
    }
    size--;
    if (Frontend.endsBatch(first.request)) {
      batchEnds--;
    }
    return first;
  }
}
