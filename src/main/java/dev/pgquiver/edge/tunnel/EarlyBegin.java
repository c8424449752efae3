package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.earlyreply.EarlyReply;
import dev.pgquiver.core.earlyreply.EarlyReplyPlanner;
import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.earlyreply.SessionView;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Inbox;
import dev.pgquiver.core.protocol.Outlet;
import dev.pgquiver.core.protocol.ServerMessages;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Analyzer;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Sql;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Answers a plain BEGIN, and holds it until it can travel with the client's next message. */
final class EarlyBegin {
  private static final int MAX_BEGIN_NAMES = 100;

  private final TunnelContext context;
  private final Map<String, Sql> beginStatements = new HashMap<>();
  private final Function<String, @Nullable Sql> beginStatement = beginStatements::get;
  private boolean allowed;
  private byte @Nullable [] held;

  EarlyBegin(TunnelContext context) {
    this.context = context;
  }

  void allow(boolean earlyBegin) {
    allowed = earlyBegin;
  }

  boolean isAllowed() {
    return allowed;
  }

  /** Reads the body of a BeginStatement message. */
  void learnStatement(ByteBuf body) {
    String name = Wire.readName(body);
    beginStatements.remove(name);
    if (body.isReadable() && beginStatements.size() < MAX_BEGIN_NAMES) {
      beginStatements.put(name, Analyzer.analyze(ByteBufUtil.getBytes(body), Dialect.STANDARD));
    }
  }

  /** Returns whether it has consumed and answered the messages at hand. */
  boolean answer(Inbox in, Outlet client, TransactionTracker transaction, SessionView session) {
    char type = in.type();
    if (!allowed
        || held != null
        || !transaction.isAtRest()
        || (type != 'Q' && type != 'P' && type != 'B')) {
      return false;
    }
    MessageBatch batch = MessageBatch.readBegin(in.bytes(), context.sqlCache(), beginStatement);
    // Only the appliance knows whether a name is free.
    if (batch == null || (batch.parsedName() != null && !batch.parsedName().isEmpty())) {
      return false;
    }
    held = Wire.readBytes(in.bytes(), batch.length());
    EarlyReply answer = EarlyReplyPlanner.begin(batch, session);
    ServerMessages.ready(client.buffer().writeBytes(answer.reply()), answer.status());
    context.counters().earlyBegins().increment();
    return true;
  }

  boolean holdsBegin() {
    return held != null;
  }

  void sendHeld(ApplianceWriter appliance, TransactionTracker transaction) {
    if (held != null) {
      appliance.message(EdgeProtocol.ANSWERED_BEGIN, held);
      transaction.sentAnsweredBegin();
      held = null;
    }
  }
}
