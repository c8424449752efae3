package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.Wire;
import java.io.ByteArrayOutputStream;
import org.jspecify.annotations.Nullable;

/** Passes a logged-in client's messages and their replies on, less those that are for the edge. */
final class MessageForwarder {
  /**
   * Beyond this, notifications pass on. The appliance sent them between transactions, so they are
   * no newer than what the client's transaction sees.
   */
  private static final int MAX_HELD_BYTES = 256 * 1024;

  private final Outlet client;
  private final ApplianceWriter appliance;
  private final TransactionTracker transaction;

  private final EdgeReplies answers;
  private @Nullable ByteArrayOutputStream heldNotifications;
  private boolean endIsExplained;

  MessageForwarder(
      Outlet client,
      ApplianceWriter appliance,
      TransactionTracker transaction,
      EdgeReplies answers) {
    this.client = client;
    this.appliance = appliance;
    this.transaction = transaction;
    this.answers = answers;
  }

  /** Whether the client has said goodbye, or the last thing that it got was an error. */
  boolean endIsExplained() {
    return endIsExplained;
  }

  /** About how many bytes it keeps in memory. */
  int weight() {
    return heldNotifications == null ? 0 : 2 * heldNotifications.size();
  }

  void forwardRequest(Inbox in) {
    char type = in.type();
    answers.noteCrossing(in);
    transaction.sent(type);
    endIsExplained |= type == 'X';
    in.pass(appliance);
  }

  /** Deals with the appliance's message at hand. Returns false if more of it must come. */
  boolean forwardReply(Inbox in, long now) {
    char type = in.type();
    if (type == EdgeProtocol.NO_READY) {
      in.take();
      transaction.readyOmitted();
      return true;
    }
    if (type == EdgeProtocol.BEGIN_STATEMENT
        || type == EdgeProtocol.STATEMENT
        || type == EdgeProtocol.SUMMARY
        || type == EdgeProtocol.END_EPOCH
        || type == EdgeProtocol.MARK
        || type == EdgeProtocol.STAMP
        || type == EdgeProtocol.TERMS) {
      if (!in.isWhole(EdgeProtocol.MAX_STATE)) {
        return false;
      }
      answers.read(type, in.take(), now);
      return true;
    }
    if (type == 'A' && (answers.holdsBegin() || transaction.isInTransaction())) {
      return holdNotification(in);
    }
    if (!answers.observe(in, now)) {
      return false;
    }
    if (type == 'Z') {
      if (!in.isWhole(1)) {
        return false;
      }
      transaction.ready((char) in.bytes().getByte(in.bodyStart()));
      releaseNotifications();
    }
    endIsExplained = type == 'E';
    in.pass(client);
    return true;
  }

  void releaseNotifications() {
    if (heldNotifications != null && !transaction.isInTransaction() && !answers.holdsBegin()) {
      passNotifications(heldNotifications);
    }
  }

  private void passNotifications(ByteArrayOutputStream held) {
    client.buffer().writeBytes(held.toByteArray());
    heldNotifications = null;
  }

  /** The appliance may not know yet that the client is in a transaction, where none may arrive. */
  private boolean holdNotification(Inbox in) {
    if (!in.isWhole(MAX_HELD_BYTES)) {
      return false;
    }
    if (heldNotifications == null) {
      heldNotifications = new ByteArrayOutputStream();
    }
    heldNotifications.writeBytes(Wire.readBytes(in.bytes(), Wire.HEADER + in.length()));
    if (heldNotifications.size() > MAX_HELD_BYTES) {
      passNotifications(heldNotifications);
    }
    return true;
  }
}
