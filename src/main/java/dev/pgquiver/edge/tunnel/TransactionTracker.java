package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.protocol.ClientMessages;
import dev.pgquiver.core.protocol.ServerMessages;

/** Where the appliance's side of a session stands, as far as the messages that pass show it. */
final class TransactionTracker {
  private int readyDue;
  private boolean batchOpen;
  private char status = ServerMessages.IDLE;

  void sent(char type) {
    if (ClientMessages.endsBatch(type)) {
      readyDue++;
      batchOpen = false;
    } else {
      batchOpen |= !trailsBatch(type);
    }
  }

  void answered(char told) {
    status = told;
  }

  char status() {
    return status;
  }

  void ready(char reported) {
    readyDue--;
    status = reported;
  }

  void readyOmitted() {
    readyDue--;
  }

  boolean isInTransaction() {
    return status != ServerMessages.IDLE;
  }

  boolean awaitsReply() {
    return readyDue > 0 || batchOpen;
  }

  /** Whether the session is idle, with nothing on its way there or back. */
  boolean isAtRest() {
    return !awaitsReply() && !isInTransaction();
  }

  /** Whether a message starts a batch behind others, whose replies come without it. */
  boolean wouldPipeline(char type) {
    // A COPY in the extended protocol needs a second Sync.
    return readyDue > 0 && !batchOpen && !trailsBatch(type) && type != 'S' && type != 'X';
  }

  private static boolean trailsBatch(char type) {
    return type == 'd' || type == 'c' || type == 'f' || type == 'H';
  }
}
