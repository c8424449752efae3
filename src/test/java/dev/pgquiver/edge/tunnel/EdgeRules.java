package dev.pgquiver.edge.tunnel;

import dev.pgquiver.core.earlyreply.EarlyReplyPlanner;
import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.earlyreply.ReplyCache;
import dev.pgquiver.core.memory.MemoryBudget;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.readcache.NewsChannel;
import dev.pgquiver.core.readcache.ReadCache;
import dev.pgquiver.core.sql.SqlCache;
import io.netty.buffer.ByteBuf;

/** Lets tests of other packages put bytes through the rules as an edge would. */
public final class EdgeRules {
  private EdgeRules() {}

  public static void plan(ByteBuf messages, SqlCache cache) {
    SessionMirror session =
        new SessionMirror(
            new NewsChannel(new ReadCache(1 << 20, new MemoryBudget("a test", 1 << 30))));
    session.leased = true;
    session.epoch.noteOffered();
    session.noteOptions(EdgeProtocol.MAY_ANSWER | EdgeProtocol.MAY_ANSWER_BEGIN);
    MessageBatch batch = MessageBatch.read(messages, cache, session);
    if (batch != null) {
      EarlyReplyPlanner.of(batch, session, new ReplyCache(), 0);
    }
  }
}
