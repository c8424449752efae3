package dev.pgquiver.edge.tunnel;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.protocol.EdgeProtocol;
import dev.pgquiver.core.protocol.Wire;
import dev.pgquiver.core.sql.Sql;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.util.collection.LongObjectHashMap;
import io.netty.util.collection.LongObjectMap;

/** The hits of which a session's appliance has yet to hear, for its figures and its idle limits. */
final class HitReport {
  static final long EVERY_NANOS = SECONDS.toNanos(2);
  private static final int MAX_BYTES = EdgeProtocol.MAX_ANSWERED - 2 * MessageBatch.MAX_LENGTH;

  private static final class Counted {
    final Sql sql;
    int hits;

    Counted(Sql sql) {
      this.sql = sql;
    }
  }

  private final LongObjectMap<Counted> byOutline = new LongObjectHashMap<>(2);
  private int bytes;
  private long since;

  /** Returns whether it is the first since the last report. */
  boolean add(Sql sql, long now) {
    boolean first = byOutline.isEmpty();
    since = first ? now : since;
    Counted counted = byOutline.get(sql.outline());
    if (counted == null) {
      counted = new Counted(sql);
      byOutline.put(sql.outline(), counted);
      bytes += sql.weight();
    }
    counted.hits++;
    return first;
  }

  boolean isDue(long now) {
    return bytes > MAX_BYTES || (bytes > 0 && now - since >= EVERY_NANOS);
  }

  /** About how many bytes it keeps in memory. */
  int weight() {
    return bytes;
  }

  /** Call it between two batches. */
  void send(ApplianceWriter appliance) {
    if (bytes > 0) {
      ByteBuf body = Unpooled.buffer();
      byOutline.values().forEach(each -> Wire.writeBlob(body.writeInt(each.hits), each.sql.text()));
      appliance.message(EdgeProtocol.HITS, ByteBufUtil.getBytes(body));
      clear();
    }
  }

  void clear() {
    byOutline.clear();
    bytes = 0;
  }
}
