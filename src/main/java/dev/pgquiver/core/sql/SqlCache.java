package dev.pgquiver.core.sql;

import dev.pgquiver.core.protocol.Wire;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.util.Arrays;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * Remembers recent short texts, so that a repeated query is neither copied nor lexed. Not
 * thread-safe.
 */
public final class SqlCache {
  private static final int SLOTS = 2048;
  private static final int MAX_CACHED = 2048;

  private final @Nullable Sql[] slots = new Sql[SLOTS];
  private final byte[] scratch = new byte[MAX_CACHED];
  private final CRC32C checksum = new CRC32C();

  /**
   * The text at the reader index of a Query's or Parse's body, which has this length in all. Of one
   * that is oversized or has not all arrived, the start is read.
   */
  public Sql read(ByteBuf body, int length, Dialect dialect) {
    int from = body.readerIndex();
    if (length > Sql.MAX_TEXT || body.writerIndex() < length) {
      Sql seen = Analyzer.analyze(ByteBufUtil.getBytes(body), dialect);
      // What has been seen may end between two rows of values.
      return Sql.oversized(seen, Outline.of(seen).replaceFirst(" ?,$", ""));
    }
    return get(body, from, Wire.terminator(body, from, length) - from, dialect);
  }

  public Sql get(ByteBuf source, int from, int length, Dialect dialect) {
    if (length > MAX_CACHED || dialect != Dialect.STANDARD) {
      return Analyzer.analyze(ByteBufUtil.getBytes(source, from, length), dialect);
    }
    source.getBytes(from, scratch, 0, length);
    checksum.reset();
    checksum.update(scratch, 0, length);
    int slot = (int) checksum.getValue() & (SLOTS - 1);
    Sql sql = slots[slot];
    if (sql == null || !Arrays.equals(sql.text(), 0, sql.text().length, scratch, 0, length)) {
      sql = Analyzer.analyze(Arrays.copyOf(scratch, length), dialect);
      slots[slot] = sql;
    }
    return sql;
  }
}
