package dev.pgquiver.shortcut;

import dev.pgquiver.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;

/** Learns that a statement can be prepared and, if it is described, how. */
public final class StatementLesson implements Lesson {
  private final Facts facts;
  private final Facts.Key key;
  private final Change.Prepare statement;
  private final boolean described;
  private final long askedAt;
  private final ByteBuf description = Unpooled.buffer(0);
  private boolean spoilt;

  StatementLesson(
      Facts facts, Facts.Key key, Change.Prepare statement, boolean described, long askedAt) {
    this.facts = facts;
    this.key = key;
    this.statement = statement;
    this.described = described;
    this.askedAt = askedAt;
  }

  public Change.Prepare statement() {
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
      facts.put(key, ByteBufUtil.getBytes(description), askedAt);
      spoilt = true;
    }
  }

  @Override
  public void finish(SessionView session, long now) {}
}
