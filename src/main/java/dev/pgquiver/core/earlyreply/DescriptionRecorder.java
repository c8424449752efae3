package dev.pgquiver.core.earlyreply;

import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;

/** Learns that a statement can be prepared and, if it is described, how. */
public final class DescriptionRecorder implements ReplyRecorder {
  private final ReplyCache replyCache;
  private final ReplyCache.Key key;
  private final SessionChange.Prepare statement;
  private final boolean described;
  private final long askedAt;
  private final ByteBuf description = Unpooled.buffer(0);
  private boolean spoilt;

  DescriptionRecorder(
      ReplyCache replyCache,
      ReplyCache.Key key,
      SessionChange.Prepare statement,
      boolean described,
      long askedAt) {
    this.replyCache = replyCache;
    this.key = key;
    this.statement = statement;
    this.described = described;
    this.askedAt = askedAt;
  }

  public SessionChange.Prepare statement() {
    return statement;
  }

  /** After a Flush no ReadyForQuery comes, so it learns as soon as it has seen enough. */
  @Override
  public void observe(char type, ByteBuf body) {
    spoilt |= type == 'E' || type == 'N';
    if (!spoilt && (type == 't' || type == 'T' || type == 'n')) {
      Wire.message(description, type, ByteBufUtil.getBytes(body));
    }
    if (!spoilt && (described ? type == 'T' || type == 'n' : type == '1')) {
      replyCache.put(key, ByteBufUtil.getBytes(description), askedAt);
      spoilt = true;
    }
  }

  @Override
  public void finish(SessionView session, long now) {}
}
