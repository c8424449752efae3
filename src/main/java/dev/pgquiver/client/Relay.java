package dev.pgquiver.client;

import dev.pgquiver.protocol.Backend;
import dev.pgquiver.protocol.EdgeProtocol;
import dev.pgquiver.protocol.Frontend;
import dev.pgquiver.protocol.Inbox;
import dev.pgquiver.protocol.PgError;
import dev.pgquiver.protocol.PgException;
import dev.pgquiver.protocol.Wire;
import dev.pgquiver.sql.BeginBatch;
import dev.pgquiver.sql.Sql;
import dev.pgquiver.transport.Outbox;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.io.ByteArrayOutputStream;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Follows a logged-in client's messages just far enough to know when it is between transactions.
 */
final class Relay {
  private static final int MAX_BEGIN_NAMES = 100;

  private static final int MAX_HELD_BYTES = 16 << 20;

  private final Tunnel tunnel;
  private Map<String, Sql> beginStatements = Map.of();
  private byte @Nullable [] heldBegin;
  private @Nullable ByteArrayOutputStream heldNotifications;
  private int readyDue;
  private boolean batchOpen;
  private char status = Backend.IDLE;
  boolean earlyBegin;

  /** The last thing that the client got was an error, which then explains the end of the stream. */
  boolean endedWithError;

  Relay(Tunnel tunnel) {
    this.tunnel = tunnel;
  }

  /** Whether the appliance's side of the session is idle, with nothing on its way there or back. */
  boolean isAtRest() {
    return readyDue == 0 && !batchOpen && status == Backend.IDLE;
  }

  boolean isBetweenBatches() {
    return !batchOpen;
  }

  boolean awaitsReply() {
    return readyDue > 0 || batchOpen;
  }

  /** Answers a plain BEGIN at hand, which then travels with the client's next message. */
  boolean answerBegin(Inbox in) {
    char type = in.type();
    if (!earlyBegin
        || heldBegin != null
        || !isAtRest()
        || (type != 'Q' && type != 'P' && type != 'B')) {
      return false;
    }
    BeginBatch batch = BeginBatch.match(in.bytes(), tunnel.uplink.sqlCache, beginStatements::get);
    // Only the appliance knows whether a name is free.
    if (batch == null || (batch.parsed() != null && !batch.parsed().isEmpty())) {
      return false;
    }
    heldBegin = Wire.readBytes(in.bytes(), batch.length());
    batch.answer(tunnel.out.buffer());
    tunnel.connector.counters.earlyBegins.increment();
    return true;
  }

  void up(Inbox in, Outbox appliance) {
    char type = in.type();
    if (heldBegin != null) {
      Wire.message(appliance.buffer(), EdgeProtocol.ANSWERED_BEGIN, heldBegin);
      heldBegin = null;
      status = Backend.IN_TRANSACTION;
    }
    if (Frontend.endsBatch(type)) {
      readyDue++;
      batchOpen = false;
    } else {
      batchOpen |= type != 'd' && type != 'c' && type != 'f' && type != 'H';
    }
    in.pass(appliance);
  }

  /** Deals with the appliance's message at hand. Returns false if more of it must come. */
  boolean down(Inbox in) {
    char type = in.type();
    if (type == 'Z') {
      if (!in.isWhole(1)) {
        return false;
      }
      status = (char) in.bytes().getByte(in.bodyStart());
      readyDue--;
      if (status == Backend.IDLE && heldNotifications != null) {
        tunnel.out.buffer().writeBytes(heldNotifications.toByteArray());
        heldNotifications = null;
      }
    } else if (type == 'A' && (heldBegin != null || status != Backend.IDLE)) {
      if (!in.isWhole(MAX_HELD_BYTES)) {
        return false;
      }
      holdNotification(in);
      return true;
    } else if (type == EdgeProtocol.NO_READY
        || type == EdgeProtocol.OPTIONS
        || type == EdgeProtocol.BEGIN_STATEMENT) {
      if (!in.isWhole(Wire.MAX_SMALL_MESSAGE)) {
        return false;
      }
      accept(type, in.take());
      return true;
    }
    endedWithError = type == 'E';
    in.pass(tunnel.out);
    return true;
  }

  /** The appliance may not know yet that the client is in a transaction, where none may arrive. */
  private void holdNotification(Inbox in) {
    if (heldNotifications == null) {
      heldNotifications = new ByteArrayOutputStream();
    }
    if (heldNotifications.size() > MAX_HELD_BYTES) {
      throw new PgException(
          PgError.LIMIT_EXCEEDED,
          "over "
              + (MAX_HELD_BYTES >> 20)
              + " MB of notifications are waiting for this transaction to end; keep transactions"
              + " short");
    }
    heldNotifications.writeBytes(Wire.readBytes(in.bytes(), Wire.HEADER + in.length()));
  }

  private void accept(char type, ByteBuf body) {
    if (type == EdgeProtocol.NO_READY) {
      readyDue--;
    } else if (type == EdgeProtocol.OPTIONS) {
      earlyBegin = (Wire.readByte(body) & 1) != 0;
    } else {
      Map<String, Sql> changed = new HashMap<>(beginStatements);
      String name = Wire.readName(body);
      changed.remove(name);
      if (body.isReadable() && changed.size() < MAX_BEGIN_NAMES) {
        changed.put(name, Sql.of(ByteBufUtil.getBytes(body), false));
      }
      beginStatements = changed;
    }
  }
}
